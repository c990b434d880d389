import type { RefusalKind } from '../protocol/errors.js';

export const STATUS_OF: Readonly<Record<RefusalKind, number>> = {
  malformed: 400,
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  'wrong-method': 405,
  'not-acceptable': 406,
  'too-large': 413,
  'unsupported-type': 415,
  internal: 500,
  unavailable: 503,
};
