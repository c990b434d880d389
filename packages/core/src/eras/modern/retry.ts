// The two sides of a retry that continues a paused call: the stream that the call waits on, and the retry's own call.
import { checkAnswer } from '../../call/asking/questions.js';
import type { Call } from '../../call/call.js';
import { CallStream } from '../../call/live/call-stream.js';
import { FAILURE, readFailure, REPLY, type Reader } from '../../call/live/events.js';
import type { LiveCalls, Visitor } from '../../call/live/live-calls.js';
import { Stamped, type MethodResult } from '../../call/method-result.js';
import { storedCallerOf, type StoredCaller } from '../../call/stored-caller.js';
import { errorResult } from '../../protocol/content.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import type { JsonObject } from '../../support/json.js';
import { warnOnce } from '../../support/warn-once.js';
import type { EraParts } from '../era.js';
import { ModernClient } from './modern-client.js';
import { addressOf, newPausedState } from './paused-state.js';
import { checkBinding, pausedBindingOf, spent, type Answers, type Binding } from './request-state.js';

/** What a retry brings to the call that it continues. */
interface RetryInput {
  readonly binding: Binding;
  readonly caller: StoredCaller;
  readonly meta: JsonObject;
  readonly answers: Answers;
}

/** What a paused call sends from one question to its next reply. Its key is the question's request state. */
export class RetryStream extends CallStream {
  readonly binding: Binding;

  constructor(live: LiveCalls, call: Call, binding: Binding) {
    super(live, newPausedState(live.tag), call);
    this.binding = binding;
    this.payForCall();
  }

  /** Whether a retry has brought the answers, and waits for the reply. */
  get isJoined(): boolean {
    return this.readers.length > 0;
  }

  /** A retry that is refused leaves the call waiting. One that is sent again only reads. */
  join(reader: Reader, _after: number, input: RetryInput): Promise<void> | void {
    checkBinding(this.binding, input.binding);
    const checks: Promise<unknown>[] = [];
    if (this.call && !this.isJoined) {
      for (const [key, { request }] of this.call.asking.pause.questions) {
        const check = Object.hasOwn(input.answers, key) && checkAnswer(request, input.answers[key]!);
        if (check) checks.push(check);
      }
    }
    if (checks.length === 0) return this.#continue(reader, input);
    for (const check of checks) check.catch(() => {});
    return Promise.all(checks).then(() => this.#continue(reader, input));
  }

  /** Hanging up is how this client cancels. */
  protected deserted(): void {
    this.call?.cancel();
  }

  #continue(reader: Reader, { caller, meta, answers }: RetryInput): void {
    const { call } = this;
    if (!call || this.isJoined) return this.attach(reader, 0);
    const { pause } = call.asking;
    pause.admit(caller);
    call.peer = new ModernClient({ meta });
    this.attach(reader, 0);
    for (const [key, question] of pause.questions) {
      if (Object.hasOwn(answers, key)) question.answer({ result: answers[key]! });
    }
    pause.askAgain();
  }
}

/** What the client of a call that was cut off is told. A model can read a tool's result, and act on it. */
export function interruption({ request }: Call, cause: string): MethodResult | McpError {
  const message =
    `The call was interrupted, because ${cause}. It may have done part of its work, ` +
    'so check its effects before you call again.';
  return request.method === 'tools/call'
    ? errorResult(message)
    : new McpError(ErrorCode.InternalError, message);
}

/** Joins a retry to the paused call that its state names, and gives that call's next reply. */
export function joinPausedCall(
  parts: EraParts,
  live: LiveCalls,
  retry: Call,
  state: string,
  answers: Answers,
): Promise<MethodResult | undefined> {
  return new Promise((resolve, reject) => {
    const visitor: Visitor = {
      position: 0,
      write(events, isLast) {
        for (const event of events) {
          retry.outcome ??= event.outcome;
          if (event.key === REPLY) return (resolve(new Stamped(event.json)), true);
          if (event.key === FAILURE) return (reject(readFailure(event)), true);
          retry.notify(event.json, event.key);
        }
        if (isLast) reject(spent('its call was cancelled'));
        return true;
      },
      miss(reason) {
        if (reason === 'gone') return reject(spent('its call has ended, or was interrupted to free memory'));
        if (parts.replicas.isAlone) warnOnce(parts, parts.log, NO_BACKEND);
        retry.outcome = 'interrupted';
        const ending = interruption(retry, 'the server process that held it has gone');
        if (ending instanceof McpError) reject(ending);
        else resolve(ending);
      },
    };
    const address = live.has(state) ? { key: state, replica: live.tag } : addressOf(state);
    const caller = storedCallerOf(retry.caller);
    const input: RetryInput = { binding: pausedBindingOf(retry), caller, meta: retry.request.meta, answers };
    const leave = live.join(address, visitor, input);
    retry.onEnd(() => {
      leave(false);
      resolve(undefined);
    });
  });
}

const NO_BACKEND =
  'An answer came for a call that another process held. To run replicas, give the server a shared backend, ' +
  'such as redisBackend. Or set replay: true and secrets, with which a question also survives a restart.';
