import { isObject as isJsonObject, type JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { onFirstUse } from '../support/on-first-use.js';
import { compileAjv, type FindIssues } from './ajv.js';
import { compileSchema, type CompiledSchema } from './compile.js';
import { copyDeclared } from './declared.js';
import { loosenGenerated, loosenPlain } from './loosen.js';
import { asObjectRoot, describesObject } from './object-root.js';
import { hasDefaults } from './plain.js';
import { toChecked } from './problems.js';
import { fits, shapeOf } from './shape.js';
import type { Checked, Schema, Verdict } from './types.js';
import { findMistake } from './validity.js';
import { mapChildren } from './walk.js';

/** The structured result of a tool, prepared once at registration. */
export interface OutputSchema {
  /** Describes the parsed value. */
  readonly json: JsonObject;
  /** Whether the root of `json` is `type: 'object'`. */
  readonly isObject: boolean;
  /** For clients that take only objects: `json` when `isObject`, or else the schema of `{ result: value }`. */
  readonly wrappedJson: JsonObject;
  /** Whether the root, in any of its branches, has a field of this name. */
  hasField(name: string): boolean;
  /** Gives the parsed value, without the members that the schema does not declare. Never changes `value`. */
  check(value: unknown): MaybePromise<Checked>;
  /** Whether a client's own check passes this `structuredContent`. `needsObject` means that it has `wrappedJson`. */
  accepts(structuredContent: unknown, needsObject: boolean): boolean;
}

const NOTHING: Checked = { problem: 'expected a value, received nothing' };

/** `owner`, such as `Tool "search_books"`, begins the error for a schema that cannot be used. */
export function prepareOutput(schema: Schema, owner: string): OutputSchema {
  const subject = `${owner}: the output schema`;
  const compiled = compileSchema(schema, 'output', subject);
  const published = compiled.vendor ? loosenGenerated(compiled.json) : loosenPlain(compiled.json);
  const isObject = describesObject(published);
  const json = isObject ? asObjectRoot(published) : published;
  const clientIssues = onFirstUse(() => compileAjv(json, subject));
  return {
    json,
    isObject,
    wrappedJson: isObject ? json : wrap(json),
    hasField: (name) => shapeOf(json).some(({ fields }) => fields.has(name)),
    check: onFirstUse(() => refusingEmptied(checker(compiled, json, clientIssues))),
    accepts(sent, needsObject) {
      try {
        return !clientIssues(needsObject && !isObject ? (sent as JsonObject).result : sent);
      } catch {
        // A library may publish a schema that Ajv cannot compile, and then nothing can be promised.
        return false;
      }
    },
  };
}

function checker(
  compiled: CompiledSchema,
  published: JsonObject,
  clientIssues: FindIssues,
): OutputSchema['check'] {
  const { json, vendor } = compiled;
  const validate = compiled.validator();
  const shape = shapeOf(json);
  // A library's optional root lets `undefined` pass, which JSON Schema has no word for.
  const toSendable = (verdict: Verdict): Checked => {
    if (verdict.issues || verdict.value !== undefined) return toChecked(verdict);
    return fits(null, shape) ? { value: null } : NOTHING;
  };
  const parse = (value: unknown): MaybePromise<Checked> => andThen(validate(value), toSendable);
  // zod drops undeclared members itself.
  if (vendor === 'zod') return parse;

  const stripCopy = (original: unknown): Checked => {
    const copy = asSent(original);
    return copy.problem === undefined ? { value: copyDeclared(copy.value, shape) } : copy;
  };
  if (vendor) {
    // Of other libraries we know less, so a value that clients would refuse becomes an error in our log.
    const canCheck = findMistake(published) === undefined;
    return (value) =>
      andThen(parse(value), (parsed) => {
        const copy = 'value' in parsed ? stripCopy(parsed.value) : parsed;
        const issues = 'value' in copy && canCheck && clientIssues(copy.value);
        return issues ? toChecked({ issues }) : copy;
      });
  }

  const fillsDefaults = hasDefaults(json);
  return (value) => {
    const copy = stripCopy(value);
    if (copy.problem !== undefined) return copy;
    // The schema may have left the type unsaid, but the published one states it.
    if (published.type === 'object' && !isJsonObject(copy.value)) return { problem: 'must be object' };
    // A default that does not fit its own field must not go out.
    return andThen(parse(copy.value), (parsed) =>
      fillsDefaults && 'value' in parsed && clientIssues(parsed.value) ? copy : parsed,
    );
  };
}

/** A `Map`, a `Response` and the like have no members, so they would pass as `{}` where no field is required. */
function refusingEmptied(check: OutputSchema['check']): OutputSchema['check'] {
  const isEmpty = (value: unknown): boolean => isJsonObject(value) && Object.keys(value).length === 0;
  return (value) => {
    const kind = (value as { [Symbol.toStringTag]?: string } | undefined)?.[Symbol.toStringTag];
    if (kind === undefined || !isEmpty(value) || (value as JsonObject).size === 0) return check(value);
    return andThen(check(value), (checked) =>
      'value' in checked && !isEmpty(checked.value)
        ? checked
        : { problem: `expected a plain object, received ${kind}` },
    );
  };
}

/** A copy of the value as a client would read it: a `Date` is its text, and an `undefined` member is absent. */
function asSent(value: unknown): Checked {
  try {
    const text = JSON.stringify(value);
    return text === undefined ? NOTHING : { value: JSON.parse(text) };
  } catch (error) {
    return { problem: `cannot be written as JSON (${String(error)})` };
  }
}

function wrap({ $schema, ...json }: JsonObject): JsonObject {
  // References below an `$id` are relative to it, so such a schema moves as a whole.
  const { $defs, ...result } = '$id' in json ? { $defs: undefined } : repoint(json);
  return {
    ...($schema !== undefined && { $schema }),
    type: 'object',
    properties: { result: '$id' in json ? json : result },
    required: ['result'],
    ...($defs !== undefined && { $defs }),
  };
}

/** Points references at where their targets are once the schema, but not its `$defs`, is below `result`. */
function repoint(schema: JsonObject): JsonObject {
  if ('$id' in schema) return schema;
  const moved = mapChildren(schema, repoint);
  if (typeof moved.$ref === 'string')
    moved.$ref = moved.$ref.replace(/^#(?=$|\/(?!\$defs\/))/, '#/properties/result');
  return moved;
}
