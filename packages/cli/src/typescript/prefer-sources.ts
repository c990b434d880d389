import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { PluginObj } from '@babel/core';

/** The TypeScript file that a relative specifier stands for, or else the specifier. */
function sourceOf(specifier: string, importer: string): string {
  if (!/^\.\.?(\/|$)/.test(specifier)) return specifier;
  const [, stem = specifier, kind = ''] = /^(.*)\.([cm]?)jsx?$/.exec(specifier) ?? [];
  const candidates = [`${stem}.${kind}ts`, `${stem}.tsx`, `${specifier}/index.ts`];
  return candidates.find((each) => existsSync(join(dirname(importer), each))) ?? specifier;
}

/** A Babel plugin: `./a.js` means `./a.ts` if that exists. jiti would run the old output of a `tsc` beside it. */
export function preferSources(importer: string): PluginObj {
  return {
    visitor: {
      Program(program) {
        program.traverse({
          StringLiteral({ node, key, parent }) {
            const isImported =
              key === 'source' || (parent.type === 'CallExpression' && parent.callee.type === 'Import');
            if (isImported) node.value = sourceOf(node.value, importer);
          },
        });
      },
    },
  };
}
