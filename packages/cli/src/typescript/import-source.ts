import { dirname } from 'node:path';
import { getTsconfig, type TsConfigJson } from 'get-tsconfig';
import { createJiti, type JSXOptions } from 'jiti';
import { classFields } from './class-fields.js';
import { preferSources } from './prefer-sources.js';

function jsxOptions({
  jsx,
  jsxImportSource,
  jsxFactory,
  jsxFragmentFactory,
}: TsConfigJson.CompilerOptions): JSXOptions {
  return jsx?.startsWith('react-jsx')
    ? { runtime: 'automatic', importSource: jsxImportSource ?? 'react' }
    : { pragma: jsxFactory ?? 'React.createElement', pragmaFrag: jsxFragmentFactory ?? 'React.Fragment' };
}

/** Imports a TypeScript or JavaScript file and what it needs, as the `tsconfig.json` nearest to it says. */
export async function importSource(entry: string): Promise<unknown> {
  process.setSourceMapsEnabled(true);
  const tsconfig = getTsconfig(dirname(entry));
  const options = tsconfig?.config.compilerOptions ?? {};
  // jiti's cache ignores a change of tsconfig.json, and may lie in a folder that other users can write to.
  const compiler = createJiti(entry, { fsCache: false });
  const jiti = createJiti(entry, {
    fsCache: false,
    // Only the copy that the command has loaded can be served.
    nativeModules: ['mcp-mount'],
    tsconfigPaths: tsconfig?.path ?? false,
    jsx: jsxOptions(options),
    transform(file) {
      const plugins = file.ts ? [preferSources(file.filename!), classFields(options)] : [];
      return { code: compiler.transform({ ...file, babel: { plugins } }) };
    },
  });
  return jiti.import(entry);
}
