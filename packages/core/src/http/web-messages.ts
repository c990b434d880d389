// Turns a transaction into the platform's `Request`, and sends a `Response` through it.
import { stringify, type ParsedUrlQueryInput } from 'node:querystring';
import { HeadersView } from '../call/headers.js';
import type { HttpTransaction } from './transaction.js';

/** The headers that the host sets for itself. */
const HOP_BY_HOP = /^(?:connection|keep-alive|transfer-encoding)$/;

type Handle = (init: RequestInit) => Promise<Response>;

/** The body as it was sent, also where the app's own parser has read it. */
function wholeBodyOf({ method, headers, body }: HttpTransaction): string | Uint8Array | null {
  if (method !== 'POST' || body == null) return null;
  if (typeof body === 'string' || body instanceof Uint8Array) return body;
  if (!/urlencoded/i.test(String(headers['content-type']))) return JSON.stringify(body);
  return stringify(body as ParsedUrlQueryInput);
}

function headersOf(http: HttpTransaction): Headers {
  return new Headers([...new HeadersView(http.headers)]);
}

function setHeaders(http: HttpTransaction, { headers }: Response): void {
  for (const [name, value] of headers) if (!HOP_BY_HOP.test(name)) http.setHeader(name, value);
}

export async function serveWhole(http: HttpTransaction, handle: Handle): Promise<void> {
  const headers = headersOf(http);
  // These describe the bytes on the wire, which the app's parser may have inflated or rewritten.
  for (const name of ['content-length', 'content-encoding', 'transfer-encoding']) headers.delete(name);
  const response = await handle({ method: http.method, headers, body: wholeBodyOf(http) });
  const text = await response.text();
  setHeaders(http, response);
  http.respond(response.status, text || undefined, response.headers.get('content-type') ?? 'text/plain');
}

/** Cancelling the stream leaves the chunks open, since closing them would also close the connection. */
function streamOf(chunks: AsyncIterator<Uint8Array>): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

async function discard(chunks: AsyncIterator<Uint8Array>): Promise<void> {
  try {
    while (!(await chunks.next()).done);
  } catch {
    // The client has hung up.
  }
}

/** Resolves when the response has ended or been cut off. It rejects only before a response has begun. */
export async function serveStreams(
  http: HttpTransaction,
  hangUp: AbortController,
  handle: Handle,
): Promise<void> {
  const { signal } = hangUp;
  let hasEnded = false;
  http.onClose(() => hasEnded || hangUp.abort());
  const chunks = (http.body as AsyncIterable<Uint8Array> | undefined)?.[Symbol.asyncIterator]();
  const body = chunks && streamOf(chunks);
  const response = await handle({
    method: http.method,
    headers: headersOf(http),
    body,
    duplex: 'half',
    signal,
  });

  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
    start: (controller) => signal.addEventListener('abort', () => controller.error(signal.reason)),
  });
  try {
    signal.throwIfAborted();
    setHeaders(http, response);
    http.respondWithStream(response.status, readable);
    await response.body?.pipeTo(writable, { preventClose: true });
    // A host may close the connection when the response ends, and a client that is still sending would then see a
    // broken pipe. With a length, the client has the whole response before that end, which can therefore wait.
    const discarded = chunks && discard(chunks);
    if (response.headers.has('content-length')) await discarded;
    await writable.close();
    hasEnded = true;
  } catch {
    hangUp.abort();
    http.abort();
    await response.body?.cancel().catch(() => {});
  }
}
