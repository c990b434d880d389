import type { Refused } from '#core/remote';

/** What a Redis says that is out of service for now, or is no longer the master. */
const OUT_OF_SERVICE = /\b(READONLY|BUSY|LOADING|MASTERDOWN|CLUSTERDOWN|MOVED|UNBLOCKED)\b/;

/** Gives `undefined` unless Redis works, and has refused this one command. */
export function refusalOf(error: unknown): Refused | undefined {
  if (!(error instanceof Error) || error.name !== 'ReplyError' || OUT_OF_SERVICE.test(error.message))
    return undefined;
  const reason = error.message;
  return { kind: reason.split(' ', 1)[0]!, warning: 'Redis refused a command.', message: messageFor(reason) };
}

function messageFor(reason: string): string {
  if (/\bOOM\b/.test(reason))
    return 'This request needs Redis, but Redis is full. Try again later, or raise its maxmemory.';
  if (/\bNOPERM\b/.test(reason))
    return "This request needs Redis, but the server's Redis user lacks a permission. The server's log names it.";
  return "This request needs Redis, which refused it. The server's log says why.";
}
