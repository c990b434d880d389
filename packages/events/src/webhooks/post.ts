import { Webhook } from 'standardwebhooks';
import type { JsonObject } from '#core';
import { guardedFetch, type FetchError } from '#core/guarded-fetch';
import type { Terms } from './subscriptions.js';

const TIMEOUT_MS = 10_000;
const TLS_CODE = /CERT|TLS|SSL|EPROTO|UNABLE_TO_/;

export type Target = Pick<Terms, 'url' | 'secret' | 'previous'>;

export interface Answer {
  /** Absent for a 2xx. It is one of the specification's categories, and all that a subscriber may learn. */
  readonly failure?: string;
  readonly status?: number;
  readonly body?: Buffer;
}

/** Signs and sends one message. The reply's body is read only up to `maxBytes`, if that is given. Never rejects. */
export async function post(
  subscriptionId: string,
  { url, secret, previous }: Target,
  messageId: string,
  message: JsonObject,
  privateOrigins: readonly string[],
  maxBytes?: number,
): Promise<Answer> {
  const body = JSON.stringify(message);
  const now = new Date();
  const secrets = previous && previous.until > now.getTime() ? [secret, previous.secret] : [secret];
  const headers = {
    'content-type': 'application/json',
    'webhook-id': messageId,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': secrets.map((each) => new Webhook(each).sign(messageId, now, body)).join(' '),
    'x-mcp-subscription-id': subscriptionId,
  };
  const settings = { timeoutMs: TIMEOUT_MS, maxBytes, privateOrigins, keepAlive: true };
  try {
    const response = await guardedFetch(new URL(url), { method: 'POST', headers, body, ...settings });
    const { status } = response;
    if (status >= 200 && status < 300) return { status, body: response.body };
    return { status, failure: status >= 500 ? 'http_5xx' : 'http_4xx' };
  } catch (error) {
    const cause = (error as FetchError).cause as NodeJS.ErrnoException | undefined;
    if (cause?.name === 'AbortError') return { failure: 'timeout' };
    return { failure: TLS_CODE.test(cause?.code ?? '') ? 'tls_error' : 'connection_refused' };
  }
}
