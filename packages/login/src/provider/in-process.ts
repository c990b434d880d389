import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import type Provider from 'oidc-provider';

export interface ProviderRequest {
  readonly method: 'GET' | 'POST';
  /** The path and query, below the mount. */
  readonly url: string;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body?: string;
}

export interface ProviderReply {
  readonly status: number;
  readonly body: unknown;
  header(name: string): string | undefined;
}

/** Makes a function that runs a request through the provider, which is a Koa app, with no connection. */
export function inProcess(provider: Provider): (request: ProviderRequest) => Promise<ProviderReply> {
  const replies = new WeakMap<object, ProviderReply>();
  provider.use(async (ctx, next) => {
    await next();
    ctx.respond = false;
    const header = (name: string): string | undefined => ctx.response.get(name) || undefined;
    replies.set(ctx.req, { status: ctx.status, body: ctx.body, header });
  });
  const callback = provider.callback();

  return async ({ method, url, headers, body = '' }) => {
    const request = Object.assign(new IncomingMessage(new Socket()), { method, url, complete: true });
    // It builds no URL that we pass on, so the host is only there to be well-formed.
    request.headers = {
      ...headers,
      host: 'provider.invalid',
      'content-length': `${Buffer.byteLength(body)}`,
    };
    request.push(body);
    request.push(null);
    await callback(request, new ServerResponse(request));
    const reply = replies.get(request);
    if (!reply) throw new Error('oidc-provider gave no reply.');
    return reply;
  };
}
