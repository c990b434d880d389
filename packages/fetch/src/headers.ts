import type { RawHeaders } from '#core';

interface Source {
  readonly headers: Headers;
  readonly url: string;
}

function read({ headers, url }: Source, name: string | symbol): string | undefined {
  let value: string | null;
  try {
    value = headers.get(name as string);
  } catch {
    // `Headers` throws for a name that no header can have.
    return undefined;
  }
  return value ?? (name === 'host' ? new URL(url).host : undefined);
}

const AS_RECORD: ProxyHandler<Source> = {
  get: read,
  has: (source, name) => read(source, name) !== undefined,
  ownKeys: ({ headers }) => [...new Set(['host', ...headers.keys()])],
  getOwnPropertyDescriptor(source, name) {
    const value = read(source, name);
    return value === undefined ? undefined : { value, enumerable: true, configurable: true };
  },
};

/** A request's headers as core reads them. They are read in place, since a copy costs more than a whole call. */
export function rawHeaders({ headers, url }: Request): RawHeaders {
  return new Proxy({ headers, url }, AS_RECORD) as unknown as RawHeaders;
}
