import type { Auth } from '../protocol/auth.js';
import type { Notice } from '../protocol/notice.js';
import { visitPaced, VISITS_PER_TURN } from '../support/paced.js';
import { isInGroup, type CallerGroup } from '../protocol/audience.js';
import { CheckedDelivery, type AccessRule, type Listener } from './checked-delivery.js';
import { Spellings } from './spellings.js';

export type { Listener };

/** Notices of one topic for the same callers, who are too many to serve in one turn of the event loop. */
interface Batch {
  readonly topic: string;
  readonly group: CallerGroup | undefined;
  readonly notices: Notice[];
}

/** Past this many, a batch's newest notice replaces its oldest. */
const NOTICES_PER_BATCH = 128;

/** The listeners of this process, indexed by topic so that a notice costs only those who want it. */
export class Hub {
  /** Hear every topic that their caller may, with no subscription. The test client is one. */
  readonly overhearers = new Set<Listener>();
  /** Most URIs have one listener, which is kept without the 200 bytes of a set. */
  readonly #listeners = new Map<string, Listener | Set<Listener>>();
  readonly #spellings = new Spellings();
  readonly #delivery: CheckedDelivery;
  readonly #batches = new Map<string, Batch>();
  #batchUnderWay: string | undefined;

  constructor(accessRule: AccessRule) {
    this.#delivery = new CheckedDelivery(accessRule);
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

  /** Delivers to a group or to everyone: at once to a few listeners, and over several turns to many. */
  deliver(notice: Notice, group?: CallerGroup): void {
    for (const listener of inGroup(this.overhearers, group)) this.deliverToOne(listener, notice);
    for (const spelt of this.#spellings.of(notice)) this.#deliverToTopic(spelt, group);
  }

  /** Delivers a change of a list to some of its listeners. */
  deliverTo(isWanted: (auth: Auth | null) => boolean, notice: Notice): void {
    const listeners = [...this.overhearers, ...(this.#listenersOf(notice.topic) ?? [])];
    void visitPaced(
      listeners.filter(({ auth }) => isWanted(auth)),
      this.#delivery.of(notice.topic, [notice]),
    );
  }

  /** Delivers to one listener, if it may hear of the topic. */
  deliverToOne(listener: Listener, notice: Notice): void {
    this.#delivery.of(notice.topic, [notice])(listener);
  }

  #deliverToTopic(notice: Notice, group: CallerGroup | undefined): void {
    const { topic } = notice;
    if (!this.#listeners.has(topic)) return;
    const key = group ? JSON.stringify([topic, group]) : topic;
    const waiting = this.#batches.get(key)?.notices;
    if (waiting) {
      if (waiting.push(notice) > NOTICES_PER_BATCH) waiting.shift();
      return;
    }
    const listeners = this.#recipients(topic, group);
    if (listeners.size <= VISITS_PER_TURN && key !== this.#batchUnderWay) {
      listeners.forEach(this.#delivery.of(topic, [notice]));
    } else {
      this.#batches.set(key, { topic, group, notices: [notice] });
      if (this.#batchUnderWay === undefined) void this.#deliverBatches();
    }
  }

  async #deliverBatches(): Promise<void> {
    for (const [key, { topic, group, notices }] of this.#batches) {
      this.#batches.delete(key);
      this.#batchUnderWay = key;
      await visitPaced(this.#recipients(topic, group), this.#delivery.of(topic, notices));
    }
    this.#batchUnderWay = undefined;
  }

  #recipients(topic: string, group: CallerGroup | undefined): Set<Listener> {
    return inGroup(this.#listenersOf(topic) ?? new Set(), group);
  }

  #listenersOf(topic: string): Set<Listener> | undefined {
    const kept = this.#listeners.get(topic);
    return kept === undefined || kept instanceof Set ? kept : new Set<Listener>().add(kept);
  }
}

function inGroup(listeners: Set<Listener>, group: CallerGroup | undefined): Set<Listener> {
  return group ? new Set([...listeners].filter(({ auth }) => isInGroup(auth, group))) : listeners;
}
