import {
  checkOptionNames,
  checkOptionTypes,
  encodeJson,
  hasScopes,
  isObject,
  isPromise,
  markHandled,
  prepareInput,
  prepareOutput,
  quote,
  randomId,
  readAudience,
  readScopes,
  withDeadline,
  type Audience,
  type Auth,
  type Checked,
  type InputSchema,
  type JsonObject,
  type OutputSchema,
  type Schema,
} from '#core';
import type { EmitOptions, EventDefinition, EventOptions } from './define-event.js';
import { MATCH_TIMEOUT_MS, MAX_PAYLOAD_BYTES } from './limits.js';
import { logKey, type Entry } from './log/format.js';
import type { Publisher } from './publisher.js';

const NAME = /^[\w.-]{1,128}$/;
const ID = /^[\w-]{1,128}$/;
const OPTIONS = ['title', 'description', 'input', 'payload', 'scopes', 'visible', 'match'];

/** What `defineEvent` gives: an event's schemas, its rules of access, and the servers that it goes to. */
export class EventType implements EventDefinition<unknown> {
  readonly name: string;
  /** Begins every message about it. */
  readonly label: string;
  readonly input: InputSchema;
  readonly scopes: readonly string[];
  readonly #options: EventOptions<Schema>;
  readonly #payload: OutputSchema;
  readonly #publishers = new Set<Publisher>();
  /** That of the server which closed last. It is used while there is no other. */
  #closed: Publisher | undefined;

  constructor(name: string, options: EventOptions<Schema>) {
    this.name = name;
    this.label = `Event ${quote(name)}`;
    if (typeof name !== 'string' || !NAME.test(name))
      throw this.#mistake('a name is 1 to 128 of A-Z, a-z, 0-9, "_", "-" and ".".');
    if (options?.payload === undefined) throw this.#mistake('give it a payload, the schema of its data.');
    checkOptionNames(this.label, options, OPTIONS);
    checkOptionTypes(this.label, options);
    if ((options.input ?? options.match) !== undefined && typeof options.match !== 'function')
      throw this.#mistake('give it match: (data, args) => boolean, which applies the input to each event.');
    this.#options = { ...options };
    this.scopes = readScopes(this.label, options.scopes);
    this.input = prepareInput(options.input, this.label);
    this.#payload = prepareOutput(options.payload, this.label);
    if (!this.#payload.isObject) throw this.#mistake('its payload must describe an object.');
  }

  // A property, so that it can be passed on by itself.
  readonly emit = async (data: unknown, audience: Audience, options: EmitOptions = {}): Promise<void> => {
    if (audience === undefined)
      throw this.#mistake("emit needs an audience. Give { tenant }, { tenant, subject } or 'everyone'.");
    const key = logKey(this.name, readAudience(audience));
    checkOptionNames(`${this.label}: emit`, options, ['id']);
    const { id = randomId() } = options;
    if (typeof id !== 'string') throw this.#mistake(`the id ${quote(id)} is not text. Write String(id).`);
    if (!ID.test(id))
      throw this.#mistake(`the id ${quote(id)} is not 1 to 128 of A-Z, a-z, 0-9, "_" and "-".`);
    const json = this.#toJson(await this.#payload.check(data));

    const publishers = this.#publishers.size === 0 && this.#closed ? [this.#closed] : [...this.#publishers];
    if (publishers.length === 0)
      throw this.#mistake('no server has it. Give yours extensions: [events([…])] before the first emit.');
    await Promise.all(publishers.map((publisher) => publisher.publish(this, key, { id, json })));
  };

  attach(publisher: Publisher): void {
    this.#publishers.add(publisher);
  }

  detach(publisher: Publisher): void {
    this.#publishers.delete(publisher);
    this.#closed = publisher;
  }

  /** Its entry in `events/list`. */
  describe(delivery: readonly string[]): JsonObject {
    const { title, description } = this.#options;
    const schemas = { inputSchema: this.input.json, payloadSchema: this.#payload.json };
    return structuredClone({ name: this.name, title, description, delivery, ...schemas });
  }

  /** One event as a client gets it, without a cursor. */
  occurrence({ id, at, data }: Entry): JsonObject {
    return { eventId: id, name: this.name, timestamp: new Date(at).toISOString(), data };
  }

  /** A misspelt filter would widen a subscription, so undeclared keys are refused. */
  async parseArguments(args: JsonObject, auth: Auth | null): Promise<Checked> {
    const rules = { lenientArguments: false, ignoreArguments: [] };
    return this.input.check(structuredClone(args), rules, { auth, mount: {} });
  }

  isVisibleTo(auth: Auth | null): boolean {
    const { visible } = this.#options;
    const isVisible = !visible || markHandled(visible(auth));
    if (isPromise(isVisible)) throw this.#mistake('visible must give a boolean at once, not a promise.');
    return Boolean(isVisible);
  }

  allows(auth: Auth | null): boolean {
    return hasScopes(auth, this.scopes) && this.isVisibleTo(auth);
  }

  /** Throws or rejects as the app's `match` does, and when that takes too long. */
  matches(data: JsonObject, args: unknown, auth: Auth | null): boolean | Promise<boolean> {
    const { match } = this.#options;
    const verdict: unknown = !match || match(data, args as never, auth);
    if (!isPromise(verdict)) return Boolean(verdict);
    const tooSlow = (): Error => new Error(`${this.label}: match took over ${MATCH_TIMEOUT_MS} ms.`);
    return withDeadline(verdict, MATCH_TIMEOUT_MS, tooSlow).then(Boolean);
  }

  #toJson(checked: Checked): string {
    if (checked.problem !== undefined)
      throw this.#mistake(`the data does not fit its payload. ${checked.problem}`);
    if (!isObject(checked.value)) throw this.#mistake('the data must be an object.');
    const json = encodeJson(checked.value);
    const bytes = Buffer.byteLength(json);
    if (bytes <= MAX_PAYLOAD_BYTES) return json;
    throw new RangeError(
      `${this.label}: the data has ${bytes} bytes, and the limit is ${MAX_PAYLOAD_BYTES} (255 KiB). ` +
        'Send an id, and let a tool give the rest.',
    );
  }

  #mistake(problem: string): TypeError {
    return new TypeError(`${this.label}: ${problem}`);
  }
}
