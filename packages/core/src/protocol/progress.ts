import { wellFormed } from './encode.js';
import type { RequestId } from './types.js';

/** Takes finite numbers. A call can send hundreds of these, and `JSON.stringify` takes three times as long. */
export function encodeProgress(token: RequestId, progress: number, total?: number, message?: string): string {
  let params = `"progressToken":${JSON.stringify(token)},"progress":${progress}`;
  if (total !== undefined) params += `,"total":${total}`;
  if (message !== undefined) params += `,"message":${JSON.stringify(message)}`;
  return wellFormed(`{"jsonrpc":"2.0","method":"notifications/progress","params":{${params}}}`);
}
