import { unescape } from 'node:querystring';
import {
  checkOptionNames,
  frameOf,
  ResourceNotFoundError,
  UsageError,
  type ContentBlock,
  type Context,
} from '#core';
import { downloadBlocks } from './blocks.js';
import { Links } from './links.js';

/** The last segment of a URI, decoded and without its query. */
function nameOf(uri: string): string {
  return unescape(/([^/:]+)\/*$/.exec(uri.replace(/[?#].*/s, ''))?.[1] ?? 'download');
}

/**
 * Gives a link to one of the server's resources, as content blocks for a tool to return. The resource is read when
 * the link is used. `name` is the file's name, by default the last segment of the URI. The server needs `files()`.
 */
export async function downloadLink(
  ctx: Context,
  uri: string,
  options: { name?: string } = {},
): Promise<ContentBlock[]> {
  checkOptionNames('downloadLink', options, ['name']);
  if (typeof uri !== 'string' || typeof (options.name ?? '') !== 'string')
    throw new UsageError('downloadLink takes a URI and a name as strings: downloadLink(ctx, uri, { name }).');
  const links = Links.of(ctx);
  const frame = frameOf(ctx);
  const match = await links.host.catalog.viewOf(frame).renewed().resource(uri, ctx.auth);
  if (!match) throw new ResourceNotFoundError(uri);
  match.entry.checkAccess(frame.call.caller);

  const name = options.name || nameOf(uri);
  const { mimeType } = JSON.parse(match.entry.listing()) as { mimeType?: string };
  const url = await links.create(ctx, { kind: 'resource', uri, name });
  return downloadBlocks(url, name, links.settings, mimeType);
}
