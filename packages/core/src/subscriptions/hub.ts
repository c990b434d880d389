import type { Auth } from '../protocol/auth.js';
import type { Notice } from '../protocol/notice.js';
import { isPromise, type MaybePromise } from '../support/maybe-promise.js';
import { visitPaced, VISITS_PER_TURN } from '../support/paced.js';
import { Spellings } from './spellings.js';

export interface Listener {
  readonly auth: Auth | null;
  deliver(notice: Notice): void;
}

export type CallerTest = (auth: Auth | null) => boolean;

/** Gives the test that a topic's listeners must pass at this moment, or nothing if all may hear. A test never fails. */
export type AccessRule = (topic: string) => ((auth: Auth | null) => MaybePromise<boolean>) | undefined;

/** Past this many, a topic's newest notice replaces its oldest one that is still waiting. */
const WAITING_PER_TOPIC = 128;

/** The listeners of this process, indexed by topic so that a notice costs only those who want it. */
export class Hub {
  /** Hear every topic that their caller may, with no subscription. The test client is one. */
  readonly overhearers = new Set<Listener>();
  /** Most URIs have one listener, which is kept without the 200 bytes of a set. */
  readonly #listeners = new Map<string, Listener | Set<Listener>>();
  readonly #spellings = new Spellings();
  readonly #accessRule: AccessRule;
  /** Notices for topics with too many listeners to serve in one turn of the event loop. */
  readonly #waiting = new Map<string, Notice[]>();
  #topicUnderWay: string | undefined;

  constructor(accessRule: AccessRule) {
    this.#accessRule = accessRule;
  }

  /** The topics that someone listens to. */
  topics(): string[] {
    return [...this.#listeners.keys()];
  }

  has(topic: string): boolean {
    return this.#listeners.has(topic);
  }

  add(topic: string, listener: Listener): void {
    if (!this.#listeners.has(topic)) this.#spellings.add(topic);
    this.#listeners.set(topic, this.#listenersOf(topic)?.add(listener) ?? listener);
  }

  remove(topic: string, listener: Listener): void {
    const listeners = this.#listenersOf(topic);
    if (!listeners?.delete(listener) || listeners.size > 0) return;
    this.#listeners.delete(topic);
    this.#spellings.delete(topic);
  }

  /** Delivers at once to a few listeners, and over several turns to many. A topic keeps its order. */
  deliver(notice: Notice): void {
    if (this.overhearers.size > 0) this.overhearers.forEach(this.#delivery(notice.topic, [notice]));
    for (const spelt of this.#spellings.of(notice)) this.#deliverToTopic(spelt);
  }

  #deliverToTopic(notice: Notice): void {
    const { topic } = notice;
    const listeners = this.#listenersOf(topic);
    if (!listeners) return;

    const waiting = this.#waiting.get(topic);
    if (waiting) {
      if (waiting.push(notice) > WAITING_PER_TOPIC) waiting.shift();
    } else if (listeners.size <= VISITS_PER_TURN && topic !== this.#topicUnderWay) {
      listeners.forEach(this.#delivery(topic, [notice]));
    } else {
      this.#waiting.set(topic, [notice]);
      if (this.#topicUnderWay === undefined) void this.#deliverWaiting();
    }
  }

  /** Delivers to some of a topic's listeners. It never waits with the topic's notices, where a later one could replace it. */
  deliverTo(isWanted: CallerTest, notice: Notice): void {
    for (const spelt of this.#spellings.of(notice)) {
      const listeners = [
        ...(spelt === notice ? this.overhearers : []),
        ...(this.#listenersOf(spelt.topic) ?? []),
      ];
      void visitPaced(
        listeners.filter(({ auth }) => isWanted(auth)),
        this.#delivery(spelt.topic, [spelt]),
      );
    }
  }

  /** Delivers to one listener, if it may hear of the topic. */
  deliverToOne(listener: Listener, notice: Notice): void {
    this.#delivery(notice.topic, [notice])(listener);
  }

  #listenersOf(topic: string): Set<Listener> | undefined {
    const kept = this.#listeners.get(topic);
    return kept === undefined || kept instanceof Set ? kept : new Set<Listener>().add(kept);
  }

  async #deliverWaiting(): Promise<void> {
    for (const [topic, notices] of this.#waiting) {
      this.#waiting.delete(topic);
      this.#topicUnderWay = topic;
      await visitPaced(this.#listenersOf(topic) ?? [], this.#delivery(topic, notices));
    }
    this.#topicUnderWay = undefined;
  }

  #delivery(topic: string, notices: readonly Notice[]): (listener: Listener) => void {
    const mayHear = this.#accessRule(topic);
    return (listener) => {
      const isAllowed = mayHear ? mayHear(listener.auth) : true;
      if (isPromise(isAllowed)) void isAllowed.then((allowed) => allowed && deliverAll(listener, notices));
      else if (isAllowed) deliverAll(listener, notices);
    };
  }
}

function deliverAll(listener: Listener, notices: readonly Notice[]): void {
  for (const notice of notices) listener.deliver(notice);
}
