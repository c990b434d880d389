import { errorResult } from '../protocol/content.js';
import { ErrorCode, McpError, ToolError } from '../protocol/errors.js';
import { quote } from '../support/json.js';
import { andThen, isPromise } from '../support/maybe-promise.js';
import type { Call } from './call.js';
import { limitTime } from './deadline.js';
import { challengeResult, describeFailure, logIfUnexpected, withoutRetiredCode } from './failures.js';
import { Frame } from './frame.js';
import type { MethodResult } from './method-result.js';
import type { Method } from './method.js';
import { runMiddleware } from './middleware.js';
import { logWhenReplied } from './observing/request-log.js';
import { hasTelemetrySdk, loadTelemetry, type Telemetry } from './observing/telemetry-loader.js';
import type { IsRegistered } from './observing/telemetry.js';
import { outcomeOfError } from './outcome.js';
import type { Peer } from './peer.js';
import type { Middleware } from './types.js';

export interface DispatcherParts {
  readonly exposeErrors: boolean;
  readonly middleware: readonly Middleware[];
  readonly isRegistered: IsRegistered;
}

/** What a request brings that goes on with an earlier one. */
export interface Retry {
  /** Whether it belongs to a call that was accepted before, and so passes `maxCalls`. */
  readonly hasState: boolean;
  /** Whether that call waits in this process, so that it can be finished in a drain. */
  readonly isLocal: boolean;
  /** Gives the reply if the handler is not to run. Otherwise it readies the call, and gives `undefined`. */
  resume(): Promise<MethodResult | undefined>;
}

const UNKNOWN_METHOD: Method = {
  serve({ call }) {
    const message = `Method not found: ${quote(call.request.method)} is not served in ${call.peer.protocolVersion}.`;
    throw new McpError(ErrorCode.MethodNotFound, message);
  },
};

/** Takes every call from its request to its reply, whichever era or extension it comes from. */
export class Dispatcher {
  readonly #parts: DispatcherParts;

  constructor(parts: DispatcherParts) {
    this.#parts = parts;
  }

  /** Serves a client's request. Throws if the mount turns it away. */
  serve<Client extends Peer>(
    call: Call<Client>,
    method: Method<Client> = UNKNOWN_METHOD,
    retry?: Retry,
  ): void {
    const { mount } = call.exchange;
    if (!retry?.isLocal) mount.checkOpen();
    if (!method.passesOverload && !retry?.hasState) mount.checkCapacity?.();
    logWhenReplied(call, method.targetParam);
    if (hasTelemetrySdk()) {
      const run = (): Promise<void> => this.#run(call, method, retry);
      const isServed = method !== UNKNOWN_METHOD;
      void this.#withTelemetry(call, ({ observe }) => observe(call, isServed, this.#parts.isRegistered, run));
    } else void this.#run(call, method, retry);
    if (call.hasEnded) return;

    mount.add(call);
    call.exchange.hold(call);
  }

  /**
   * Runs a call that no client waits for, in a span of this name below `call.span`.
   * Resolves when its handler has returned, which may be after the call has ended. Never rejects.
   */
  runInBackground(call: Call, method: Method, spanName: string): Promise<void> {
    const run = (): Promise<void> => this.#run(call, method);
    logWhenReplied(call, method.targetParam);
    if (!hasTelemetrySdk()) return run();
    return this.#withTelemetry(call, ({ observeInBackground }) => observeInBackground(call, spanName, run));
  }

  /**
   * The way of a call. It awaits only what is a promise, so a synchronous handler has been answered when this
   * returns. The loop goes round again only under `replay`, for a client that is asked in place. Never rejects.
   */
  async #run<Client extends Peer>(call: Call<Client>, method: Method<Client>, retry?: Retry): Promise<void> {
    const { middleware } = this.#parts;
    const { finishToolCall } = call.services;
    call.setRunning(true);
    try {
      let result = retry && (await retry.resume());
      while (!result && !call.hasEnded) {
        const frame = new Frame(call);
        call.frame = frame;
        call.method = method;
        const preparing = method.prepare?.(frame);
        if (preparing) await preparing;
        if (call.hasEnded) break;
        limitTime(frame, method.timeoutMs?.(frame));
        try {
          const served =
            middleware.length > 0 ? runMiddleware(middleware, method.serve, frame) : method.serve(frame);
          result = isPromise(served) ? await served : served;
          if (call.isSuspended && middleware.length === 0) call.asking.noteReturn();
        } catch (error) {
          if (frame.tool && error instanceof ToolError) result = errorResult(error.message);
          else if (!call.isSuspended) throw error;
        }
        if (call.isSuspended) result = await call.asking.endRound();
        else if (finishToolCall && frame.tool && !call.hasEnded) {
          const finished = finishToolCall(result!, frame);
          result = isPromise(finished) ? await finished : finished;
        }
      }
      call.end(result);
    } catch (error) {
      this.#fail(call, error);
    }
    call.setRunning(false);
  }

  /** Only the first calls of a process wait for the module. */
  async #withTelemetry(call: Call, start: (telemetry: Telemetry) => Promise<void>): Promise<void> {
    try {
      await andThen(loadTelemetry(), (telemetry) => (call.hasEnded ? undefined : start(telemetry)));
    } catch (error) {
      this.#fail(call, error);
    }
  }

  #fail(call: Call, thrown: unknown): void {
    if (call.hasEnded) return logIfUnexpected(thrown, call);
    const { request, exchange, peer } = call;
    const error = peer.hasSession ? thrown : withoutRetiredCode(thrown);
    const failure =
      challengeResult(error, call) ?? describeFailure(error, request, exchange, this.#parts.exposeErrors);
    try {
      call.end(failure, outcomeOfError(error));
    } catch (cause) {
      const notJson = new TypeError('The data of an McpError is not JSON.', { cause });
      this.#fail(call, cause instanceof McpError ? cause : notJson);
    }
  }
}
