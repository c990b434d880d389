import { unavailable } from '#core';

/** What a Redis says that is out of service for now, or is no longer the master. */
const OUT_OF_SERVICE = /\b(READONLY|BUSY|LOADING|MASTERDOWN|CLUSTERDOWN|MOVED|UNBLOCKED)\b/;

/** Whether Redis works, and has refused this one command. */
export function isRefusal(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError' && !OUT_OF_SERVICE.test(error.message);
}

/** Only the text of an ioredis error may be passed on: its members hold the command, secrets included. */
export function reasonOf(error: unknown): string {
  const { message, code, lastNodeError } = error as NodeJS.ErrnoException & { lastNodeError?: Error };
  if (lastNodeError) return reasonOf(lastNodeError);
  // A name with several addresses fails with an AggregateError, which has no message.
  return (message || code || 'unknown error').replace(/\.$/, '');
}

/** What a request that needs Redis fails with. The reason is for the log, and is not sent. */
export function redisUnavailable(error: unknown): Error {
  const reason = reasonOf(error);
  return unavailable(messageFor(reason), new Error(reason));
}

function messageFor(reason: string): string {
  if (/\bOOM\b/.test(reason))
    return 'This request needs Redis, but Redis is full. Try again later, or raise its maxmemory.';
  if (/\bNOPERM\b/.test(reason))
    return "This request needs Redis, but the server's Redis user lacks a permission. The server's log names it.";
  return 'This request needs Redis, which is unavailable. Try again shortly.';
}
