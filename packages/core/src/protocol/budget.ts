import { getHeapStatistics } from 'node:v8';
import { fitsFairly, RESERVED_PART } from '../support/fair-share.js';
import { unavailable, type Refusal } from './errors.js';

/** The rest is for the app, for what handlers allocate, and for garbage. */
const PART_OF_HEAP = 1 / 4;
/** The `holderKey` of every caller who has not signed in. */
const ANONYMOUS = '';
/** Begins the name of the account for a caller's spare copies. No `holderKey` does. */
const SPARE = '\nspare\n';
const KEPT_FROM_ANONYMOUS = 1 / 32;
/** Stored data gets a lower ceiling than requests, so that a caller at that ceiling can still send the request that frees it. */
const RESERVED_FROM_KEEPING = 2 * RESERVED_PART;
/** Once charges that cannot be refused add up to this many times the capacity, what is in use is evicted too. */
const OVERDRAFT = 2;

/** Something that is kept for a caller, and can be given up. */
export interface Evictable {
  /** While this is true it gives way to callers who hold less, but not to its own caller's newer work. */
  readonly isInUse?: boolean;
  /** Lets go of the memory, and must not throw. Its charge has already been released. */
  evict(): void;
}

/** What one caller holds. It exists while the caller has a charge. */
interface Account {
  readonly budget: Budget;
  readonly owner: string;
  readonly isSpare: boolean;
  bytes: number;
  streams: number;
  charges: number;
}

const collected = new FinalizationRegistry<Charge>((charge) => charge.release());

/** The bytes that one thing holds for one caller. Once it is released or evicted, its methods do nothing. */
class Charge {
  #account: Account | undefined;
  #bytes = 0;
  #isStream = false;

