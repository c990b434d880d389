import { isDeepStrictEqual } from 'node:util';
import { isObject, quote, type JsonObject } from '#core';
import { parse } from 'yaml';

/** The fields at the top of a `SKILL.md`. Those that Agent Skills does not define pass unchanged. */
export interface FrontMatter extends JsonObject {
  readonly name: string;
  readonly description: string;
}

/** The first line stays in what is parsed, so that an error has the line number of the file. */
const BLOCK = /^(---[ \t]*\n(?:[^]*?\n)??)---[ \t]*(?:\n|$)/;
const NAME = /^[a-z\d]+(?:-[a-z\d]+)*$/;

/** Reads the front matter by the rules of Agent Skills, and throws for a mistake. */
export function readFrontMatter(text: string, directoryName: string): FrontMatter {
  const yaml = BLOCK.exec(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'))?.[1];
  if (yaml === undefined) {
    throw new Error(
      'it must begin with front matter: a line "---", its name and description, and another "---".',
    );
  }
  const fields = parseFields(yaml);
  checkText(fields, 'name', 64);
  checkText(fields, 'description', 1024);
  if (fields.compatibility !== undefined) checkText(fields, 'compatibility', 500);
  if (fields.metadata !== undefined && !isObject(fields.metadata)) {
    throw new Error('metadata must be a mapping, with a "key: value" on each indented line.');
  }
  const { name } = fields as FrontMatter;
  if (!NAME.test(name)) {
    throw new Error(
      `the name is ${quote(name)}. Use lowercase letters and digits, with single hyphens between them.`,
    );
  }
  if (name !== directoryName) {
    throw new Error(
      `the name is ${quote(name)}, but its directory is ${quote(directoryName)}. Make them the same.`,
    );
  }
  return fields as FrontMatter;
}

function parseFields(yaml: string): JsonObject {
  let fields: unknown;
  try {
    fields = parse(yaml, { logLevel: 'error' }) ?? {};
  } catch (cause) {
    throw new Error(
      `its front matter is not YAML. Put a value that holds ": " in quotes. ${(cause as Error).message}`,
      { cause },
    );
  }
  if (!isObject(fields)) throw new Error('its front matter must have a "key: value" on each line.');
  // A client compares the listed fields with those of the file, and refuses the skill if they differ.
  if (!survivesJson(fields)) {
    throw new Error(
      'its front matter holds a value that JSON cannot carry, such as .inf. Put that in quotes.',
    );
  }
  return fields;
}

function survivesJson(fields: JsonObject): boolean {
  try {
    return isDeepStrictEqual(fields, JSON.parse(JSON.stringify(fields)));
  } catch {
    return false;
  }
}

function checkText(fields: JsonObject, name: string, maxLength: number): void {
  const value = fields[name] ?? '';
  if (typeof value !== 'string') throw new Error(`${name} must be text. Put it in quotes.`);
  if (value.trim() === '') throw new Error(`its front matter needs a ${name} that is not empty.`);
  const { length } = Array.from(value);
  if (length > maxLength) throw new Error(`${name} has ${length} characters. Use at most ${maxLength}.`);
}
