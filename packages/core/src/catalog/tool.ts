import { resolve } from '../call/dependencies.js';
import type { Frame } from '../call/frame.js';
import type { Resolver } from '../call/types.js';
import type { StoredCaller } from '../call/stored-caller.js';
import { hasScopes, InsufficientScopeError } from '../protocol/auth.js';
import { requireCapabilities } from '../protocol/capabilities.js';
import { objectParam } from '../protocol/params.js';
import type { CallToolResult, ClientCapabilities } from '../protocol/types.js';
import { prepareInput, type InputSchema } from '../schema/input.js';
import { prepareOutput, type OutputSchema } from '../schema/output.js';
import type { ArgumentRules, Schema } from '../schema/types.js';
import { isObject, type JsonObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { wholeNumber } from '../support/options.js';
import { Item } from './item.js';
import type { Resource } from './resource.js';
import { TOOL_OPTIONS, type ClientTest, type ToolOption } from './tool-option.js';
import { toCallResult } from './tool-result.js';
import type { ToolOptions, UntypedHandler } from './types.js';

const OPTIONS = ['input', 'output', 'annotations', 'deps', 'confirm', 'requires', 'enabled', 'timeoutMs'];
/** The specification's characters, and the slash that earlier drafts of it allowed. */
const NAME = /^[\w./-]{1,128}$/;

const NONE: readonly never[] = [];

/** A tool, with all that a call needs prepared at registration. */
export class Tool extends Item {
  readonly listing: string;
  /** Its entry for a client that needs an object as `structuredContent`. */
  readonly wrappedListing: string;
  readonly input: InputSchema;
  readonly output: OutputSchema | undefined;
  readonly isEnabledByDefault: boolean;
  /** Whether its annotations say that a repeated call does no harm. */
  readonly isRepeatable: boolean;
  readonly timeoutMs: number | undefined;
  readonly confirm: UntypedHandler | undefined;
  /** The resources that come with it. */
  readonly resources: readonly Resource[] = NONE;
  /** Whether one of its options works only if the client sees the tool in `tools/list`. */
  readonly needsListing: boolean = false;
  /** Set by an extension on a tool of its own that only collects what an earlier call has made. */
  isFollowUp = false;
  readonly #clientTests: readonly ClientTest[] = NONE;
  #extended: Map<ToolOption<unknown>, unknown> | undefined;
  readonly #deps: Map<string, Resolver> | undefined;
  readonly #requires: ClientCapabilities | undefined;
  readonly #takesDefaultScopes: boolean;

  constructor(name: string, options: ToolOptions<Schema, Schema>, handler: UntypedHandler) {
    super('Tool', name, options, handler, [...OPTIONS, ...TOOL_OPTIONS.flatMap(({ names }) => names)]);
    if (!NAME.test(name))
      throw this.mistake('use at most 128 letters, digits, "_", "-" and "." in its name.');
    if (options.requires !== undefined && !isObject(options.requires)) {
      throw this.mistake('requires must be an object of client capabilities, such as { elicitation: {} }.');
    }
    this.isEnabledByDefault = options.enabled ?? true;
    this.isRepeatable =
      options.annotations?.readOnlyHint === true || options.annotations?.idempotentHint === true;
    this.timeoutMs = wholeNumber(`${this.label}: timeoutMs`, options.timeoutMs, undefined);
    this.confirm = options.confirm as UntypedHandler | undefined;
    let { _meta } = options;
    for (const option of TOOL_OPTIONS) {
      const given = options as JsonObject;
      if (option.names.every((each) => given[each] === undefined)) continue;
      const value = option.read(given, this.label);
      (this.#extended ??= new Map()).set(option, value);
      this.needsListing ||= option.needsListing?.(value) === true;
      _meta = option.meta?.(value, _meta) ?? _meta;
      this.resources = this.resources.concat(option.resources?.(value) ?? []);
      this.#clientTests = this.#clientTests.concat(option.clientTest?.(value) ?? []);
    }
    this.input = prepareInput(options.input, this.label);
    this.output = options.output && prepareOutput(options.output, this.label);
    this.#deps = options.deps === undefined ? undefined : this.functions('deps', options.deps);
    this.#requires = options.requires;
    this.#takesDefaultScopes = options.scopes === undefined && options.annotations?.readOnlyHint !== true;

    const entry = { name, inputSchema: this.input.json, annotations: options.annotations };
    const published = _meta === options._meta ? options : { ...options, _meta };
    this.listing = this.describe({ ...entry, outputSchema: this.output?.json }, published);
    this.wrappedListing =
      this.output?.isObject === false
        ? this.describe({ ...entry, outputSchema: this.output.wrappedJson }, published)
        : this.listing;
  }

  override get dependsOnClient(): boolean {
    return this.#clientTests.length > 0;
  }

  override suits(client: ClientCapabilities): boolean {
    return !this.dependsOnClient || this.#clientTests.every((test) => test(client));
  }

  /** The scopes that a call needs. A tool that may change something and names none takes the mount's default. */
  scopesFor(caller: StoredCaller): readonly string[] {
    return (this.#takesDefaultScopes && caller.defaultScopes) || this.scopes;
  }

  /** Throws unless the caller has the scopes to run it. */
  admit(caller: StoredCaller): void {
    const scopes = this.scopesFor(caller);
    if (scopes.length > 0 && !hasScopes(caller.auth, scopes)) throw new InsufficientScopeError(scopes);
  }

  /** What an extension has read from its options, if the tool has any of them. */
  option<Value>(option: ToolOption<Value>): Value | undefined {
    return this.#extended?.get(option) as Value | undefined;
  }

  /** What comes between the access check and the handler: the client's capabilities, the arguments and the dependencies. */
  prepare(frame: Frame, rules: ArgumentRules): MaybePromise<void> {
    const { call } = frame;
    if (this.#requires) requireCapabilities(this.#requires, call.peer.capabilities);
    if (!isObject(frame.request.params.arguments ?? {})) frame.root.outcome = 'invalid_arguments';
    const args = objectParam(frame.request.params, 'arguments');
    this.checkMirrors(frame);

    return andThen(this.input.check(args, rules, call), (checked) => {
      if (checked.problem !== undefined)
        throw frame.refuse('invalid_arguments', `Invalid arguments for ${this.name}. ${checked.problem}`);
      frame.args = checked.value;
      return this.#deps?.size ? resolveDeps(this.#deps, frame) : undefined;
    });
  }

  /** Throws unless the arguments that the client mirrors into headers agree with them. */
  checkMirrors(frame: Frame): void {
    if (this.input.mirrors.length === 0 || !frame.isDirect) return;
    const { peer, exchange } = frame.call;
    peer.checkMirrors?.(this.input.mirrors, objectParam(frame.request.params, 'arguments'), exchange);
  }

  run(frame: Frame): MaybePromise<CallToolResult> {
    return andThen(this.handler(frame.args, frame.context), (value) => toCallResult(value, this, frame));
  }

  /** The first half of `run`, for a caller who hands the value to `toCallResult` itself. */
  callHandler(frame: Frame): unknown {
    return this.handler(frame.args, frame.context);
  }
}

async function resolveDeps(deps: Map<string, Resolver>, frame: Frame): Promise<void> {
  const entries = [...deps].map(async ([name, resolver]) => [name, await resolve(resolver, frame)]);
  frame.deps = Object.fromEntries(await Promise.all(entries));
}
