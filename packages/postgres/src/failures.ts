import { reasonOf, type Refused } from '#core/remote';

/** SQLSTATEs of a connection or login that failed, a shutdown, a standby, and a schema that has been dropped. */
const OUT_OF_SERVICE = /^(08|28|3D|3F|57P|53300|25006|42P01|42883)/;

export function ignore(): void {}

export class PoolExhaustedError extends Error {
  constructor() {
    super(
      'the pool has no free connection. Raise its max, or have the app hold its connections for less long',
    );
  }
}

/** The SQLSTATE of an error that Postgres has sent. The app's pool may come from another copy of `pg`. */
function stateOf(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error ? (error as NodeJS.ErrnoException).code : undefined;
}

/** Whether Postgres works, and has refused this one query. */
export function isRefusal(error: unknown): boolean {
  const state = stateOf(error);
  return state !== undefined && !OUT_OF_SERVICE.test(state);
}

export function refusalOf(error: unknown): Refused | undefined {
  if (error instanceof PoolExhaustedError) {
    const message =
      "This request needs Postgres, but the server's pool has no free connection. Try again shortly.";
    return {
      kind: 'pool',
      warning: 'Requests that need Postgres fail until the pool has a free connection.',
      message,
    };
  }
  if (!isRefusal(error)) return undefined;
  const message = "This request needs Postgres, which refused it. The server's log says why.";
  return { kind: stateOf(error)!, warning: 'Postgres refused a query.', message };
}

/** Whether the query lost to another and did nothing: in a deadlock, or where the default isolation is stricter. */
export function isConflict(error: unknown): boolean {
  return /^40(001|P01)$/.test(stateOf(error) ?? '');
}

/** What a start fails with. Our own reasons say what to do, and those of the network and the login do not. */
export function unusable(address: string, error: unknown): Error {
  const reason = reasonOf(error);
  const advice = reason.includes('. ')
    ? ''
    : ' Check that Postgres is running, and the address and credentials that you gave.';
  return new Error(`postgresBackend could not use Postgres at ${address}: ${reason}.${advice}`);
}
