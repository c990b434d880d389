import { checkOptionNames, readBackendOptions, type BackendOptions, type BackendSettings } from '#core';

/** A `Pool` of the package `pg`. Only what tells it from a `Client` is declared, so `@types/pg` is not needed. */
interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
}

interface CommonOptions extends BackendOptions {
  /** Holds all of the backend's tables. Default: `'mcp_mount'`. */
  schema?: string;
  /** Default: `true`. With `false` the start changes no table, and fails if they are missing or old. */
  migrate?: boolean;
  /**
   * For the one connection that listens, which cannot go through a transaction pooler such as PgBouncer.
   * Default: `url`, or the settings of `pool`.
   */
  directUrl?: string | undefined;
}

interface UrlOptions extends CommonOptions {
  /** `postgres://user:password@host:port/database`, with any parameter that `pg` takes, such as `sslmode`. */
  url: string;
  pool?: undefined;
}

interface PoolOptions extends CommonOptions {
  /** The app's own `pg.Pool`. Each query borrows a connection from it. The pool is never ended. */
  pool: PostgresPool;
  url?: undefined;
}

/** Which database to use: give `url` or `pool`. */
export type PostgresOptions = UrlOptions | PoolOptions;

export interface PostgresSettings extends BackendSettings {
  readonly url: string | undefined;
  readonly pool: PostgresPool | undefined;
  readonly directUrl: string | undefined;
  readonly schema: string;
  readonly migrate: boolean;
}

const OPTIONS = ['url', 'pool', 'directUrl', 'schema', 'migrate', 'worker', 'lockMs', 'maxBytesPerCaller'];
const USAGE =
  "Give either url, such as 'postgres://app@127.0.0.1:5432/app', or pool, a Pool of the package pg.";
/** Postgres cuts a longer name short, so two schemas could become one. */
const MAX_NAME_BYTES = 63;

export function readOptions(options: PostgresOptions): PostgresSettings {
  const { url, pool, directUrl, schema = 'mcp_mount', migrate = true } = options ?? {};
  if ((url === undefined) === (pool === undefined)) {
    const problem = url === undefined ? 'neither url nor pool' : 'both url and pool';
    throw new TypeError(`postgresBackend got ${problem}. ${USAGE}`);
  }
  if (pool !== undefined && typeof pool?.totalCount !== 'number') {
    throw new TypeError(`The pool of postgresBackend is not a pg.Pool. ${USAGE}`);
  }
  checkUrl('url', url);
  checkUrl('directUrl', directUrl);
  if (typeof schema !== 'string' || !isSchemaName(schema)) {
    throw new TypeError(
      `The schema of postgresBackend must be a name of 1 to ${MAX_NAME_BYTES} bytes that Postgres does not ` +
        "reserve, such as 'mcp_mount'.",
    );
  }
  if (typeof migrate !== 'boolean')
    throw new TypeError('The migrate of postgresBackend must be true or false.');
  checkOptionNames('postgresBackend', options, OPTIONS);
  return { ...readBackendOptions('postgresBackend', options), url, pool, directUrl, schema, migrate };
}

function isSchemaName(name: string): boolean {
  return !/^$|^pg_|^\$user$/.test(name) && !name.includes('\0') && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** The message does not quote the URL, since a malformed one may have its password anywhere. */
function checkUrl(option: string, url: string | undefined): void {
  if (url === undefined) return;
  // A raw `/`, `?` or `#` in a password ends the host early, and leaves the real one further on.
  const endsWell = /^postgres(ql)?:\/\/[^/?#]*(\/[^@#?]*(\?[^#]*)?|\?[^@#]*)?$/.test(url);
  // For a Unix socket, `pg` takes a user without a host.
  if (endsWell && URL.canParse(url.replace('@/', '@host/'))) return;
  throw new TypeError(
    `The ${option} of postgresBackend is not a Postgres URL. Write postgres://user:password@host:port/database, ` +
      'and pass the password through encodeURIComponent.',
  );
}
