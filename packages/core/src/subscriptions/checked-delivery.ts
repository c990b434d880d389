import type { Caller } from '../call/detached.js';
import type { Notice } from '../protocol/notice.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';

export interface Listener extends Caller {
  deliver(notice: Notice): void;
}

/** Gives the test that a topic's listeners must pass at this moment, or `undefined` if all may hear. A test never fails. */
export type AccessRule = (topic: string) => ((listener: Caller) => MaybePromise<boolean>) | undefined;

/** Gives notices to the listeners who may hear them. Each keeps their order, even where a check is asynchronous. */
export class CheckedDelivery {
  readonly #accessRule: AccessRule;
  /** For a listener whose check is under way: by topic, the newest notices that have come since. */
  readonly #queues = new Map<Listener, Map<string, readonly Notice[]>>();

  constructor(accessRule: AccessRule) {
    this.#accessRule = accessRule;
  }

  /** Gives the function that delivers these notices of one topic to a listener. */
  of(topic: string, notices: readonly Notice[]): (listener: Listener) => void {
    const mayHear = this.#accessRule(topic);
    return (listener) => {
      const queue = this.#queues.get(listener);
      if (queue) return void queue.set(topic, notices);
      const isAllowed = mayHear ? mayHear(listener) : true;
      if (isPromise(isAllowed)) void this.#deliverLater(listener, notices, isAllowed);
      else if (isAllowed) deliverAll(listener, notices);
    };
  }

  async #deliverLater(
    listener: Listener,
    first: readonly Notice[],
    isAllowed: Promise<boolean>,
  ): Promise<void> {
    const queue = new Map<string, readonly Notice[]>();
    this.#queues.set(listener, queue);
    if (await isAllowed) deliverAll(listener, first);
    for (const [topic, notices] of queue) {
      queue.delete(topic);
      if (await (this.#accessRule(topic)?.(listener) ?? true)) deliverAll(listener, notices);
    }
    this.#queues.delete(listener);
  }
}

function deliverAll(listener: Listener, notices: readonly Notice[]): void {
  for (const notice of notices) listener.deliver(notice);
}
