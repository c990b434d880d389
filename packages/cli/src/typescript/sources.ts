import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, sep } from 'node:path';
import type { Compiler, Format } from '#compiler';
import { OWN_PACKAGES } from '../installation.js';
import { loadCompiler } from './load-compiler.js';

export const COMPILED_EXTENSIONS: readonly string[] = ['.ts', '.tsx', '.cts', '.mts', '.jsx'];

const MODULE_SYNTAX = /^\s*(import|export)\b/m;

function isLibrary(path: string): boolean {
  return path.split(sep).includes('node_modules') || path.startsWith(OWN_PACKAGES);
}

function hasCompiledExtension(path: string): boolean {
  return COMPILED_EXTENSIONS.some((extension) => path.endsWith(extension));
}

/** What Node would take the file for, if it were JavaScript. */
export function formatOf(path: string): Format {
  if (/\.m[jt]s$/.test(path)) return 'module';
  return /\.c[jt]s$/.test(path) ? 'commonjs' : formatOfFolder(dirname(path));
}

function formatOfFolder(folder: string): Format {
  const manifest = join(folder, 'package.json');
  if (!existsSync(manifest)) return dirname(folder) === folder ? 'commonjs' : formatOfFolder(dirname(folder));
  const { type } = JSON.parse(readFileSync(manifest, 'utf8')) as { type?: string };
  return type === 'module' ? 'module' : 'commonjs';
}

/** The user's files, as both of Node's loaders need them. The compiler is loaded when one needs it. */
export class Sources {
  readonly #entry: string;
  #loadedCompiler: Compiler | undefined;

  constructor(entry: string) {
    this.#entry = entry;
  }

  get #compiler(): Compiler {
    return (this.#loadedCompiler ??= loadCompiler(this.#entry));
  }

  /** Gives nothing for a file that Node can run as it is. */
  compile(path: string, format: Format): string | undefined {
    if (hasCompiledExtension(path)) return this.#compiler.compile(readFileSync(path, 'utf8'), path, format);
    if (!path.endsWith('.js') || isLibrary(path) || formatOf(path) === 'module') return undefined;
    const source = readFileSync(path, 'utf8');
    return MODULE_SYNTAX.test(source) ? this.#compiler.compile(source, path, format) : undefined;
  }

  /** The project's own file that a TypeScript file means, which goes before whatever Node would find. */
  preferred(specifier: string, importer: string, format: Format): string | undefined {
    if (isBuiltin(specifier) || !hasCompiledExtension(importer)) return undefined;
    const found = this.#compiler.resolve(specifier, importer, format);
    return found?.isInPackage === false ? found.path : undefined;
  }

  /** The file that is meant where Node finds none. */
  fallback(specifier: string, importer: string, format: Format): string | undefined {
    // Libraries probe for optional modules, which is no reason to load the compiler.
    if (isLibrary(importer) && !hasCompiledExtension(importer)) return undefined;
    return this.#compiler.resolve(specifier, importer, format)?.path;
  }
}
