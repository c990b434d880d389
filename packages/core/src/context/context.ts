import { formQuestion, urlQuestion, type Question } from '../input/questions.js';
import type { StepWork } from '../input/replay.js';
import type { Auth } from '../protocol/auth.js';
import { UsageError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import {
  PROMPTS_CHANGED,
  RESOURCES_CHANGED,
  resourceUpdated,
  TOOLS_CHANGED,
  type Notice,
} from '../protocol/notice.js';
import type { RequestId } from '../protocol/types.js';
import type { Call } from './call.js';
import type { Origin } from './dependencies.js';
import { HeadersView, type RequestHeaders } from './headers.js';
import { createSession } from './session.js';
import type { Context, RequestContext, Resolver, ResourceBlock, Session } from './types.js';

/** Where in its round a Context is used. */
export interface Place extends Origin {
  readonly readDepth: number;
}

export const HANDLER: Place = { readDepth: 0 };

/** What a Context needs from its server. The notifying functions never reject. */
export interface Services {
  readonly lifespanContext: unknown;
  readResource(uri: string, ctx: Context): Promise<ResourceBlock[]>;
  announce(notice: Notice): Promise<void>;
  completeElicitation(elicitationId: string): Promise<void>;
}

/** What a Context needs from its round. */
export interface RoundServices {
  readonly call: Call;
  readonly services: Services;
  readonly deps: unknown;
  ask<T>(makeQuestion: () => Question<T>, place: Place): Promise<T>;
  step(key: string, work: StepWork<unknown>, place: Place): Promise<unknown>;
  resolve(resolver: Resolver, place: Place): Promise<unknown>;
}

/** Every member is a getter: a handler pays only for what it uses, and can destructure functions. */
export class HandlerContext implements Context {
  readonly #round: RoundServices;
  readonly #place: Place;
  #headers: RequestHeaders | undefined;
  #session: Session | undefined;
  #requestContext: RequestContext | undefined;

  constructor(round: RoundServices, place: Place = HANDLER) {
    this.#round = round;
    this.#place = place;
  }

  /** Gives resolvers the variables of a template that `readResource` has matched, as a client's read would. */
  static forTemplate(ctx: Context, uri: string, variables: object): Context {
    const reader = ctx as HandlerContext;
    return new HandlerContext(reader.#round, { ...reader.#place, template: { uri, variables } });
  }

  /** The call behind a Context, for the packages that need its log, its span or its origin. */
  static callOf(ctx: Context): Call {
    return (ctx as HandlerContext).#round.call;
  }

  get requestId(): RequestId {
    return this.#round.call.request.id;
  }

  get headers(): RequestHeaders | null {
    const { headers } = this.#round.call.exchange;
    return headers && (this.#headers ??= new HeadersView(headers));
  }

  get auth(): Auth | null {
    return this.#round.call.auth;
  }

  get signal(): AbortSignal {
    return this.#round.call.signal;
  }

  get deps(): unknown {
    return this.#round.deps;
  }

  get session(): Session {
    return (this.#session ??= createSession(this.#round.call, (question) =>
      this.#round.ask(question, this.#place),
    ));
  }

  get requestContext(): RequestContext {
    const { services, call } = this.#round;
    const { request, peer, exchange } = call;
    return (this.#requestContext ??= {
      lifespanContext: services.lifespanContext,
      method: request.method,
      params: request.params,
      meta: request.meta,
      protocolVersion: peer.protocolVersion,
      request: exchange.request,
    });
  }

  get readResource(): Context['readResource'] {
    return async (uri) => {
      const { asker, readDepth } = this.#place;
      if (readDepth >= LIMITS.nestedReads) {
        throw new UsageError(`Resources read each other ${LIMITS.nestedReads} levels deep. Break the loop.`);
      }
      const inner = new HandlerContext(this.#round, { asker, readDepth: readDepth + 1 });
      const blocks = await this.#round.services.readResource(String(uri), inner);
      return blocks as [ResourceBlock, ...ResourceBlock[]];
    };
  }

  get reportProgress(): Context['reportProgress'] {
    return async (progress, total, message) => this.#round.call.reportProgress(progress, total, message);
  }

  get elicit(): Context['elicit'] {
    return (message, schema, options) =>
      this.#round.ask(() => formQuestion(message, schema, options), this.#place) as never;
  }

  get elicitUrl(): Context['elicitUrl'] {
    return (message, url, options) => this.#round.ask(() => urlQuestion(message, url, options), this.#place);
  }

  get step(): Context['step'] {
    return (key, work) => this.#round.step(key, work, this.#place) as never;
  }

  get resolve(): Context['resolve'] {
    return (resolver) => this.#round.resolve(resolver, this.#place) as never;
  }

  get notifyToolsChanged(): Context['notifyToolsChanged'] {
    return () => this.#round.services.announce(TOOLS_CHANGED);
  }

  get notifyPromptsChanged(): Context['notifyPromptsChanged'] {
    return () => this.#round.services.announce(PROMPTS_CHANGED);
  }

  get notifyResourcesChanged(): Context['notifyResourcesChanged'] {
    return () => this.#round.services.announce(RESOURCES_CHANGED);
  }

  get notifyResourceUpdated(): Context['notifyResourceUpdated'] {
    return (uri) => this.#round.services.announce(resourceUpdated(uri));
  }

  get notifyElicitComplete(): Context['notifyElicitComplete'] {
    return (elicitationId) => this.#round.services.completeElicitation(elicitationId);
  }
}

export const { callOf } = HandlerContext;
