import { addAbortSignal, finished } from 'node:stream';
import { budget, holderKey, ResourceNotFoundError, ToolError, withoutToken } from '#core';
import { admit, argumentsOf, toolOf } from './access.js';
import { attachment, readResource } from './download.js';
import type { Link, Links } from './links.js';
import { problemReply } from './pages.js';
import { Problem, refusalOf } from './problems.js';
import { transferOf, type DownloadedFile } from './transfers.js';
import { serveUpload } from './upload.js';

/** About what the buffers between a route and its client hold. */
const TRANSFER_BYTES = 512 * 1024;

const USES = {
  download: { methods: ['GET', 'HEAD'], advice: 'GET it to download the file.' },
  upload: {
    methods: ['GET', 'HEAD', 'POST'],
    advice: 'POST the file as multipart/form-data, as curl -F does.',
  },
};

/** Answers a request for a link. Never rejects. */
export async function serveLink(links: Links, id: string, request: Request): Promise<Response> {
  const response = await answer(links, id, request);
  if (response.headers.has('content-disposition')) return response;
  // With a length, a refusal reaches a client that is still sending its file.
  const bytes = await response.arrayBuffer();
  response.headers.set('content-length', String(bytes.byteLength));
  return new Response(bytes, response);
}

async function answer(links: Links, id: string, request: Request): Promise<Response> {
  try {
    const link = await links.find(id);
    if (!link || link === 'used') throw new Problem(link ?? 'expired');
    const { methods, advice } = link.target.kind === 'upload' ? USES.upload : USES.download;
    if (!methods.includes(request.method)) {
      const headers = { allow: methods.join(', ') };
      return new Response(`This link does not take ${request.method}. ${advice}\n`, { status: 405, headers });
    }
    return await transfer(links, id, request, link);
  } catch (err) {
    if (err instanceof Problem) return problemReply(request, err);
    links.host.log.error({ err }, 'Could not check a link to a file.');
    return problemReply(request, new Problem('unavailable'));
  }
}

/** Runs the link's call until its file has been sent. Rejects with a `Problem`, or with another error before the app's code has run. */
async function transfer(links: Links, id: string, request: Request, link: Link): Promise<Response> {
  const { target, caller } = link;
  const charge = budget.reserve(holderKey(caller.auth), TRANSFER_BYTES);
  const frame = await admit(links.host, link).catch((error: unknown) => {
    charge.release();
    throw error;
  });
  const { call } = frame;
  const { signal } = request;
  const end = (): void => call.cancel('The transfer has ended.');
  call.onEnd(() => charge.release());
  signal.addEventListener('abort', () => call.cancel('The client has hung up.'));

  function logFailure(error: unknown): void {
    const err = withoutToken(error, caller.headers);
    const { name, uri } = frame.request.params;
    if (!signal.aborted) links.host.log.error({ err, target: name ?? uri }, 'The transfer of a file failed.');
  }

  async function open(): Promise<Response | DownloadedFile> {
    signal.throwIfAborted();
    if (target.kind !== 'upload' && request.method === 'HEAD') return attachment();
    if (target.kind === 'resource') {
      const file = await readResource(target.uri, target.name, frame);
      charge.resize(TRANSFER_BYTES + Number(file.header('content-length')));
      return file;
    }
    const route = transferOf(toolOf(frame).item);
    if (route?.kind !== target.kind) throw new Problem('denied');
    if (route.kind === 'upload') return serveUpload(links, id, request, route, frame);
    const opened = await route.open(await argumentsOf(frame), frame.context);
    if ('content' in opened) return opened;
    throw refusalOf('notGiven', opened);
  }

  try {
    const opened = await open();
    if (!('content' in opened)) {
      end();
      return opened;
    }
    const response = attachment(opened);
    finished(addAbortSignal(signal, opened.content), (error) => {
      if (error) logFailure(error);
      end();
    });
    return response;
  } catch (error) {
    end();
    if (error instanceof Problem) throw error;
    if (error instanceof ResourceNotFoundError) throw new Problem('notGiven', undefined, 404);
    if (error instanceof ToolError) throw new Problem('refused', error.message);
    logFailure(error);
    throw new Problem('failed');
  }
}
