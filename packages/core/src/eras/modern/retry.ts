// The two sides of a retry that continues a paused call: the stream that the call waits on, and the retry's own call.
import { crc32 } from 'node:zlib';
import { checkAnswer } from '../../call/asking/questions.js';
import type { Call } from '../../call/call.js';
import { CallStream } from '../../call/live/call-stream.js';
import { FAILURE, readFailure, REPLY, type Reader } from '../../call/live/events.js';
import type { LiveCalls, Visitor } from '../../call/live/live-calls.js';
import { Stamped, type MethodResult } from '../../call/method-result.js';
import { storedCallerOf, type StoredCaller } from '../../call/stored-caller.js';
import { errorResult } from '../../protocol/content.js';
import { ErrorCode, McpError } from '../../protocol/errors.js';
import { randomId } from '../../support/digest.js';
import type { JsonObject } from '../../support/json.js';
import { andThen, markHandled } from '../../support/maybe-promise.js';
import { warnOnce } from '../../support/warn-once.js';
import type { EraParts } from '../era.js';
import { ModernClient } from './modern-client.js';
import {
  checkBinding,
  pausedBindingOf,
  refused,
  spent,
  type Answers,
  type Binding,
} from './request-state.js';

// The request state of a paused call is `p1.`, the tag of its replica, 128 random bits and a checksum. It holds no data
// and needs no seal: the call checks who joins it. The checksum tells an altered state from one whose call has gone,
// which a seal cannot do after a restart without `secrets`.
const PAUSED_STATE = /^(p1\.([\w-]{6})[\w-]{22})([\da-z]+)$/;

export function isPausedState(state: string): boolean {
  return state.startsWith('p1.');
}

function withChecksum(body: string): string {
  return body + crc32(body).toString(36);
}

function replicaOf(state: string): string {
  const [, body, replica] = PAUSED_STATE.exec(state) ?? [];
  if (!body || state !== withChecksum(body)) throw refused('was altered');
  return replica!;
}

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
  /** Settles when the answers of the last retry have been checked, if that takes time. */
  #checking: Promise<unknown> | undefined;

  constructor(live: LiveCalls, call: Call, binding: Binding) {
    super(live, withChecksum(`p1.${live.tag}${randomId()}`), call);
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
    if (!this.call || this.isJoined) return this.attach(reader, 0);
    const checks: Promise<unknown>[] = [];
    for (const [key, { request }] of this.call.asking.pause.questions) {
      const check = Object.hasOwn(input.answers, key) && checkAnswer(request, input.answers[key]!);
      // A later answer's check may throw, and then nothing waits for this one.
      if (check) checks.push(markHandled(check));
    }
    if (checks.length === 0) return this.#continue(reader, input);
    const joining = Promise.all(checks).then(() => this.#continue(reader, input));
    this.#checking = joining.catch(() => {});
    return joining;
  }

  /** A retry that hangs up while its answers are checked is no reader yet, so its leaving waits for that. */
  override leave(reader: Reader): void {
    void andThen(this.#checking, () => super.leave(reader, false));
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
  retry: Call,
  state: string,
  answers: Answers,
): Promise<MethodResult | undefined> {
  const { live } = parts;
  return new Promise((resolve, reject) => {
    const visitor: Visitor = {
      position: 0,
      write(events, isLast) {
        for (const event of events) {
          retry.outcome ??= event.outcome;
          if (event.key === REPLY) return resolve(new Stamped(event.json));
          if (event.key === FAILURE) return reject(readFailure(event));
          retry.notify(event.json, event.key);
        }
        if (isLast) reject(spent('its call was cancelled'));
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
    const address = { key: state, replica: live.held.has(state) ? live.tag : replicaOf(state) };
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
