import { hashSecret, type Client } from '../clients.js';

/**
 * OAuth wants the id and the secret in a Basic header percent-encoded, and the official clients send them as they
 * are. A secret with a `+`, as base64 often has, would then be misread. Ids and secrets that we make need no encoding.
 */
export function withEncodedCredentials(header: string, registered: Iterable<Client>): string {
  const credentials = Buffer.from(header.replace(/^Basic +/i, ''), 'base64').toString('latin1');
  for (const { id, secretHash } of registered) {
    const secret = credentials.slice(id.length + 1);
    if (credentials.startsWith(`${id}:`) && hashSecret(secret) === secretHash)
      return `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`)}`;
  }
  return header;
}
