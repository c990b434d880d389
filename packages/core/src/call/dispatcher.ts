import { withoutToken } from './bearer-token.js';
import type { Call, Peer } from './call.js';
import type { MethodResult } from './method-result.js';
import type { Method } from './method.js';
import { Frame, type Services } from './frame.js';
import type { OpenQuestion } from './asking/replay.js';
import { ErrorCode, McpError } from '../protocol/errors.js';
import { quote } from '../support/json.js';
import { andThen, isPromise } from '../support/maybe-promise.js';
import { startTimer } from '../support/timers.js';
import { reserveMemory, reserveUntil } from './call-budget.js';
import { describeFailure, isUnexpected, maskError, timeoutOf, withoutRetiredCode } from './failures.js';
import { runMiddleware } from './middleware.js';
import { logWhenEnded } from './observing/request-log.js';
import { hasTelemetrySdk, loadTelemetry } from './observing/telemetry-loader.js';
import type { IsRegistered } from './observing/telemetry.js';
import type { Middleware } from './types.js';

export interface DispatchSettings {
  readonly exposeErrors: boolean;
  readonly maxRounds: number;
}

export interface DispatcherParts {
  readonly settings: DispatchSettings;
  readonly services: Services;
  readonly middleware: readonly Middleware[];
  readonly isRegistered: IsRegistered;
}

const UNKNOWN_METHOD: Method = {
  serve({ call }) {
    const message = `Method not found: ${quote(call.request.method)} is not served in ${call.peer.protocolVersion}.`;
    throw new McpError(ErrorCode.MethodNotFound, message);
  },
};

function timeOut({ call, request }: Frame, timeoutMs: number): void {
  const { result, reason } = timeoutOf(request, timeoutMs);
  call.exchange.log.warn({ tool: request.params.name, timeoutMs }, 'A tool timed out.');
  call.abort(result, reason);
}

/** Apart from its caller, whose closures would keep the round for as long as the call lasts. */
function clearAtEnd(call: Call, timer: NodeJS.Timeout): void {
  call.onEnd(() => clearTimeout(timer));
}

/** Takes every call from its first round to its end, whichever era or extension it comes from. */
export class Dispatcher {
  readonly #parts: DispatcherParts;

  constructor(parts: DispatcherParts) {
    this.#parts = parts;
  }

  /** Serves a client's request. If its handler is synchronous, it has been answered when this returns. */
  serve<Client extends Peer>(call: Call<Client>, method: Method<Client> = UNKNOWN_METHOD): void {
    const { exchange, request } = call;
    exchange.mount.checkOpen();
    const isAnswer = !method.readsAnswers && call.delivery.continues?.(call);
    if (!method.passesOverload && !isAnswer) exchange.mount.checkCapacity?.();
    if (request.bytes !== undefined) reserveMemory(call, request.bytes);
    const frame = new Frame(call, this.#parts.services);
    logWhenEnded(call, method.targetParam);
    if (hasTelemetrySdk()) this.#startObserved(frame, method);
    else void this.#start(frame, method);
    if (call.outcome) return;

    exchange.mount.add(call);
    exchange.hold(call);
  }

  /**
   * Runs a round that no client waits for, in a span of this name below `call.span`.
   * Resolves when its handler has returned, which may be after the call has ended. Never rejects.
   */
  async runInBackground(frame: Frame, method: Method, spanName: string): Promise<void> {
    const { call } = frame;
    try {
      const telemetry = hasTelemetrySdk() ? await loadTelemetry() : undefined;
      if (call.outcome) return;
      logWhenEnded(call, method.targetParam);
      const start = (): Promise<void> | void => this.#start(frame, method);
      await (telemetry ? telemetry.observeInBackground(call, spanName, start) : start());
    } catch (error) {
      this.#fail(call, error);
    }
  }

  #startObserved<Client extends Peer>(frame: Frame<Client>, method: Method<Client>): void {
    const { call } = frame;
    const started = andThen(loadTelemetry(), ({ observe }) => {
      if (call.outcome) return;
      observe(call, method !== UNKNOWN_METHOD, this.#parts.isRegistered, () => this.#start(frame, method));
    });
    if (isPromise(started)) started.catch((error: unknown) => this.#fail(call, error));
  }

  #start<Client extends Peer>(frame: Frame<Client>, method: Method<Client>): Promise<void> | void {
    const { call } = frame;
    try {
      if (!method.readsAnswers) call.delivery.resume?.(call);
    } catch (error) {
      return this.#fail(call, error);
    }
    const running = this.#runRound(frame, method);
    if (running && call.request.bytes !== undefined) reserveUntil(call, running);
    return running;
  }

  #runRound<Client extends Peer>(frame: Frame<Client>, method: Method<Client>): Promise<void> | void {
    try {
      const preparing = method.prepare?.(frame);
      if (!isPromise(preparing)) return this.#runPrepared(frame, method);
      return preparing.then(() => this.#runPrepared(frame, method)).catch(this.#fail.bind(this, frame.call));
    } catch (error) {
      this.#fail(frame.call, error);
    }
  }

  #runPrepared<Client extends Peer>(frame: Frame<Client>, method: Method<Client>): Promise<void> | void {
    const { call } = frame;
    if (call.outcome) return;
    const { middleware } = this.#parts;
    const result = frame.run(
      middleware.length === 0 ? method.serve : () => runMiddleware(middleware, method.serve, frame),
    );
    if (!isPromise(result)) return this.#succeed(call, result);

    const timeoutMs = method.timeoutMs?.(frame);
    const timer =
      timeoutMs === undefined ? undefined : startTimer(timeoutMs, () => timeOut(frame, timeoutMs));
    if (timer) clearAtEnd(call, timer);
    return result.then(
      (value) => this.#succeed(call, value),
      (error: unknown) => {
        clearTimeout(timer);
        return frame.isSuspended ? this.#ask(frame, method) : this.#fail(call, error);
      },
    );
  }

  #ask<Client extends Peer>(frame: Frame<Client>, method: Method<Client>): Promise<void> | void {
    const { call, services, replay } = frame;
    if (call.outcome) return;
    try {
      frame.commit(this.#parts.settings.maxRounds);
    } catch (error) {
      return this.#fail(call, error);
    }
    return this.#runWhenAnswered(call, services, replay.questions, method);
  }

  /** Nothing that waits here may hold the old round, since its arguments and the next one's may not both fit in the heap. */
  async #runWhenAnswered<Client extends Peer>(
    call: Call<Client>,
    services: Services,
    questions: ReadonlyMap<string, OpenQuestion>,
    method: Method<Client>,
  ): Promise<void> {
    try {
      const result = await call.delivery.ask(call, questions);
      if (result) this.#succeed(call, result);
      else if (!call.outcome) await this.#runRound(new Frame(call, services), method);
    } catch (error) {
      this.#fail(call, error);
    }
  }

  #succeed(call: Call, result: MethodResult): void {
    try {
      call.end(result);
    } catch (error) {
      this.#fail(call, error);
    }
  }

  #fail(call: Call, error: unknown): void {
    const { request, exchange } = call;
    if (call.outcome) {
      if (isUnexpected(error)) maskError(withoutToken(error, exchange.headers), exchange.log, false, request);
      return;
    }

    const failure = describeFailure(
      call.peer.hasSession ? error : withoutRetiredCode(error),
      request,
      exchange,
      this.#parts.settings.exposeErrors,
    );
    try {
      call.end(failure);
    } catch (cause) {
      const isExplained = cause instanceof McpError;
      this.#fail(
        call,
        isExplained ? cause : new TypeError('The data of an McpError is not JSON.', { cause }),
      );
    }
  }
}
