import { quote } from '../support/json.js';
import type { Observer, Path, Undeclared } from './declared.js';
import type { Shape } from './shape.js';
import type { ArgumentRules, Issue } from './types.js';
import { allowsType } from './walk.js';

const MAX_LOSSES = 8;
const MAX_LISTED_FIELDS = 100;
const ROUNDED =
  'is beyond 2^53, so JSON may have rounded it. Such an integer must be a string, in the call and in the schema';

/** Some clients add these to the arguments of every call, and also keys that begin with `_`. */
const CLIENT_KEYS = ['toolCallId', 'wait_for_previous', 'task_progress'];
/** n8n adds these beside `toolCallId`. Without it, they are more likely the model's own. */
const N8N_KEYS = ['sessionId', 'action', 'chatInput'];

/**
 * Collects what a schema would accept and then lose: a key that it does not declare, or an integer that JSON has
 * rounded. The call would run with other values than its sender meant.
 */
export class Losses implements Observer {
  readonly issues: Issue[] = [];
  readonly isExclusive: boolean;
  readonly #ignored: ArgumentRules['ignoreArguments'];

  constructor({ ignoreArguments }: ArgumentRules, isExclusive: boolean) {
    this.#ignored = ignoreArguments;
    this.isExclusive = isExclusive;
  }

  onUnsafeNumber(path: Path, shape: Shape): void {
    const numeric = shape.filter((branch) => branch.fits(0) || branch.fits(0.5));
    const isInteger = numeric.every(({ schemas }) =>
      schemas.some((schema) => allowsType(schema, 'integer') && !allowsType(schema, 'number')),
    );
    if (numeric.length > 0 && isInteger && !this.#isFull)
      this.issues.push({ path: [...path], message: ROUNDED });
  }

  onUndeclared(found: Undeclared): void {
    const { key, object, path, shape, branches } = found;
    if (this.#isFull || object[key] === undefined) return;
    const isOfOtherBranch = shape.some(({ fields }) => fields.has(key));
    // Clients see the fields of all branches as one object's, and some models write `null` for each unused one.
    if (isOfOtherBranch && object[key] === null) return;

    const fields = [...new Set(branches.flatMap((branch) => [...branch.fields]))];
    const meant = fields.find((name) => fold(name) === fold(key));
    if (this.#isIgnored(found) && (meant === undefined || Object.hasOwn(object, meant))) return;
    if (isAddedByClient(found) && meant === undefined && !isOfOtherBranch) return;

    const issue = { path: [...path, key], message: 'is not a known field' };
    if (meant !== undefined) return this.#add(issue, `Did you mean ${quote(meant)}?`);
    if (isOfOtherBranch) issue.message = 'does not go with the other values as they are';
    this.#add(issue, listFields(fields));
  }

  get #isFull(): boolean {
    return this.issues.length >= MAX_LOSSES;
  }

  #isIgnored({ key, path }: Undeclared): boolean {
    return this.#ignored === 'all' || (path.length === 0 && this.#ignored.includes(key));
  }

  /** The same advice is given once. */
  #add(issue: Issue, advice: string): void {
    this.issues.push(this.issues.some((each) => each.advice === advice) ? issue : { ...issue, advice });
  }
}

function isAddedByClient({ key, object, path }: Undeclared): boolean {
  if (path.length > 0) return false;
  return (
    key.startsWith('_') || CLIENT_KEYS.includes(key) || ('toolCallId' in object && N8N_KEYS.includes(key))
  );
}

/** Names that differ only in case, `_` and `-` resemble each other. */
function fold(name: string): string {
  return name.replace(/[_-]/g, '').toLowerCase();
}

function listFields(fields: readonly string[]): string {
  if (fields.length === 0) return 'Leave it out';
  const more = fields.length > MAX_LISTED_FIELDS ? ', and more' : '';
  return `The fields are ${fields.slice(0, MAX_LISTED_FIELDS).map(quote).join(', ')}${more}`;
}
