import { getHeapStatistics } from 'node:v8';
import { holderKey, type Auth } from '../protocol/auth.js';
import { unavailable, type McpError } from '../protocol/errors.js';
import { normalUri } from '../protocol/uri.js';
import { fitsFairly } from '../support/fair-share.js';
import { heapBytes } from '../support/json.js';

/** The budget follows the heap, because a large one holds the URIs of 100,000 streams and a small one cannot. */
const PART_OF_HEAP = 1 / 4;
/** What the hub needs for a topic beside its text, and again for a URI that is not in its normal spelling. */
const TOPIC_BYTES = 160;
const SPELLING_BYTES = 256;

export function bytesOfTopic(topic: string): number {
  const normal = normalUri(topic);
  return TOPIC_BYTES + heapBytes(topic) + (normal === topic ? 0 : SPELLING_BYTES + 2 * normal.length);
}

/** Bounds the bytes that open subscriptions hold, and keeps the last part for callers who hold little. */
class SubscriptionBudget {
  readonly #byCaller = new Map<string, number>();
  #capacity: number | undefined;
  #total = 0;

  /** Gives the reason why the caller may not hold this much more, if there is one. */
  refusalFor(auth: Auth | null, bytes: number): McpError | undefined {
    const capacity = (this.#capacity ??= Math.floor(getHeapStatistics().heap_size_limit * PART_OF_HEAP));
    // Anonymous callers cannot be told apart, so each of their requests counts as that of a newcomer.
    const own = auth ? (this.#byCaller.get(holderKey(auth)) ?? 0) : 0;
    if (fitsFairly(bytes, { total: this.#total, own }, capacity)) return undefined;
    return unavailable(
      `The server's open subscriptions are at their limit of ${capacity} bytes, a quarter of its heap. ` +
        'Watch fewer URIs, or try again later.',
    );
  }

  /** A negative number gives bytes back. */
  add(auth: Auth | null, bytes: number): void {
    const key = holderKey(auth);
    const held = (this.#byCaller.get(key) ?? 0) + bytes;
    if (held === 0) this.#byCaller.delete(key);
    else this.#byCaller.set(key, held);
    this.#total += bytes;
  }
}

/** One for the process, whose memory all mounts share. */
export const subscriptionBudget: SubscriptionBudget = new SubscriptionBudget();
