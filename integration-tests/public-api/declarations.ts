import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

// Reads the declaration files that the compiler wrote, in which every statement begins a line.

const STATEMENT = /^(\/\*\*(?:(?!\*\/)[^])*\*\/\n)?([a-z].*(?:\n[ }\])>].*)*)/gm;
const LINK = /^(import|export) (?:type )?(?:\{(.*)\}|\*) from '(.*)';$/;
const DECLARATION =
  /^(export )?(?:declare )?(?:abstract )?(?:class|const|function|interface|type|namespace) (\w+)/;
const COMMENT = / *\/\*\*[^]*?\*\/\n/g;
/** Keyed by a symbol that users cannot import. */
const OPAQUE_MEMBER = /^ +(?:readonly )?\[[A-Z_]+\].*;\n/gm;

function locate(specifier, from) {
  return specifier.startsWith('.') ? join(dirname(from), specifier.replace(/\.js$/, '.d.ts')) : undefined;
}

const modules = new Map();
/** What the files that were read add to core's interfaces, such as the options of tools. */
const augmentations = [];

/** A file's names, each with its declarations, and which of them it exports. */
function readModule(path) {
  if (modules.has(path)) return modules.get(path);
  const module = { names: new Map(), exported: new Set() };
  modules.set(path, module);
  const add = (name, isExported, lookUp) => {
    module.names.set(name, [...(module.names.get(name) ?? []), lookUp]);
    if (isExported) module.exported.add(name);
  };

  for (const [, comment, statement] of readFileSync(path, 'utf8').matchAll(STATEMENT)) {
    if (statement.startsWith('declare module')) {
      const text = statement.replace(/'.*'/, "'mcp-mount'").replace(COMMENT, '');
      augmentations.push({ name: /interface (\w+)/.exec(text)[1], path, text });
    }
    const [, isExported, name] = DECLARATION.exec(statement) ?? [];
    if (name) {
      const text = statement
        .replace(/^export /, '')
        .replace(COMMENT, '')
        .replace(OPAQUE_MEMBER, '');
      const declaration = { name, path, text, hasComment: comment !== undefined };
      add(name, isExported, () => [declaration]);
    }
    const [, keyword, list, specifier] = LINK.exec(statement) ?? [];
    const target = specifier && locate(specifier, path);
    if (!target) continue;
    for (const entry of list?.match(/[^,\s][^,]*/g) ?? readModule(target).exported) {
      const [theirs, ours = theirs] = entry
        .trim()
        .replace(/^type /, '')
        .split(' as ');
      add(ours, keyword === 'export', () => declarationsOf(theirs, target));
    }
  }
  return module;
}

function declarationsOf(name, path) {
  return (readModule(path).names.get(name) ?? []).flatMap((lookUp) => lookUp());
}

/** What a declaration file exports: each name with its declarations. */
export function exportsOf(path) {
  return [...readModule(path).exported]
    .toSorted((a, b) => a.localeCompare(b, 'en'))
    .map((name) => ({ name, declarations: declarationsOf(name, path) }));
}

/** These declarations, and all of ours that they mention, however indirectly. */
export function reachableFrom(declarations) {
  const reached = new Set([...declarations, ...augmentations]);
  for (const { text, path } of reached) {
    for (const name of text.match(/\w+/g)) for (const each of declarationsOf(name, path)) reached.add(each);
  }
  return [...reached].toSorted((a, b) => a.name.localeCompare(b.name, 'en'));
}
