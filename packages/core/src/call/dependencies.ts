import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../protocol/errors.js';
import { AsyncScope } from '../support/async-scope.js';
import { isObject } from '../support/json.js';
import type { Resolver } from './types.js';

/** A template that `readResource` is reading. Its variables are the arguments of resolvers there. */
export interface TemplateRead {
  readonly uri: string;
  readonly variables: object;
}

/** Who asks for a resolver. */
export interface Origin {
  /** The resolver whose Context is used, if any. */
  readonly resolution?: Resolution;
  readonly template?: TemplateRead;
}

/**
 * A resolver that is defined inside a handler may use the handler's Context, which hides who is asking.
 * Following a run through its awaits is slow, so it is done only for a function that has never run before.
 */
const followed = new AsyncScope<Resolution>();
const hasRun = new WeakSet<Resolver>();

/** One run of a resolver. */
export class Resolution {
  readonly name: string;
  readonly args: unknown;
  readonly value: Promise<unknown>;
  /** While it runs, those that it has asked for. */
  #waits: Set<Resolution> | undefined = new Set();

  /** `run` starts a moment later, so that this is on record before the resolver can ask for another. */
  constructor(resolver: Resolver, args: unknown, run: (self: Resolution) => unknown) {
    const start = hasRun.has(resolver) ? run : (): unknown => followed.run(this, () => run(this));
    hasRun.add(resolver);
    this.name = resolver.name || '(anonymous)';
    this.args = args;
    this.value = Promise.resolve(this)
      .then(start)
      .finally(() => (this.#waits = undefined));
  }

  /** Notes that this waits for `other`, or throws if that wait could never end. */
  waitFor(other: Resolution): void {
    if (!this.#waits) return;
    const cycle = other.#chainTo(this, new Set());
    if (cycle) {
      const names = [...cycle, other].map(({ name }) => name).join(' -> ');
      throw new UsageError(
        `The dependencies form a cycle: ${names}. Move what they share into another resolver.`,
      );
    }
    this.#waits.add(other);
  }

  #chainTo(target: Resolution, seen: Set<Resolution>): Resolution[] | undefined {
    if (this === target) return [this];
    seen.add(this);
    for (const next of this.#waits ?? []) {
      const rest = seen.has(next) ? undefined : next.#chainTo(target, seen);
      if (rest) return [this, ...rest];
    }
    return undefined;
  }
}

/** Runs each resolver of a round once, and again only for a template that has other arguments. */
export class Dependencies {
  /** For each resolver, its runs by the URI of the template. The call's own has none. */
  readonly #runs = new Map<Resolver, Map<string | undefined, Resolution>>();

  async resolve(
    resolver: Resolver,
    callArgs: unknown,
    { resolution: waiter, template }: Origin,
    run: (self: Resolution) => unknown,
  ): Promise<unknown> {
    if (typeof resolver !== 'function') {
      throw new UsageError('ctx.resolve takes the resolver itself, a function: ctx.resolve(checkStock).');
    }
    const runs = this.#runs.get(resolver) ?? new Map<string | undefined, Resolution>();
    const resolution =
      runs.get(template?.uri) ??
      (template && sharedWith(template, runs.get(undefined))) ??
      new Resolution(resolver, template?.variables ?? callArgs, run);
    this.#runs.set(resolver, runs.set(template?.uri, resolution));

    waiter?.waitFor(resolution);
    followed.current?.waitFor(resolution);
    return resolution.value;
  }
}

/** The call's own run serves a template too, unless a variable gives one of its arguments another value. */
function sharedWith({ variables }: TemplateRead, own: Resolution | undefined): Resolution | undefined {
  const args = own?.args;
  if (!isObject(args)) return undefined;
  const differs = Object.entries(variables).some(
    ([name, value]) => Object.hasOwn(args, name) && !isDeepStrictEqual(args[name], value),
  );
  return differs ? undefined : own;
}
