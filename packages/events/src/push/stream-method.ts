import { Streaming, type Call } from '#core';
import { numberParam, readRequest, type EventTypes } from '../request.js';
import { EventStream, type PushParts } from './event-stream.js';

const SHORTEST_HEARTBEAT_MS = 1000;
const LONGEST_HEARTBEAT_MS = 30_000;

/** Serves `events/stream`. */
export async function stream(types: EventTypes, parts: PushParts, call: Call): Promise<Streaming> {
  const { subscriber, cursor, maxAgeMs } = await readRequest(types, call, 'specification');
  const suggested = numberParam(call.request.params, 'heartbeatMs', 1) ?? Infinity;
  const heartbeatMs = Math.min(Math.max(suggested, SHORTEST_HEARTBEAT_MS), LONGEST_HEARTBEAT_MS);
  const { end, truncated } = await parts.reader.read(subscriber.logs, cursor, 0, maxAgeMs);
  return new Streaming({}, () => {
    const refusal = call.exchange.openStream();
    if (refusal) throw refusal;
    new EventStream(parts, call, subscriber, end, heartbeatMs).start(truncated);
  });
}
