// Node 20 has no public hooks for `require`, so this wraps the two functions that every such tool wraps.
import { realpathSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
import { COMPILED_EXTENSIONS, type Sources } from './sources.js';

interface Loader {
  _resolveFilename(specifier: string, parent?: NodeJS.Module | null, ...rest: unknown[]): string;
}

interface Loading extends NodeJS.Module {
  _compile(code: string, path: string, format: 'commonjs'): unknown;
}

export function hookRequire(sources: Sources, onLoad: (path: string) => void): void {
  const loader = Module as unknown as Loader;
  const resolveAsNode = loader._resolveFilename.bind(loader);
  loader._resolveFilename = (specifier, parent, ...rest) => {
    if (!parent?.filename) return resolveAsNode(specifier, parent, ...rest);
    const preferred = sources.preferred(specifier, parent.filename, 'commonjs');
    try {
      return resolveAsNode(preferred ?? specifier, parent, ...rest);
    } catch (error) {
      const fallback = sources.fallback(specifier, parent.filename, 'commonjs');
      if (!fallback) throw error;
      return realpathSync(fallback);
    }
  };

  const { extensions } = createRequire(import.meta.url);
  const loadJavaScript = extensions['.js'];
  for (const extension of ['.js', '.json', ...COMPILED_EXTENSIONS]) {
    const loadAsNode = extensions[extension] ?? loadJavaScript;
    extensions[extension] = (module, path) => {
      onLoad(path);
      const code = sources.compile(path, 'commonjs');
      return code === undefined
        ? loadAsNode(module, path)
        : (module as Loading)._compile(code, path, 'commonjs');
    };
  }
}
