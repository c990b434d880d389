// The command line's compiler. It is TypeScript 5, which is written in JavaScript and so needs no native
// binary. Inlined and minified, it takes a sixth of the room of its package.
import { dirname } from 'node:path';
import ts from 'typescript';
import { findTopLevelAwait, replaceImportMeta } from './commonjs.js';

export type Format = 'module' | 'commonjs';

/** A file that a specifier names. */
export interface Resolution {
  readonly path: string;
  readonly isInPackage: boolean;
}

/** Compiles files one by one and finds their imports, as the `tsconfig.json` nearest to `entry` says. */
export class Compiler {
  readonly #emitOptions: ts.CompilerOptions;
  readonly #resolveOptions: ts.CompilerOptions;

  constructor(entry: string) {
    const project = readOptions(entry);
    this.#emitOptions = emitOptions(project);
    this.#resolveOptions = resolveOptions(project);
  }

  /** Gives JavaScript with a source map. A syntax error is thrown as a `CompileError`. */
  compile(source: string, path: string, format: Format): string {
    const isCommonJs = format === 'commonjs';
    // Node16 is CommonJS that keeps `import()`.
    const module = isCommonJs ? ts.ModuleKind.Node16 : ts.ModuleKind.ESNext;
    const { outputText, diagnostics } = ts.transpileModule(source, {
      fileName: path,
      reportDiagnostics: true,
      compilerOptions: { ...this.#emitOptions, module },
      transformers: {
        before: isCommonJs ? [() => markAsCommonJs, () => refuseTopLevelAwait, replaceImportMeta(path)] : [],
      },
    });
    const problem = diagnostics?.find(({ file }) => file);
    if (problem) throw compileError(problem.file!, problem.start!, textOf(problem));
    return outputText;
  }

  /** Unlike Node, this knows `paths`, folders, missing extensions, and that `./a.js` can mean `./a.ts`. */
  resolve(specifier: string, importer: string, format: Format): Resolution | undefined {
    const mode = format === 'module' ? ts.ModuleKind.ESNext : ts.ModuleKind.CommonJS;
    const { resolvedModule: found } = ts.resolveModuleName(
      specifier,
      importer,
      this.#resolveOptions,
      ts.sys,
      undefined,
      undefined,
      mode,
    );
    return found && { path: found.resolvedFileName, isInPackage: found.isExternalLibraryImport === true };
  }
}

function readOptions(entry: string): ts.CompilerOptions {
  const tsconfig = ts.findConfigFile(dirname(entry), ts.sys.fileExists);
  if (!tsconfig) return {};
  const parsed = ts.getParsedCommandLineOfConfigFile(tsconfig, undefined, {
    ...ts.sys,
    // Only the options are wanted, so the project's files are not listed.
    readDirectory: () => [],
    onUnRecoverableConfigFileDiagnostic: (problem) => {
      throw new Error(textOf(problem));
    },
  });
  return parsed?.options ?? {};
}

/** Takes the options that change what code means, and leaves those that say where it is to run. */
function emitOptions(project: ts.CompilerOptions): ts.CompilerOptions {
  const { experimentalDecorators, jsx, jsxFactory, jsxFragmentFactory, jsxImportSource } = project;
  const { target = ts.ScriptTarget.ES2022, useDefineForClassFields, verbatimModuleSyntax } = project;
  const isJsxAutomatic = jsx === ts.JsxEmit.ReactJSX || jsx === ts.JsxEmit.ReactJSXDev;
  return {
    experimentalDecorators,
    jsx: isJsxAutomatic ? jsx : ts.JsxEmit.React,
    jsxFactory,
    jsxFragmentFactory,
    jsxImportSource,
    useDefineForClassFields: useDefineForClassFields ?? target >= ts.ScriptTarget.ES2022,
    verbatimModuleSyntax,
    target: ts.ScriptTarget.ES2022,
    esModuleInterop: true,
    inlineSourceMap: true,
  };
}

function resolveOptions({ baseUrl, paths, pathsBasePath }: ts.CompilerOptions): ts.CompilerOptions {
  return {
    baseUrl,
    paths,
    pathsBasePath,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
    customConditions: ['node'],
    allowJs: true,
    resolveJsonModule: true,
    noDtsResolution: true,
  };
}

/** TypeScript would keep an .mts file an ES module, even where `require` asks for it. */
function markAsCommonJs(file: ts.SourceFile): ts.SourceFile {
  file.impliedNodeFormat = ts.ModuleKind.CommonJS;
  return file;
}

function refuseTopLevelAwait(file: ts.SourceFile): ts.SourceFile {
  const found = findTopLevelAwait(file);
  if (!found) return file;
  throw compileError(
    file,
    found.getStart(file),
    'Top-level await needs an ES module.\n' +
      'This project is CommonJS. Set "type": "module" in its package.json, or name the file .mts.',
  );
}

function textOf({ messageText }: ts.Diagnostic): string {
  return ts.flattenDiagnosticMessageText(messageText, '\n');
}

/** Known by its name, since it may be thrown on the thread of Node's module hooks. */
function compileError(file: ts.SourceFile, position: number, text: string): Error {
  const { line, character } = file.getLineAndCharacterOfPosition(position);
  const message = `It does not compile:\n${file.fileName}:${line + 1}:${character}: ERROR: ${text}`;
  return Object.assign(new Error(message), { name: 'CompileError' });
}
