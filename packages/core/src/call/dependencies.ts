import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../protocol/errors.js';
import { AsyncScope } from '../support/async-scope.js';
import { digest } from '../support/digest.js';
import { isObject } from '../support/json.js';
import type { Frame } from './frame.js';
import type { Resolver } from './types.js';

/**
 * A resolver that is defined inside a handler may use the handler's Context, which hides who is asking.
 * Following a run through its awaits is slow, so it is done only for a function that has never run before.
 */
const followed = new AsyncScope<Resolution>();
const hasRun = new WeakSet<Resolver>();

/** One run of a resolver, in a frame of its own. */
export class Resolution {
  readonly resolver: Resolver;
  readonly frame: Frame;
  /** The arguments as they were at its start. A handler may change its own before it passes them on. */
  readonly args: unknown;
  readonly value: Promise<unknown>;
  /** While it runs, those that it has asked for. */
  #waits: Set<Resolution> | undefined = new Set();

  /** The resolver starts a moment later, so that this is on record before it can ask for another. */
  constructor(resolver: Resolver, frame: Frame) {
    this.resolver = resolver;
    this.frame = frame;
    this.args = snapshot(frame.args);
    frame.resolution = this;
    const run = (): unknown => frame.call.asking.runBranch(frame, () => resolver(frame.args, frame.context));
    const start = hasRun.has(resolver) ? run : (): unknown => followed.run(this, run);
    hasRun.add(resolver);
    this.value = Promise.resolve()
      .then(start)
      .finally(() => (this.#waits = undefined));
  }

  /** Notes that this waits for `other`, or throws if that wait could never end. */
  waitFor(other: Resolution): void {
    if (!this.#waits) return;
    const cycle = other.#chainTo(this, new Set());
    if (cycle) {
      const names = [...cycle, other].map(({ resolver }) => resolver.name || '(anonymous)').join(' -> ');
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

/** Copies arrays and plain objects. What a transform has made of another class stays as it is. */
function snapshot(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(snapshot);
  if (!isObject(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, snapshot(member)]));
}

/** A template's variables and a tool's arguments may be equal although their prototypes differ. */
function areEqual(first: unknown, second: unknown): boolean {
  if (first === second) return true;
  return isObject(first) && isObject(second) && isDeepStrictEqual({ ...first }, { ...second });
}

/**
 * Gives a resolver's value for the frame's arguments. It shares a run for equal arguments within its own tool call
 * and those that lead to it. Two nested calls share none, since the first may have changed what the second needs.
 */
export async function resolve(resolver: Resolver, from: Frame): Promise<unknown> {
  if (typeof resolver !== 'function') {
    throw new UsageError('ctx.resolve takes the resolver itself, a function: ctx.resolve(checkStock).');
  }
  const lineage = from.lineage();
  const runs = lineage.flatMap(({ resolutions = [] }) =>
    resolutions.filter((run) => run.resolver === resolver),
  );
  let resolution = runs.find(
    ({ frame, args }) => (frame.root === from.root && frame.args === from.args) || areEqual(args, from.args),
  );
  if (!resolution) {
    const frame = from.child();
    // The steps of this run must not clash with those of the run that its middleware or its reader has made.
    if (runs.some((run) => run.frame.root === from.root && lineage.includes(run.frame.parent!)))
      frame.keyPrefix += `${digest(from.readDepth > 0 ? from.args : null)}/`;
    (from.root.resolutions ??= []).push((resolution = new Resolution(resolver, frame)));
  }
  from.resolution?.waitFor(resolution);
  followed.current?.waitFor(resolution);
  return from.call.asking.track(resolution.value, from);
}
