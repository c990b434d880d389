import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Notice } from '../protocol/notice.js';
import { visitPaced, VISITS_PER_TURN } from '../support/paced.js';
import { CheckedDelivery, type AccessRule, type Listener } from './checked-delivery.js';
import { ListenerSet, type KeyOf, type Selection } from './listener-set.js';
import { Spellings } from './spellings.js';

export type { Listener };

/** Notices of one topic for the same listeners, which wait since one turn of the event loop cannot serve so many. */
interface Batch {
  readonly topic: string;
  readonly selection: Selection | undefined;
  readonly notices: Notice[];
}

/** Past this many, a batch's newest notice replaces its oldest. */
const NOTICES_PER_BATCH = 128;

/** The listeners of this process, indexed by topic so that a notice costs only those who want it. */
export class Hub {
  /** These hear every topic that their caller may, with no subscription. The test client is one. */
  readonly wildcardListeners = new Set<Listener>();
  /** Most URIs have one listener, which is kept without the 200 bytes of a set. */
  readonly #listeners = new Map<string, Listener | ListenerSet>();
  readonly #spellings = new Spellings();
  readonly #delivery: CheckedDelivery;
  readonly #batches = new Map<string, Batch>();
  #batchUnderWay: string | undefined;
  #visitsInTurn = 0;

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
    if (!listeners?.delete(listener) || listeners.all.size > 0) return;
    this.#listeners.delete(topic);
    this.#spellings.delete(topic);
  }

  /** Delivers to a selection or to everyone: at once to a few listeners, and over several turns to many. */
  deliver(notice: Notice, selection?: Selection): void {
    for (const listener of this.wildcardListeners) {
      if (!selection || selection.includes(listener.auth)) this.deliverToOne(listener, notice);
    }
    for (const spelt of this.#spellings.of(notice)) this.#deliverToTopic(spelt, selection);
  }

  /** Delivers to one listener, if it may hear of the topic. */
  deliverToOne(listener: Listener, notice: Notice): void {
    this.#delivery.of(notice.topic, [notice])(listener);
  }

  /** Corrects the index of a key that can change, and delivers to the listeners whom it had under an old one. */
  async reindex(keyOf: KeyOf, notice: Notice): Promise<void> {
    const listeners = this.#listenersOf(notice.topic);
    await visitPaced(listeners?.all ?? [], (listener) => {
      if (listeners?.reindex(listener, keyOf)) this.deliverToOne(listener, notice);
    });
  }

  #deliverToTopic(notice: Notice, selection: Selection | undefined): void {
    const { topic } = notice;
    const id = selection ? JSON.stringify([topic, selection.id]) : topic;
    const waiting = this.#batches.get(id)?.notices;
    if (waiting) {
      const isRepeat = selection !== undefined && waiting.at(-1) === notice;
      if (!isRepeat && waiting.push(notice) > NOTICES_PER_BATCH) waiting.shift();
      return;
    }
    const listeners = this.#listenersOf(topic)?.select(selection);
    if (!listeners) return;
    // A loop over all tenants makes many small selections, which together must fit in the turn.
    const fits = selection ? this.#fitInTurn(listeners.size) : listeners.size <= VISITS_PER_TURN;
    if (fits && id !== this.#batchUnderWay) {
      listeners.forEach(this.#delivery.of(topic, [notice]));
    } else {
      this.#batches.set(id, { topic, selection, notices: [notice] });
      if (this.#batchUnderWay === undefined) void this.#deliverBatches();
    }
  }

  async #deliverBatches(): Promise<void> {
    for (const [id, { topic, selection, notices }] of this.#batches) {
      this.#batches.delete(id);
      this.#batchUnderWay = id;
      const listeners = this.#listenersOf(topic)?.select(selection) ?? new Set();
      if (selection && !this.#fitInTurn(listeners.size)) await nextTurn();
      await visitPaced(listeners, this.#delivery.of(topic, notices));
    }
    this.#batchUnderWay = undefined;
  }

  /** Counts so many visits towards this turn of the event loop, unless it has no room for them. */
  #fitInTurn(visits: number): boolean {
    if (this.#visitsInTurn + visits > VISITS_PER_TURN) return false;
    if (this.#visitsInTurn === 0 && visits > 0) void nextTurn().then(() => (this.#visitsInTurn = 0));
    this.#visitsInTurn += visits;
    return true;
  }

  #listenersOf(topic: string): ListenerSet | undefined {
    const kept = this.#listeners.get(topic);
    return kept === undefined || kept instanceof ListenerSet ? kept : new ListenerSet().add(kept);
  }
}
