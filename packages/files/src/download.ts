import { Readable } from 'node:stream';
import { ReadableStream } from 'node:stream/web';
import { UsageError, type Frame } from '#core';
import { nameParameters } from './file-name.js';
import type { DownloadedFile } from './transfers.js';

/** A file's bytes may be a user's, so no browser may run them as a page of this origin, and no cache may keep them. */
const ALWAYS = {
  'content-disposition': 'attachment',
  'content-security-policy': "sandbox; default-src 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store, no-transform',
  // Otherwise nginx reads ahead into a temporary file, however slow the client is.
  'x-accel-buffering': 'no',
};

/** The response that gives a file. Without one, it is the answer to a HEAD request. */
export function attachment(file?: DownloadedFile): Response {
  if (!file) return new Response(null, { headers: ALWAYS });
  const ownName = /\bfilename\*?\s*=.*/i.exec(file.header('content-disposition') ?? '')?.[0];
  const headers = new Headers({
    ...ALWAYS,
    'content-type': 'application/octet-stream',
    'content-disposition': `attachment; ${ownName ?? nameParameters(file.name)}`,
  });
  for (const name of ['content-type', 'content-length', 'content-encoding']) {
    const value = file.header(name);
    if (value) headers.set(name, value);
  }
  return new Response(ReadableStream.from(file.content), { headers });
}

export async function readResource(uri: string, name: string, frame: Frame): Promise<DownloadedFile> {
  const blocks = await frame.services.readResource(uri, frame);
  const [block] = blocks;
  if (!block || blocks.length > 1)
    throw new UsageError(`A link gives one file, and ${uri} has ${blocks.length} blocks. Give it one.`);
  const { content, mimeType } = block;
  const isText = typeof content === 'string';
  const bytes = isText ? Buffer.from(content) : content;
  const headers: Record<string, string | undefined> = {
    'content-type': isText && /^text\/[^;]*$/.test(mimeType ?? '') ? `${mimeType}; charset=utf-8` : mimeType,
    'content-length': String(bytes.length),
  };
  return { name, header: (header) => headers[header], content: Readable.from([bytes]) };
}
