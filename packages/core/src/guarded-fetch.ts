// The entry `#core/guarded-fetch`, so that a server which fetches nothing does not load it.
import dns from 'node:dns';
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { urlToHttpOptions } from 'node:url';

export interface GuardedRequest {
  /** Default: `GET`. */
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  /** For the whole exchange, from the DNS look-up to the last byte. */
  readonly timeoutMs: number;
  /** The longest body of a response. Without it, the body is not read. */
  readonly maxBytes?: number | undefined;
  /** Origins that the app trusts although they are not public HTTPS. */
  readonly privateOrigins?: readonly string[];
  /** Shares connections with other such requests. A server that closes one at that moment may get the request twice. */
  readonly keepAlive?: boolean;
}

export interface GuardedResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Its message says nothing of the app's own network, so whoever chose the URL may see it. */
export class FetchError extends Error {
  override name = 'FetchError';
}

/** From IANA's registries of special-purpose addresses, with multicast and all IPv6 outside 2000::/3. */
const SPECIAL_USE = {
  ipv4: blockList(
    'ipv4',
    '0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 ' +
      '192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24 198.18.0.0/15 ' +
      '198.51.100.0/24 203.0.113.0/24 224.0.0.0/3',
  ),
  ipv6: blockList(
    'ipv6',
    '::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20',
  ),
};

function blockList(family: 'ipv4' | 'ipv6', subnets: string): BlockList {
  const list = new BlockList();
  for (const subnet of subnets.split(' ')) {
    const [address, prefix] = subnet.split('/');
    list.addSubnet(address!, Number(prefix), family);
  }
  return list;
}

function isPublic(address: string): boolean {
  const family = isIP(address) === 4 ? 'ipv4' : 'ipv6';
  return !SPECIAL_USE[family].check(address, family);
}

/** An unknown name gets the same message as a private one, which would otherwise give away that it exists. */
function notPublic(cause: unknown): FetchError {
  return new FetchError('its host has no public address', { cause });
}

/** The socket connects to what this gives, so a name cannot resolve one way for the check and another after it. */
const lookUpPublic: LookupFunction = (hostname, options, callback) => {
  dns.lookup(hostname, { ...options, all: true }, (error, found) => {
    if (error || !found[0] || !found.every(({ address }) => isPublic(address)))
      return callback(notPublic(error ?? found), []);
    if (options.all) callback(null, found);
    else callback(null, found[0].address, found[0].family);
  });
};

/** Our own agents, since a global one may be a proxy, which would resolve the name itself. */
function createAgents(options: http.AgentOptions): Record<'http' | 'https' | 'public', http.Agent> {
  return {
    http: new http.Agent(options),
    https: new https.Agent(options),
    public: new https.Agent({ ...options, lookup: lookUpPublic }),
  };
}

const ONE_OFF = createAgents({});
/** A kept connection still leads to the address that was checked. It closes before most servers would close it. */
const KEPT_ALIVE = createAgents({ keepAlive: true, timeout: 4000 });

function agentFor(
  { origin, protocol, hostname }: URL,
  { privateOrigins, keepAlive }: GuardedRequest,
): http.Agent {
  const agents = keepAlive ? KEPT_ALIVE : ONE_OFF;
  if (privateOrigins?.includes(origin)) return protocol === 'https:' ? agents.https : agents.http;
  if (protocol !== 'https:') throw new FetchError('it is not an HTTPS URL');
  // A socket looks up only names.
  const address = hostname.replace(/^\[|\]$/g, '');
  if (isIP(address) && !isPublic(address)) throw notPublic(address);
  return agents.public;
}

/**
 * Requests a URL that a client chose. It connects only to a public address, over HTTPS, and follows no redirect.
 * It rejects only with a `FetchError`.
 */
export async function guardedFetch(url: URL, options: GuardedRequest): Promise<GuardedResponse> {
  const { method, headers, body, timeoutMs, maxBytes } = options;
  const agent = agentFor(url, options);
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const response = await send({ ...urlToHttpOptions(url), method, headers, agent, signal }, body);
    return { status: response.statusCode!, headers: response.headers, body: await read(response, maxBytes) };
  } catch (cause) {
    if (cause instanceof FetchError) throw cause;
    const problem = signal.aborted ? `it did not answer within ${timeoutMs} ms` : 'the connection failed';
    throw new FetchError(problem, { cause });
  }
}

function send(options: http.ClientRequestArgs, body: string | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let isAnswered = false;
    // Packages such as global-agent replace `https.request` with one that overrides the agent.
    const request = new http.ClientRequest(options, (response) => {
      isAnswered = true;
      resolve(response);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      // The server may have closed a kept connection just as it was used again.
      if (!isAnswered && request.reusedSocket && error.code === 'ECONNRESET') resolve(send(options, body));
      else reject(error);
    });
    // Node answers a 101 by closing the request, with neither a response nor an error.
    request.on('close', reject).end(body);
  });
}

async function read(response: IncomingMessage, maxBytes: number | undefined): Promise<Buffer> {
  if (maxBytes === undefined) {
    // A body that has already arrived is dropped, which frees the connection. No other is waited for.
    if (response.complete) response.resume();
    else response.destroy();
    return Buffer.alloc(0);
  }
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > maxBytes)
      throw new FetchError(`its reply is longer than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
