// What the model is told of a link. Many clients show it only text, so each link is also written out.
import type { ContentBlock } from '#core';
import type { Settings } from './links.js';
import { formatBytes, formatDuration } from './units.js';

function linkBlocks(uri: string, name: string, mimeType: string | undefined, text: string): ContentBlock[] {
  return [
    { type: 'resource_link', uri, name, ...(mimeType && { mimeType }) },
    { type: 'text', text },
  ];
}

export function downloadBlocks(
  url: string,
  name: string,
  { ttlMs }: Settings,
  mimeType?: string,
): ContentBlock[] {
  const text =
    `Download ${name} from ${url}\n` +
    `Give the user this link, or fetch it yourself. It works for ${formatDuration(ttlMs)}, for anyone who has it.`;
  return linkBlocks(url, name, mimeType, text);
}

export function uploadBlocks(
  url: string,
  field: string,
  { ttlMs, maxUploadBytes }: Settings,
): ContentBlock[] {
  const text =
    `Nothing has been uploaded yet. Ask the user to choose the file at ${url}\n` +
    `If you have the file and a shell, send it yourself: curl -F ${shellWord(`${field}=@path`)} ${url}\n` +
    `The link takes one file of at most ${formatBytes(maxUploadBytes)}, and works for ${formatDuration(ttlMs)}.`;
  return linkBlocks(url, 'Upload a file', 'text/html', text);
}

/** A field such as `files[]` would be a pattern to a shell. */
function shellWord(text: string): string {
  return /^[\w.=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
