import { isObject, quote, type JsonObject } from '../support/json.js';
import { descendants, fieldName, stepsTo } from './walk.js';

/** An argument that clients repeat in an HTTP header, so that proxies can route on it. */
export interface Mirror {
  /** In lower case, such as `mcp-param-region`. */
  readonly header: string;
  /** The property names that lead from the arguments to the value. */
  readonly path: readonly string[];
}

const HEADER_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const MIRRORED_TYPES: readonly unknown[] = ['string', 'integer', 'boolean'];

/** Reads the `x-mcp-header` annotations. Throws for any that would make clients drop the tool. */
export function findMirrors(json: JsonObject, subject: string): Mirror[] {
  const mirrors: Mirror[] = [];
  for (const found of descendants(json)) {
    const { schema } = found;
    const name = schema['x-mcp-header'];
    if (name === undefined) continue;
    const steps = stepsTo(found);
    const refusal = (reason: string): Error =>
      new Error(`${subject} has x-mcp-header ${quote(name)} at "${fieldName(steps) || '(root)'}", ${reason}`);

    if (typeof name !== 'string' || !HEADER_TOKEN.test(name)) {
      throw refusal('which is not a header name. Use letters, digits and hyphens.');
    }
    if (steps.length === 0 || steps.some(({ keyword }) => keyword !== 'properties')) {
      throw refusal(
        'where clients do not look. Put it on a field that is reached through "properties" alone, ' +
          'outside arrays, unions, conditions and references.',
      );
    }
    if (!MIRRORED_TYPES.includes(schema.type)) {
      throw refusal('whose type cannot be a header. Give the field one type: string, integer or boolean.');
    }
    const header = `mcp-param-${name.toLowerCase()}`;
    const namesake = mirrors.find((mirror) => mirror.header === header);
    if (namesake) {
      throw refusal(
        `and "${namesake.path.join('.')}" has the same. Use names that differ by more than case.`,
      );
    }
    mirrors.push({ header, path: steps.map(({ key }) => String(key)) });
  }
  return mirrors;
}

/** Whether an object that would hold a mirrored value was sent as text. */
export function hasMirrorInText(args: JsonObject, mirrors: readonly Mirror[]): boolean {
  for (const { path } of mirrors) {
    let holder: unknown = args;
    for (const key of path.slice(0, -1)) if (isObject(holder)) holder = holder[key];
    if (typeof holder === 'string') return true;
  }
  return false;
}
