import { errorResult } from '../protocol/content.js';
import { quote } from '../support/json.js';
import { startTimer } from '../support/timers.js';
import type { Frame } from './frame.js';

/** A time limit whose clock can be stopped, as it is while a question waits for its answer. */
export class Deadline {
  readonly #onExpiry: () => void;
  #leftMs: number;
  #runningSince = 0;
  #timer: NodeJS.Timeout | undefined;
  #isCleared = false;

  constructor(limitMs: number, onExpiry: () => void) {
    this.#leftMs = limitMs;
    this.#onExpiry = onExpiry;
    this.run();
  }

  run(): void {
    if (this.#timer || this.#isCleared) return;
    this.#runningSince = performance.now();
    this.#timer = startTimer(this.#leftMs, this.#onExpiry);
  }

  stop(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#leftMs -= Math.floor(performance.now() - this.#runningSince);
  }

  clear(): void {
    this.#isCleared = true;
    this.stop();
  }
}

/** Starts a prepared frame's `timeoutMs`. The load of a source, which comes before that, has a limit of its own. */
export function limitTime(frame: Frame, timeoutMs: number | undefined): void {
  if (timeoutMs !== undefined) frame.deadline = new Deadline(timeoutMs, () => timeOut(frame, timeoutMs));
}

/** A nested call stops alone, and its caller goes on. */
function timeOut({ call, request, nestedCalls }: Frame, timeoutMs: number): void {
  const tool = request.params.name;
  const message =
    `The tool ${quote(tool)} timed out after ${timeoutMs} ms (timeoutMs). ` +
    'It may have done part of its work, so check its effects before you call it again.';
  const reason = new DOMException(message, 'TimeoutError');
  if (nestedCalls.length > 0) return nestedCalls.at(-1)!.controller.abort(reason);
  call.exchange.log.warn({ tool, timeoutMs }, 'A tool timed out.');
  call.abort('timeout', errorResult(message), reason);
}