  constructor(budget: Budget, owner: string) {
    let account = budget.accounts.get(owner);
    if (!account) {
      account = { budget, owner, isSpare: owner.startsWith(SPARE), bytes: 0, streams: 0, charges: 0 };
      budget.accounts.set(owner, account);
    }
    account.charges++;
    this.#account = account;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Adds to it as `Budget.reserve` does, and so may evict or throw. */
  grow(bytes: number): void {
    if (bytes > 0) this.#account?.budget.requireRoom(this.#account.owner, bytes);
    this.resize(this.#bytes + bytes);
  }

  /** Sets its size as `Budget.charge` does, and so never throws. */
  resize(bytes: number): void {
    const account = this.#account;
    if (!account) return;
    const { budget, owner } = account;
    const growth = bytes - this.#bytes;
    this.#bytes = bytes;
    account.bytes += growth;
    budget.used += growth;
    if (growth > 0 && budget.used > budget.capacity) budget.trimSoon(owner);
  }

  /** Makes it the newest of what its caller can lose. `undefined` protects it again. */
  setEvictable(evictable: Evictable | undefined): void {
    const account = this.#account;
    if (!account) return;
    const { evictables } = account.budget;
    const own = evictables.get(account);
    own?.delete(this);
    if (evictable) evictables.set(account, (own ?? new Map<Charge, Evictable>()).set(this, evictable));
    else if (own?.size === 0) evictables.delete(account);
  }

  /** Counts it as one of the process's streams, and gives false if its caller may not have another. */
  countAsStream(maxStreams: number, tellsCallersApart: boolean): boolean {
    const account = this.#account;
    if (!account) return false;
    const usage = { total: account.budget.streams, own: tellsCallersApart ? account.streams : undefined };
    if (!fitsFairly(1, usage, maxStreams)) return false;
    account.streams++;
    account.budget.streams++;
    return (this.#isStream = true);
  }

  /** Also releases it once `holder` has been garbage collected, as happens to a handler that can never resume. */
  releaseWith(holder: object): void {
    collected.register(holder, this);
  }

  release(): void {
    const account = this.#account;
    if (!account) return;
    this.resize(0);
    this.setEvictable(undefined);
    this.#account = undefined;
    account.streams -= Number(this.#isStream);
    account.budget.streams -= Number(this.#isStream);
    if (--account.charges === 0) account.budget.accounts.delete(account.owner);
  }
}

export type { Charge };

/**
 * Bounds the memory that is held for clients. When it is full it evicts, from the caller who holds most, and then
 * refuses by `fitsFairly`. An `owner` is a caller's `holderKey`, and sizes come from `sizeOf`.
 */
export class Budget {
  readonly capacity: number;
  /** The bytes and the streams of all accounts. These four members are kept up to date by the charges. */
  used = 0;
  streams = 0;
  readonly accounts = new Map<string, Account>();
  /** For each account that has any, oldest first. */
  readonly evictables = new Map<Account, Map<Charge, Evictable>>();

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  /** Charges for something that is about to be kept. Throws a 503 if there is no room for it. */
  reserve(owner: string, bytes: number, evictable?: Evictable): Charge {
    this.requireRoom(owner, bytes);
    return this.charge(owner, bytes, evictable);
  }

  /** Charges for memory that is already taken. Any eviction that this causes comes in a later microtask. */
  charge(owner: string, bytes: number, evictable?: Evictable): Charge {
    const charge = new Charge(this, owner);
    charge.resize(bytes);
    if (evictable) charge.setEvictable(evictable);
    return charge;
  }

  /** Charges for a copy that is kept just in case. It is not counted against its caller, and makes way for anyone. */
  chargeSpare(owner: string, bytes: number, evictable: Evictable): Charge {
    return this.charge(SPARE + owner, bytes, evictable);
  }

  /** Throws a 503 unless there is room for something that will be kept. Charges nothing. */
  requireRoom(owner: string, bytes: number): void {
    this.#require(owner, bytes, RESERVED_FROM_KEEPING, false);
  }

  /**
   * The same for work that should soon end, such as a request. Anonymous callers cannot be told apart, so here
   * each counts as holding nothing, and is served while the streams and records of the others fill their share.
   */
  admit(owner: string, bytes: number): void {
    this.#require(owner, bytes, RESERVED_PART, owner === ANONYMOUS);
  }

  /** Evicts what it can once a charge has passed the capacity, but not before the code that made it has finished. */
  trimSoon(owner: string): void {
    queueMicrotask(() => {
      while (this.used > this.capacity) if (!this.#evictFor(owner, 0)) break;
    });
  }

  #require(owner: string, bytes: number, reservedPart: number, isNewcomer: boolean): void {
    const { capacity } = this;
    const unreserved = capacity * (1 - reservedPart);
    const ceiling = isNewcomer ? capacity * (1 - KEPT_FROM_ANONYMOUS) : capacity;
    while (this.used + bytes > unreserved) {
      const usage = { total: this.used, own: isNewcomer ? 0 : this.#heldBy(owner) };
      if (this.used + bytes <= ceiling && fitsFairly(bytes, usage, capacity, reservedPart)) return;
      if (bytes > unreserved || !this.#evictFor(owner, bytes)) throw this.#refusal();
    }
  }

  #heldBy(owner: string): number {
    return this.accounts.get(owner)?.bytes ?? 0;
  }

  /** The largest account of spare copies, or else the largest that holds more than `bytes`. */
  #firstToEvict(bytes: number): Account | undefined {
    let spare: Account | undefined;
    let largest: Account | undefined;
    for (const account of this.evictables.keys()) {
      if (account.isSpare && account.bytes >= (spare?.bytes ?? 0)) spare = account;
      else if (account.bytes > (largest?.bytes ?? bytes)) largest = account;
    }
    return spare ?? largest;
  }

  /** Evicts one thing, and never of a caller who holds less than `owner` would. Gives false if there is none. */
  #evictFor(owner: string, bytes: number): boolean {
    const { accounts, evictables } = this;
    const own = accounts.get(owner);
    const victim = this.#firstToEvict(this.#heldBy(owner) + bytes) ?? own;
    const skipsInUse = victim === own && this.used <= this.capacity * OVERDRAFT;
    for (const [charge, evictable] of (victim && evictables.get(victim)) ?? []) {
      if (skipsInUse && evictable.isInUse) continue;
      charge.release();
      evictable.evict();
      return true;
    }
    return false;
  }

  #refusal(): Refusal {
    return unavailable(
      `The server has no room for this in its memory budget of ${this.capacity} bytes, a quarter of its heap. ` +
        'Send less, close streams that you do not need, or try again later.',
    );
  }
}

/** One for the process, whose heap all servers and mounts share. */
export const budget: Budget = new Budget(Math.floor(getHeapStatistics().heap_size_limit * PART_OF_HEAP));
