import type { Result } from '../protocol/encode.js';
import type { CacheHints } from '../protocol/types.js';
import type { JsonObject } from '../support/json.js';

/** A result that a client may keep. */
export class Cacheable {
  readonly result: Result;
  readonly hints: Required<CacheHints>;

  constructor(result: Result, hints: Required<CacheHints>) {
    this.result = result;
    this.hints = hints;
  }
}

/** An answer that is a stream. Middleware sees `result`, and `open` runs if it lets the call succeed. */
export class Streaming {
  readonly result: JsonObject;
  readonly open: () => void;

  constructor(result: JsonObject, open: () => void) {
    this.result = result;
    this.open = open;
  }
}

/** A result that is already in the form in which the client gets it. */
export class Stamped {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

export type MethodResult = JsonObject | Cacheable | Streaming | Stamped;
