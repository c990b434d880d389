import type { JsonObject } from '../support/json.js';
import { checkerFor, type Checker } from './checker.js';
import { compileSchema, type CompiledSchema } from './compile.js';
import { findMirrors, hasMirrorInText, type Mirror } from './mirrors.js';
import { asObjectRoot, describesObject, flattenRoot } from './object-root.js';
import { isStandardSchema } from './plain.js';
import { makePortable } from './portable.js';
import { isTypeBox, withOptionalDefaults } from './typebox.js';
import type { Schema } from './types.js';

/** The arguments of a tool or prompt, prepared once at registration. */
export interface InputSchema {
  /** What clients are shown. The root has `type: 'object'`. */
  readonly json: JsonObject;
  readonly mirrors: readonly Mirror[];
  readonly check: Checker;
  /** Whether it holds on to the schema object of a library. */
  readonly isFromLibrary?: boolean;
}

/** A source defines its tools anew at each load, mostly with the schemas that it had before. */
const prepared = new WeakMap<object, InputSchema>();

/** `owner`, such as `Tool "search_books"`, begins the error for a schema that cannot be used. */
export function prepareInput(schema: Schema | undefined, owner: string): InputSchema {
  if (schema === undefined) {
    return { json: { type: 'object', properties: {} }, mirrors: [], check: () => ({ value: {} }) };
  }
  const input = prepared.get(schema) ?? buildInput(schema, `${owner}: the input schema`);
  // A plain schema may be changed between two uses.
  if (isStandardSchema(schema)) prepared.set(schema, input);
  return input;
}

function buildInput(schema: Schema, subject: string): InputSchema {
  const compiled = compileSchema(schema, 'input', subject);
  const published = publish(compiled, subject);
  const json = isTypeBox(schema) ? withOptionalDefaults(published) : published;
  const mirrors = findMirrors(json, subject);
  let checker: Checker | undefined;
  // Repair must not bring out a mirrored value that no header showed to a proxy.
  const check: Checker = (args, rules, sender) =>
    (checker ??= checkerFor(compiled))(
      args,
      hasMirrorInText(args, mirrors) ? { ...rules, lenientArguments: false } : rules,
      sender,
    );
  return { json, mirrors, check, isFromLibrary: compiled.vendor !== undefined };
}

function publish({ json, vendor }: CompiledSchema, subject: string): JsonObject {
  const isEmptyPlain = !vendor && Object.keys(json).length === 0;
  if (!isEmptyPlain && !describesObject(json)) {
    throw new Error(
      `${subject} must describe an object, since arguments are named. ` +
        `Use z.object({ name: ... }), or { type: 'object', properties: { name: ... } }.`,
    );
  }
  const root = vendor ? makePortable(flattenRoot(json)) : json;
  // Model providers refuse a root without `properties`, which is how a record comes out.
  return asObjectRoot({ ...root, properties: root.properties ?? {} });
}
