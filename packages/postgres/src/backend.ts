import { CONNECT, type Backend } from '#core';
import { PostgresConnection } from './connection.js';
import { readOptions, type PostgresOptions } from './options.js';

/**
 * Makes one server of all the replicas that have the same `name` and use this database and schema.
 * It connects when the server starts, which fails if Postgres cannot be used, and disconnects when it closes.
 */
export function postgresBackend(options: PostgresOptions): Backend {
  const settings = readOptions(options);
  return {
    async [CONNECT](user) {
      const connection = new PostgresConnection(settings, user);
      await connection.open();
      return connection;
    },
  };
}
