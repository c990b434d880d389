import type { Frame, JsonObject } from '#core';
import { argumentsOf } from './access.js';
import type { Links } from './links.js';
import { donePage, problemReply, uploadPage, wantsPage, type Purpose } from './pages.js';
import { Problem, refusalOf } from './problems.js';
import type { Upload } from './transfers.js';
import { readFormFile } from './upload-form.js';

/** Answers a request for an upload link: with its page, or by passing the posted file to the route. */
export async function serveUpload(
  links: Links,
  id: string,
  request: Request,
  upload: Upload,
  frame: Frame,
): Promise<Response> {
  const { name, title = name, description } = frame.context.tool!;
  const purpose: Purpose = {
    appName: links.host.serverName,
    title,
    description,
    args: (frame.request.params.arguments ?? {}) as JsonObject,
    auth: frame.call.auth,
    field: upload.field,
    maxBytes: links.settings.maxUploadBytes,
  };
  if (request.method !== 'POST') return uploadPage(purpose);

  const file = await readFormFile(request, purpose.field, purpose.maxBytes);
  if (file instanceof Problem)
    return wantsPage(request) ? uploadPage(purpose, file) : problemReply(request, file);
  const args = await argumentsOf(frame);
  if (!(await links.spend(id))) throw new Problem((await links.find(id)) ? 'used' : 'expired');

  const answer = await upload.send(args, file, frame.context).catch((error: unknown) => {
    throw file.problem?.afterSpending() ?? error;
  });
  const refusal = answer.result.isError ? refusalOf('notTaken', answer) : undefined;
  if (!wantsPage(request)) {
    return Response.json(answer.result, {
      status: refusal?.status,
      headers: { 'cache-control': 'no-store' },
    });
  }
  if (refusal) throw refusal;
  return donePage(purpose, file.name);
}
