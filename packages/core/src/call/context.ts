import { formQuestion, urlQuestion, type Question } from './asking/questions.js';
import type { Position, StepWork } from './asking/replay.js';
import { readAudience, type CallerGroup } from '../protocol/audience.js';
import type { Auth } from '../protocol/auth.js';
import type { RpcRequest } from '../protocol/envelope.js';
import {
  PROMPTS_CHANGED,
  RESOURCES_CHANGED,
  resourceUpdated,
  TOOLS_CHANGED,
  type Notice,
} from '../protocol/notice.js';
import type { CallToolResult, ListedTool, RequestId } from '../protocol/types.js';
import type { Call } from './call.js';
import type { Origin } from './dependencies.js';
import { HeadersView, type RequestHeaders } from './headers.js';
import { createSession } from './session.js';
import type { CalledTool, Context, RequestContext, Resolver, ResourceBlock, Session } from './types.js';
import { logIfUnawaited } from './unawaited.js';

/** The server that an item belongs to: the mounted one, or one that it includes. */
export interface Owner {
  /** What the mounted server puts before the names of its tools and prompts. */
  readonly prefix: string;
  readonly lifespanContext: unknown;
  /** Never rejects. */
  announce(notice: Notice, group?: CallerGroup): Promise<void>;
}

/** Where in its round a Context is used. */
export interface Place extends Origin, Position {
  readonly owner: Owner;
  readonly readDepth: number;
}

/** What a Context needs from its round. */
export interface FrameServices {
  readonly call: Call;
  readonly request: RpcRequest;
  readonly signal: AbortSignal;
  readonly deps: unknown;
  readonly tool: { describeTo(owner: Owner): CalledTool } | undefined;
  ask<T>(makeQuestion: () => Question<T>, place: Place): Promise<T>;
  step(key: string, work: StepWork<unknown>, place: Place): Promise<unknown>;
  resolve(resolver: Resolver, place: Place): Promise<unknown>;
  readResource(uri: string, place: Place): Promise<ResourceBlock[]>;
  listTools(): Promise<ListedTool[]>;
  callTool(name: string, args: unknown, place: Place): Promise<CallToolResult>;
  completeElicitation(elicitationId: string): Promise<void>;
}

/** Every member is a getter: a handler pays only for what it uses, and can destructure functions. */
export class HandlerContext implements Context {
  readonly #frame: FrameServices;
  readonly #place: Place;
  #headers: RequestHeaders | undefined;
  #session: Session | undefined;
  #requestContext: RequestContext | undefined;

  constructor(frame: FrameServices, place: Place) {
    this.#frame = frame;
    this.#place = place;
  }

  /** The call behind a Context, for the packages that need its log, its span or its origin. */
  static callOf(ctx: Context): Call {
    return (ctx as HandlerContext).#frame.call;
  }

  get requestId(): RequestId {
    return this.#frame.call.request.id;
  }

  get headers(): RequestHeaders | null {
    const { headers } = this.#frame.call.markPrivate().exchange;
    return headers && (this.#headers ??= new HeadersView(headers));
  }

  get auth(): Auth | null {
    return this.#frame.call.markPrivate().auth;
  }

  get signal(): AbortSignal {
    return this.#frame.signal;
  }

  get deps(): unknown {
    return this.#frame.deps;
  }

  get tool(): CalledTool | null {
    return this.#frame.tool?.describeTo(this.#place.owner) ?? null;
  }

  get session(): Session {
    return (this.#session ??= createSession(this.#frame.call, (member, question) =>
      this.#ask(member, question),
    ));
  }

  get requestContext(): RequestContext {
    const { request, call } = this.#frame;
    return (this.#requestContext ??= {
      lifespanContext: this.#place.owner.lifespanContext,
      method: request.method,
      params: request.params,
      get meta() {
        call.markPrivate();
        return request.meta;
      },
      protocolVersion: call.peer.protocolVersion,
      get request() {
        return call.markPrivate().exchange.request;
      },
    });
  }

  get readResource(): Context['readResource'] {
    return (uri) =>
      this.#watched('ctx.readResource', this.#frame.readResource(String(uri), this.#place)) as never;
  }

  get listTools(): Context['listTools'] {
    this.#frame.call.markPrivate();
    return () => this.#watched('ctx.listTools', this.#frame.listTools());
  }

  get callTool(): Context['callTool'] {
    this.#frame.call.markPrivate();
    return (name, args) => this.#watched('ctx.callTool', this.#frame.callTool(name, args, this.#place));
  }

  get reportProgress(): Context['reportProgress'] {
    return (progress, total, message) => {
      try {
        return Promise.resolve(this.#frame.call.reportProgress(progress, total, message));
      } catch (error) {
        return this.#watched('ctx.reportProgress', Promise.reject(error));
      }
    };
  }

  get elicit(): Context['elicit'] {
    return (message, schema, options) =>
      this.#ask('ctx.elicit', () => formQuestion(message, schema, options)) as never;
  }

  get elicitUrl(): Context['elicitUrl'] {
    return (message, url, options) => this.#ask('ctx.elicitUrl', () => urlQuestion(message, url, options));
  }

  get step(): Context['step'] {
    return (key, work) => this.#watched('ctx.step', this.#frame.step(key, work, this.#place)) as never;
  }

  get resolve(): Context['resolve'] {
    return (resolver) => this.#watched('ctx.resolve', this.#frame.resolve(resolver, this.#place)) as never;
  }

  get notifyToolsChanged(): Context['notifyToolsChanged'] {
    return (audience) => this.#place.owner.announce(TOOLS_CHANGED, readAudience(audience));
  }

  get notifyPromptsChanged(): Context['notifyPromptsChanged'] {
    return (audience) => this.#place.owner.announce(PROMPTS_CHANGED, readAudience(audience));
  }

  get notifyResourcesChanged(): Context['notifyResourcesChanged'] {
    return (audience) => this.#place.owner.announce(RESOURCES_CHANGED, readAudience(audience));
  }

  get notifyResourceUpdated(): Context['notifyResourceUpdated'] {
    return (uri, audience) => {
      // One URI names a different thing to each tenant.
      const ownTenant = { tenant: this.#frame.call.auth?.tenant ?? null };
      return this.#place.owner.announce(resourceUpdated(uri), readAudience(audience, ownTenant));
    };
  }

  get notifyElicitComplete(): Context['notifyElicitComplete'] {
    return (elicitationId) => this.#frame.completeElicitation(elicitationId);
  }

  #ask<T>(member: string, makeQuestion: () => Question<T>): Promise<T> {
    return logIfUnawaited(member, this.#frame.call, this.#frame.ask(makeQuestion, this.#place), true);
  }

  #watched<T>(member: string, work: Promise<T>): Promise<T> {
    return logIfUnawaited(member, this.#frame.call, work);
  }
}

export const { callOf } = HandlerContext;
