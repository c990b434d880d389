import { setImmediate as nextTurn } from 'node:timers/promises';
import { Journal, type StoredJournal } from '../call/asking/journal.js';
import type { PendingQuestion } from '../call/asking/pause.js';
import type { OpenQuestion } from '../call/asking/questions.js';
import type { StepStore } from '../call/asking/replay.js';
import { Call, type Ending, type SpanId } from '../call/call.js';
import { detachedExchange, detachedPeer, type Caller } from '../call/detached.js';
import type { Dispatcher } from '../call/dispatcher.js';
import type { Frame, Services } from '../call/frame.js';
import { outcomeOfEnding } from '../call/outcome.js';
import type { MethodResult } from '../call/method-result.js';
import type { Method } from '../call/method.js';
import type { ClientFacts } from '../call/peer.js';
import type { StoredCaller } from '../call/stored-caller.js';
import type { CallOutcome } from '../call/types.js';
import type { Entry } from '../catalog/section.js';
import { toCallResult } from '../catalog/tool-result.js';
import type { Tool } from '../catalog/tool.js';
import type { CatalogView } from '../catalog/view.js';
import type { RpcRequest } from '../protocol/envelope.js';
import type { McpError } from '../protocol/errors.js';
import type { JsonObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import { serveEntry } from './included.js';

/** Questions for the client, by their keys, and the journal that is to take their answers. */
export interface Asked {
  readonly questions: ReadonlyMap<string, OpenQuestion>;
  readonly journal: Journal;
}

/** How a run in the background has ended. `stopped` means that it has stopped between two steps, as it was asked to. */
export type RunEnd =
  | { readonly type: 'result'; readonly result: JsonObject | McpError; readonly outcome: CallOutcome }
  | ({ readonly type: 'questions' } & Asked)
  | { readonly type: 'stopped' | 'cancelled' };

/** A tool call that was accepted earlier, and that no client waits for. */
export interface BackgroundWork {
  readonly tool: Entry<Tool>;
  readonly view: CatalogView;
  readonly request: RpcRequest;
  readonly client: ClientFacts;
  readonly caller: Caller;
  /** That of the request which asked for the work. */
  readonly span: SpanId | undefined;
  readonly spanName: string;
  readonly log: Logger;
  /** For how long its result will be kept for the client. */
  readonly resultTtlMs: number;
  readonly journal: StoredJournal;
  /** If not, the run pauses at its questions and stores no step, until its handler begins a step of its own. */
  readonly replays: boolean;
  readonly steps: StepStore;
  /** The handler waits for these answers. No further questions come before `resume`. */
  onPause(asked: Asked): void;
  /** The run goes on by replay. Another run would need these steps, which have not been given to `steps`. */
  onReplay(steps: ReadonlyMap<string, string>): void;
  onProgress(progress: number, total: number | undefined, message: string | undefined): void;
  /** Called once. If it throws, as for a result that is not JSON, it is called again with that failure. */
  onEnd(end: RunEnd): void;
}

const ASKED: JsonObject = Object.freeze({ resultType: 'input_required' });

/** One run of such work, with its middleware and resolvers. Access and `confirm` are not checked again. */
export class BackgroundRun extends Call {
  readonly #work: BackgroundWork;
  readonly #dispatcher: Dispatcher;
  /** The handler's frame, while that runs. */
  #handling: Frame | undefined;
  #hasReturned = false;
  /** The questions that are with the client. */
  #sent: ReadonlyMap<string, PendingQuestion> | undefined;

  constructor(work: BackgroundWork, services: Services, dispatcher: Dispatcher) {
    super(work.request, detachedPeer(work.client), detachedExchange(work.caller, work.log), services);
    this.#work = work;
    this.#dispatcher = dispatcher;
    this.span = work.span;
    this.asking.restore(new Journal(work.journal), work.steps, work.replays);
  }

  override get isInBackground(): boolean {
    return true;
  }

  override get canAskNow(): boolean {
    return !this.#sent;
  }

  override get bytes(): number {
    return super.bytes + this.asking.pause.recordedLength;
  }

  override get resultTtlMs(): number {
    return this.#work.resultTtlMs;
  }

  /** Resolves when the handler has returned, which may be after the run has ended. Never rejects. */
  start(): Promise<void> {
    const { tool, view, spanName } = this.#work;
    const method: Method = {
      prepare: (frame) => void Object.assign(frame, { tool, view }),
      keepsJournal: () => true,
      serve: (frame) => serveEntry(tool, frame, (inner) => this.#runTool(inner)),
    };
    return this.#dispatcher.runInBackground(this, method, spanName);
  }

  /** Stops the clock of `pauseMs`, and gives the handler this journal's answers once `turn` has resolved. */
  async resume({ answers }: StoredJournal, caller: StoredCaller, turn: Promise<void>): Promise<void> {
    const { pause } = this.asking;
    pause.askAgain();
    await turn;
    this.caller = caller;
    for (const [key, { reply }] of answers) this.#sent?.get(key)?.answer(reply);
    this.#sent = undefined;
    pause.askAgain();
  }

  /**
   * Begins no more steps, and waits for those under way. Gives true if the run can now be cancelled for another
   * worker to go on with. Otherwise it is about to end, or has finished no step and would do all its work twice.
   */
  async stopBetweenSteps(): Promise<boolean> {
    await this.asking.replay.stopBetweenSteps();
    return !this.hasEnded && !this.#hasReturned && !this.isSuspended && this.asking.journal.steps.size > 0;
  }

  override ask(questions: ReadonlyMap<string, PendingQuestion>): void {
    const { journal } = this.asking;
    journal.rounds++;
    this.#sent = new Map(questions);
    this.#work.onPause({ questions: this.#sent, journal });
  }

  /** A step of the handler's own shows that it was written to be run again. One of the code around it does not. */
  override beforeStep(frame: Frame): void {
    const { asking } = this;
    if (frame === this.#handling && asking.switchToReplay()) this.#work.onReplay(asking.journal.steps);
  }

  override suspend(): JsonObject {
    return ASKED;
  }

  protected override deliver(ending: Ending): void {
    const { replay, journal } = this.asking;
    if (ending === undefined) return this.#work.onEnd({ type: this.abortReason ? 'cancelled' : 'stopped' });
    if (ending === ASKED)
      return this.#work.onEnd({ type: 'questions', questions: replay.questions, journal });
    const result = ending as JsonObject | McpError;
    this.#work.onEnd({
      type: 'result',
      result,
      outcome: this.outcome ?? outcomeOfEnding(this.frame!, ending),
    });
  }

  protected override sendProgress(
    progress: number,
    total: number | undefined,
    message: string | undefined,
  ): void {
    this.#work.onProgress(progress, total, message);
  }

  async #runTool(frame: Frame): Promise<MethodResult> {
    const { item, namespace } = this.#work.tool;
    // A stored task may have keys that were dropped, and not refused, when it was accepted.
    await item.prepare(frame, { ...namespace.argumentRules, ignoreArguments: 'all' });
    if (this.abortReason) throw this.abortReason;
    let value: unknown;
    // Middleware keeps `frame`, so a step that it begins while the handler runs is not taken for the handler's.
    this.#handling = frame.child();
    try {
      value = await item.callHandler(this.#handling);
    } finally {
      this.#handling = undefined;
    }
    this.#hasReturned = true;
    // Tasks that wait for the same thing end together, and the copies of all their results might not fit in the heap.
    await nextTurn();
    return toCallResult(value, item, frame);
  }
}
