import type { Call, JsonObject } from '#core';
import { encodeCursor } from './log/cursor.js';
import type { LogReader } from './log/reader.js';
import { numberParam, readRequest, reportFailedMatch, type EventTypes } from './request.js';

const MAX_EVENTS = 100;
const NEXT_POLL_MS = 5000;
/** After this long, or with this much to send, a poll gives what it has and says that there is more. */
const SEARCH_MS = 1000;
const REPLY_LENGTH = 1024 * 1024;

/** Serves `events/poll`. */
export async function poll(types: EventTypes, reader: LogReader, call: Call): Promise<JsonObject> {
  const { subscriber, cursor: given, maxAgeMs } = await readRequest(types, call, 'specification');
  const { type, args, auth, logs } = subscriber;
  const maxEvents = Math.min(numberParam(call.request.params, 'maxEvents', 1) ?? Infinity, MAX_EVENTS);
  const deadline = performance.now() + SEARCH_MS;
  const events: JsonObject[] = [];
  let cursor = given;
  let length = 0;
  let truncated = false;
  let hasMore = true;
  const isEnough = (): boolean =>
    events.length === maxEvents || length > REPLY_LENGTH || performance.now() > deadline;

  do {
    const page = await reader.read(logs, cursor, MAX_EVENTS, maxAgeMs);
    ({ end: cursor, hasMore } = page);
    truncated ||= page.truncated;
    for (const [index, { entry, before }] of page.items.entries()) {
      if (index > 0 && isEnough()) {
        [cursor, hasMore] = [before, true];
        break;
      }
      try {
        if (!(await type.matches(entry.data, args, auth))) continue;
        events.push(type.occurrence(entry));
        length += JSON.stringify(entry.data).length;
      } catch (error) {
        reportFailedMatch(call.exchange.log, type, error);
        truncated = true;
      }
    }
  } while (hasMore && !isEnough());
  return { events, cursor: encodeCursor(cursor), truncated, hasMore, nextPollMs: NEXT_POLL_MS };
}
