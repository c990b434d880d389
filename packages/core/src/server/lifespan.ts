import { SharedResource } from '../support/shared-resource.js';

export type LifespanSteps<Value> =
  AsyncGenerator<Value, unknown, undefined> | Generator<Value, unknown, undefined>;

interface RunningLifespan {
  readonly value: unknown;
  end(): Promise<void>;
}

/** Runs a lifespan up to its `yield`. */
async function startLifespan(steps: LifespanSteps<unknown>): Promise<RunningLifespan> {
  const first = await steps?.next?.();
  if (!first || first.done) {
    throw new TypeError(
      'The lifespan did not yield. Write it as async function* () { ...; yield value; ... }.',
    );
  }
  return {
    value: first.value,
    // Resuming, unlike `return`, also runs clean-up that follows the `yield` outside a `finally`.
    async end() {
      if ((await steps.next()).done) return;
      await steps.return(undefined);
      throw new TypeError('The lifespan yielded twice. Yield once, and clean up after that.');
    },
  };
}

/** A server's lifespan. It runs while the server does, or any server that includes it. */
export class Lifespan {
  /** What it yielded. */
  value: unknown;
  /** Set from its start until it has yielded. If it fails, this keeps the failure. */
  starting: Promise<unknown> | undefined;
  readonly #steps: () => LifespanSteps<unknown>;
  readonly #children: Lifespan[] = [];
  readonly #shared = new SharedResource(
    () => this.#open(),
    (running) => this.#close(running),
  );
  /** While it runs: the children that it has started, and whether each start succeeded. */
  #held: Map<Lifespan, Promise<boolean>> | undefined;

  constructor(steps: () => LifespanSteps<unknown>) {
    this.#steps = steps;
  }

  /** If this rejects, the caller must not release. */
  async acquire(): Promise<void> {
    const starting = this.#shared.acquire();
    if (!this.#held) this.starting = starting;
    await starting;
    this.starting = undefined;
  }

  release(): Promise<void> {
    return this.#shared.release();
  }

  /** The child starts after this lifespan, at once if that is running, and ends before it. */
  async include(child: Lifespan): Promise<void> {
    this.#children.push(child);
    await this.#hold(child);
  }

  async #hold(child: Lifespan): Promise<void> {
    if (!this.#held || this.#held.has(child)) return;
    const started = child.acquire();
    this.#held.set(
      child,
      started.then(
        () => true,
        () => false,
      ),
    );
    await started;
  }

  async #open(): Promise<RunningLifespan> {
    const running = await startLifespan(this.#steps());
    this.value = running.value;
    this.#held = new Map();
    try {
      for (const child of this.#children) await this.#hold(child);
    } catch (error) {
      await this.#close(running);
      throw error;
    }
    return running;
  }

  /** Each of them ends even if an earlier one fails to. */
  async #close(running: RunningLifespan): Promise<void> {
    const held = [...(this.#held ?? [])].reverse();
    this.#held = undefined;
    let ending = Promise.resolve();
    for (const [child, started] of held)
      ending = ending.finally(async () => (await started) && child.release());
    await ending.finally(() => running.end());
  }
}
