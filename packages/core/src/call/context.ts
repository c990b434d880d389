import { formQuestion, urlQuestion } from './asking/questions.js';
import { readAudience } from '../protocol/audience.js';
import type { Auth } from '../protocol/auth.js';
import { PROMPTS_CHANGED, RESOURCES_CHANGED, resourceUpdated, TOOLS_CHANGED } from '../protocol/notice.js';
import type { RequestId } from '../protocol/types.js';
import { resolve } from './dependencies.js';
import type { Frame } from './frame.js';
import { HeadersView, type RequestHeaders } from './headers.js';
import { createSession } from './session.js';
import type { CalledTool, Context, RequestContext, Session } from './types.js';
import { logIfUnawaited } from './unawaited.js';

/** Every member is a getter: a handler pays only for what it uses, and can destructure functions. */
export class HandlerContext implements Context {
  readonly #frame: Frame;
  #headers: RequestHeaders | undefined;
  #session: Session | undefined;
  #requestContext: RequestContext | undefined;

  constructor(frame: Frame) {
    this.#frame = frame;
  }

  /** The frame behind a Context, for the packages that need its call or its tool. */
  static frameOf(ctx: Context): Frame {
    return (ctx as HandlerContext).#frame;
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
    return this.#frame.tool?.describeTo(this.#frame.owner) ?? null;
  }

  get session(): Session {
    return (this.#session ??= createSession(this.#frame));
  }

  get requestContext(): RequestContext {
    const { request, call } = this.#frame;
    return (this.#requestContext ??= {
      lifespanContext: this.#frame.owner.lifespanContext,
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
      this.#watched('ctx.readResource', this.#frame.services.readResource(String(uri), this.#frame)) as never;
  }

  get listTools(): Context['listTools'] {
    this.#frame.call.markPrivate();
    return () => this.#watched('ctx.listTools', this.#frame.services.listTools(this.#frame));
  }

  get callTool(): Context['callTool'] {
    this.#frame.call.markPrivate();
    return (name, args) =>
      this.#watched('ctx.callTool', this.#frame.services.callTool(name, args, this.#frame));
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
    const { call } = this.#frame;
    return (message, schema, options) =>
      call.asking.ask('ctx.elicit', this.#frame, () =>
        formQuestion(message, schema, call.exchange, options),
      ) as never;
  }

  get elicitUrl(): Context['elicitUrl'] {
    return (message, url, options) =>
      this.#frame.call.asking.ask('ctx.elicitUrl', this.#frame, () => urlQuestion(message, url, options));
  }

  get step(): Context['step'] {
    return (key, work) =>
      this.#watched('ctx.step', this.#frame.call.asking.step(key, work, this.#frame)) as never;
  }

  get resolve(): Context['resolve'] {
    return (resolver) => this.#watched('ctx.resolve', resolve(resolver, this.#frame)) as never;
  }

  get notifyToolsChanged(): Context['notifyToolsChanged'] {
    return (audience) => this.#frame.owner.announce(TOOLS_CHANGED, readAudience(audience));
  }

  get notifyPromptsChanged(): Context['notifyPromptsChanged'] {
    return (audience) => this.#frame.owner.announce(PROMPTS_CHANGED, readAudience(audience));
  }

  get notifyResourcesChanged(): Context['notifyResourcesChanged'] {
    return (audience) => this.#frame.owner.announce(RESOURCES_CHANGED, readAudience(audience));
  }

  get notifyResourceUpdated(): Context['notifyResourceUpdated'] {
    return (uri, audience) => {
      // One URI names a different thing to each tenant.
      const ownTenant = { tenant: this.#frame.call.auth?.tenant ?? null };
      return this.#frame.owner.announce(resourceUpdated(uri), readAudience(audience, ownTenant));
    };
  }

  get notifyElicitComplete(): Context['notifyElicitComplete'] {
    return (elicitationId) => this.#frame.services.completeElicitation(elicitationId);
  }

  #watched<T>(member: string, work: Promise<T>): Promise<T> {
    return logIfUnawaited(member, this.#frame.call, work);
  }
}

export const { frameOf } = HandlerContext;
