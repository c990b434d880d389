import { HeapBudget } from '../call/heap-budget.js';
import { normalUri } from '../protocol/uri.js';
import { heapBytes } from '../support/json.js';

/** What the hub needs for a topic beside its text, and again for a URI that is not in its normal spelling. */
const TOPIC_BYTES = 160;
const SPELLING_BYTES = 256;

/** One for the process, whose memory all mounts share. */
export const subscriptionBudget: HeapBudget = new HeapBudget('open subscriptions', 'Watch fewer URIs');

export function bytesOfTopic(topic: string): number {
  const normal = normalUri(topic);
  return TOPIC_BYTES + heapBytes(topic) + (normal === topic ? 0 : SPELLING_BYTES + 2 * normal.length);
}
