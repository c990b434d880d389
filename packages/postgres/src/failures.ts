import { unavailable } from '#core';

/** SQLSTATEs of a connection or login that failed, a shutdown, a standby, and a schema that has been dropped. */
const OUT_OF_SERVICE = /^(08|28|3D|3F|57P|53300|25006|42P01|42883)/;

export function ignore(): void {}

/** The SQLSTATE of an error that Postgres has sent. The app's pool may come from another copy of `pg`. */
function stateOf(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error ? (error as NodeJS.ErrnoException).code : undefined;
}

/** Whether Postgres works, and has refused this one query. */
export function isRefusal(error: unknown): boolean {
  const state = stateOf(error);
  return state !== undefined && !OUT_OF_SERVICE.test(state);
}

/** Whether the query lost to another and did nothing: in a deadlock, or where the default isolation is stricter. */
export function isConflict(error: unknown): boolean {
  return /^40(001|P01)$/.test(stateOf(error) ?? '');
}

/** Only the text of an error may be passed on: its members can hold stored values, or a client with its password. */
export function reasonOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  // A name with several addresses fails with an AggregateError, which has no message.
  return (message || code || 'unknown error').replace(/\.$/, '');
}

/** What a request that needs Postgres fails with. The reason is for the log, and is not sent. */
export function postgresUnavailable(error: unknown): Error {
  const message = isRefusal(error)
    ? "This request needs Postgres, which refused it. The server's log says why."
    : 'This request needs Postgres, which is unavailable. Try again shortly.';
  return unavailable(message, new Error(reasonOf(error)));
}

/** What a start fails with. Our own reasons say what to do, and those of the network and the login do not. */
export function unusable(address: string, error: unknown): Error {
  const reason = reasonOf(error);
  const advice = reason.includes('. ')
    ? ''
    : ' Check that Postgres is running, and the address and credentials that you gave.';
  return new Error(`postgresBackend could not use Postgres at ${address}: ${reason}.${advice}`);
}
