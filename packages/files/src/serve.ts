import { addAbortSignal, finished } from 'node:stream';
import {
  budget,
  holderKey,
  ResourceNotFoundError,
  ToolError,
  type Charge,
  type Frame,
  type JsonObject,
} from '#core';
import { admit, toolOf } from './access.js';
import { attachment, readResource } from './download.js';
import type { Link, Links } from './links.js';
import { donePage, problemReply, uploadPage, wantsPage, type Purpose } from './pages.js';
import { Problem } from './problems.js';
import {
  transferOf,
  type Download,
  type DownloadedFile,
  type RouteAnswer,
  type Upload,
} from './transfers.js';
import { UploadForm } from './upload-form.js';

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
    return await new LinkRequest(links, id, request, await admit(links.host, link)).answer(link);
  } catch (err) {
    if (err instanceof Problem) return problemReply(request, err);
    links.host.log.error({ err }, 'Could not check a link to a file.');
    return problemReply(request, new Problem('unavailable'));
  }
}

/** A route's refusal for a person to read: the message in its JSON, or else all of it. */
function reasonOf({ result }: RouteAnswer): string {
  const text = result.content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
  try {
    const { message, detail, error } = JSON.parse(text.slice(text.indexOf('{'))) as JsonObject;
    return [message, detail, error].find((each) => typeof each === 'string') ?? text;
  } catch {
    return text;
  }
}

/** A redirect cannot be passed on, since its target is the route's and not the link's. */
function statusOf({ status }: RouteAnswer): number {
  return status >= 400 ? status : 502;
}

/** One request for a link whose caller has been admitted. */
class LinkRequest {
  readonly #links: Links;
  readonly #id: string;
  readonly #request: Request;
  readonly #frame: Frame;
  /** Set once a file is on its way to the client, and the call has to outlive `answer`. */
  #isStreaming = false;

  constructor(links: Links, id: string, request: Request, frame: Frame) {
    this.#links = links;
    this.#id = id;
    this.#request = request;
    this.#frame = frame;
  }

  /** Rejects with a `Problem`, or with another error before any of the app's code has run. */
  async answer({ target }: Link): Promise<Response> {
    const { call } = this.#frame;
    const { signal } = this.#request;
    const charge = this.#reserve();
    signal.addEventListener('abort', () => call.cancel('The client has hung up.'));
    try {
      signal.throwIfAborted();
      if (target.kind !== 'upload' && this.#request.method === 'HEAD') return attachment();
      if (target.kind === 'resource') {
        const file = await readResource(target.uri, target.name, this.#frame);
        charge.resize(TRANSFER_BYTES + Number(file.header('content-length')));
        return this.#send(file);
      }
      const transfer = transferOf(toolOf(this.#frame).item);
      if (transfer?.kind !== target.kind) throw new Problem('denied');
      return await (transfer.kind === 'download' ? this.#download(transfer) : this.#upload(transfer));
    } catch (error) {
      throw this.#problemOf(error);
    } finally {
      if (!this.#isStreaming) this.#end();
    }
  }

  #reserve(): Charge {
    const { call } = this.#frame;
    try {
      const charge = budget.reserve(holderKey(call.auth), TRANSFER_BYTES);
      call.onEnd(() => charge.release());
      return charge;
    } catch (error) {
      this.#end();
      throw error;
    }
  }

  async #download(download: Download): Promise<Response> {
    const opened = await download.open(await this.#arguments(), this.#frame.context);
    if ('content' in opened) return this.#send(opened);
    throw new Problem('notGiven', reasonOf(opened), statusOf(opened));
  }

  #send(file: DownloadedFile): Response {
    const response = attachment(file);
    this.#isStreaming = true;
    finished(addAbortSignal(this.#request.signal, file.content), (error) => {
      if (error) this.#log(error);
      this.#end();
    });
    return response;
  }

  async #upload(upload: Upload): Promise<Response> {
    const request = this.#request;
    const { maxUploadBytes } = this.#links.settings;
    const purpose = this.#purpose(upload);
    if (request.method !== 'POST') return uploadPage(purpose);

    const form = new UploadForm(request, upload.field, maxUploadBytes);
    const file = await form.file();
    if (file instanceof Problem)
      return wantsPage(request) ? uploadPage(purpose, file) : problemReply(request, file);
    const args = await this.#arguments();
    if (!(await this.#links.spend(this.#id)))
      throw new Problem((await this.#links.find(this.#id)) ? 'used' : 'expired');

    const answer = await upload.send(args, file, this.#frame.context).catch((error: unknown) => {
      throw form.problem?.afterSpending() ?? error;
    });
    const { isError } = answer.result;
    if (!wantsPage(request)) {
      const headers = { 'cache-control': 'no-store' };
      return Response.json(answer.result, { status: isError ? statusOf(answer) : 200, headers });
    }
    if (isError) throw new Problem('notTaken', reasonOf(answer), statusOf(answer));
    return donePage(purpose, file.name);
  }

  #purpose({ field }: Upload): Purpose {
    const { host, settings } = this.#links;
    const { call, request, context } = this.#frame;
    const { name, title = name, description } = context.tool!;
    return {
      appName: host.serverName,
      title,
      description,
      args: (request.params.arguments ?? {}) as JsonObject,
      auth: call.auth,
      field,
      maxBytes: settings.maxUploadBytes,
    };
  }

  /** Also resolves the tool's `deps`, which its `headers` and `result` may read. */
  async #arguments(): Promise<JsonObject> {
    const { item, namespace } = toolOf(this.#frame);
    await item.prepare(this.#frame, namespace.argumentRules);
    return this.#frame.args as JsonObject;
  }

  #problemOf(error: unknown): Problem {
    if (error instanceof Problem) return error;
    if (error instanceof ResourceNotFoundError) return new Problem('notGiven', undefined, 404);
    if (error instanceof ToolError) return new Problem('refused', error.message);
    this.#log(error);
    return new Problem('failed');
  }

  #log(err: unknown): void {
    if (this.#request.signal.aborted) return;
    const { name, uri } = this.#frame.request.params;
    this.#links.host.log.error({ err, target: name ?? uri }, 'The transfer of a file failed.');
  }

  #end(): void {
    this.#frame.call.cancel('The transfer has ended.');
  }
}
