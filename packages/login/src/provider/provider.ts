import { AsyncScope, isSameUrl } from '#core';
import type { errors } from 'oidc-provider';
import type { Grant } from '../grants.js';
import type { Settings } from '../options.js';
import { issuerOf, PATHS } from '../paths.js';
import type { State } from '../state.js';
import { withEncodedCredentials } from './basic-auth.js';
import { metadataOf } from './client-metadata.js';
import { configurationOf } from './configuration.js';
import { inProcess, type ProviderReply, type ProviderRequest } from './in-process.js';
import { sealWhatItIssues } from './issuing.js';
import { loadLibrary, type Library } from './library.js';
import { PROVIDER_SCOPE, type Turn, type ValidRequest } from './turn.js';

/** Others belong to OpenID Connect, or ask for a reply by script. The provider would refuse most. */
const AUTHORIZATION_PARAMETERS = new Set([
  'client_id',
  'redirect_uri',
  'response_type',
  'state',
  'code_challenge',
  'code_challenge_method',
  'resource',
]);

/** An authorization request that is over: the browser goes back to the client, or is shown why it cannot. */
export type Ending = { readonly location: string } | { readonly error: string; readonly description: string };

/** The requests that any provider of this process is working on, since all share the library's storage. */
let running = 0;

/** oidc-provider, which runs the flows. One instance serves every tenant's URL. */
export class OAuthProvider {
  readonly #turns = new AsyncScope<Turn>();
  readonly #library: Library;
  readonly #registered: Settings['clients'];
  readonly #send: (request: ProviderRequest) => Promise<ProviderReply>;

  static async create(settings: Settings, state: State): Promise<OAuthProvider> {
    return new OAuthProvider(await loadLibrary(), settings, state);
  }

  private constructor(library: Library, settings: Settings, state: State) {
    const turn = (): Turn => this.#turns.current!;
    const parts = { library, settings, state, turn };
    const provider = new library.default('https://provider.invalid', configurationOf(parts));
    Object.defineProperty(provider, 'issuer', { get: () => issuerOf(turn().resource) });
    sealWhatItIssues(provider, parts);
    provider.on('server_error', (_ctx, error) => void (turn().failure = error));
    this.#library = library;
    this.#registered = settings.clients;
    this.#send = inProcess(provider);

    for (const client of settings.clients.values()) {
      try {
        Reflect.construct(provider.Client, [metadataOf(client)]);
      } catch (cause) {
        const problem = (cause as errors.OIDCProviderError).error_description;
        throw new TypeError(`appLogin: the client "${client.id}" is not valid: ${problem}.`, { cause });
      }
    }
  }

  /** Checks an authorization request, and stores nothing. */
  async check(resource: string, query: URLSearchParams): Promise<ValidRequest | Ending> {
    const turn: Turn = { resource, isCheck: true };
    const ending = await this.#authorize(turn, query);
    return turn.valid ?? ending;
  }

  /** Ends a valid authorization request with a code for the grant, or without one as denied. */
  finish(resource: string, query: URLSearchParams, valid: ValidRequest, grant?: Grant): Promise<Ending> {
    return this.#authorize({ resource, valid, grant, decision: grant ? 'allow' : 'deny' }, query);
  }

  /** Answers a client's own request: for a token, to register, or to revoke. */
  async post(resource: string, path: string, request: Request): Promise<Response> {
    const authorization = request.headers.get('authorization') ?? undefined;
    const headers = {
      'content-type': request.headers.get('content-type') ?? undefined,
      authorization: authorization && withEncodedCredentials(authorization, this.#registered.values()),
    };
    let body = await request.text();
    let askedScope: string | null = null;
    if (path === PATHS.token) {
      const form = withOwnSpelling(new URLSearchParams(body), resource);
      askedScope = form.get('scope');
      form.delete('scope');
      body = form.toString();
    }

    const turn: Turn = { resource, askedScope };
    const reply = await this.#run(turn, { method: 'POST', url: path, headers, body });
    const hasToken = path === PATHS.token && reply.status === 200;
    const json = hasToken ? { ...(reply.body as object), scope: turn.scopes!.join(' ') } : reply.body;
    const challenge = reply.header('www-authenticate');
    const init = { status: reply.status, headers: challenge ? { 'www-authenticate': challenge } : undefined };
    return json ? Response.json(json, init) : new Response(null, init);
  }

  async #authorize(turn: Turn, query: URLSearchParams): Promise<Ending> {
    const known = [...query].filter(([name]) => AUTHORIZATION_PARAMETERS.has(name));
    const parameters = withOwnSpelling(new URLSearchParams(known), turn.resource);
    parameters.set('scope', PROVIDER_SCOPE);
    if (query.get('prompt') === 'none') parameters.set('prompt', 'none');

    const headers = { cookie: turn.grant && '_session=allowed' };
    const reply = await this.#run(turn, {
      method: 'GET',
      url: `${PATHS.authorize}?${parameters.toString()}`,
      headers,
    });
    const location = reply.header('location');
    if (location) return { location };
    const { error, error_description: description = error } = reply.body as Record<string, string>;
    return { error: error!, description: description! };
  }

  /** Throws what went wrong on our side, which the provider would only call a `server_error`. */
  async #run(turn: Turn, request: ProviderRequest): Promise<ProviderReply> {
    running++;
    try {
      const reply = await this.#turns.run(turn, () => this.#send(request));
      if ('failure' in turn) throw turn.failure;
      return reply;
    } finally {
      // While enabled, the storage slows every promise of the process.
      if (--running === 0) this.#library.storage.disable();
    }
  }
}

/** The provider compares resources letter by letter. */
function withOwnSpelling(parameters: URLSearchParams, resource: string): URLSearchParams {
  const named = parameters.getAll('resource');
  if (named.every((each) => isSameUrl(each, resource))) parameters.set('resource', resource);
  return parameters;
}
