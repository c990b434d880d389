import { crc32 } from 'node:zlib';
import type { Address } from '../../call/live/live-calls.js';
import { randomId } from '../../support/digest.js';
import { refused } from './request-state.js';

// The request state of a paused call is `p1.`, the tag of its replica, 128 random bits and a checksum. It holds no data
// and needs no seal: the call checks who joins it. The checksum tells an altered state from one whose call has gone,
// which a seal cannot do after a restart without `secrets`.

const PREFIX = 'p1.';
const FORMAT = /^(p1\.([\w-]{6})[\w-]{22})([\da-z]+)$/;

export function isPausedState(token: string): boolean {
  return token.startsWith(PREFIX);
}

export function newPausedState(replica: string): string {
  const body = PREFIX + replica + randomId();
  return body + crc32(body).toString(36);
}

export function addressOf(token: string): Address {
  const [, body, replica, checksum] = FORMAT.exec(token) ?? [];
  if (!body || checksum !== crc32(body).toString(36)) throw refused('was altered');
  return { key: token, replica: replica! };
}
