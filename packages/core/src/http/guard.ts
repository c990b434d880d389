import { invalidRequest, type McpError } from '../protocol/errors.js';
import { isStringArray, quote } from '../support/json.js';
import type { MountOptions } from './options.js';
import type { HttpTransaction } from './transaction.js';

const HOST_AND_PORT = /^([\w.-]+|\[[\da-f:.]+\])(?::\d*)?$/i;
const LOOPBACK = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])$/;
const WEB_ORIGIN = /^https?:\/\/(.*)$/;

/** Whether a host name always means the machine that uses it. */
export function isLocalHost(name: string): boolean {
  return LOOPBACK.test(name) || name.endsWith('.localhost');
}

function hostName(host: string): string | undefined {
  return HOST_AND_PORT.exec(host)?.[1]?.toLowerCase().replace(/\.$/, '');
}

/** A wildcard stands for one label. It may not cover a whole top-level domain, where anyone can get a name. */
function readHost(host: string): string | undefined {
  if (!host.startsWith('*.')) return hostName(host);
  const parent = hostName(host.slice(2));
  return parent?.includes('.') || parent === 'localhost' ? `*.${parent}` : undefined;
}

function readHosts(hosts: unknown = []): string[] {
  const names = isStringArray(hosts) ? hosts.map(readHost) : [undefined];
  if (isStringArray(names)) return names;
  throw new TypeError(
    "allowedHosts must be 'any', or an array of host names such as 'shop.example' or '*.shop.example'.",
  );
}

function readOrigins(origins: unknown = []): string[] {
  if (!isStringArray(origins) || !origins.every((each) => /^[a-z][\w+.-]*:\/\/[^/*\s]+\/?$/i.test(each))) {
    throw new TypeError(
      "allowedOrigins must be an array of origins such as 'https://app.example', with no path or wildcard.",
    );
  }
  // The URL parser knows no origin for schemes such as those of browser extensions.
  return origins.map((each) => (/^https?:/i.test(each) ? new URL(each).origin : each.replace(/\/$/, '')));
}

function foreignHost(host: string, remedy: string): McpError {
  return invalidRequest(`The host ${quote(host)} is not allowed. ${remedy}`, 'forbidden');
}

/** Refuses requests that a web page could have made a browser send: a foreign `Host` or `Origin`. */
export class HostGuard {
  readonly #hosts: Set<string> | undefined;
  readonly #origins: Set<string>;
  #ownOrigin: ((http: HttpTransaction) => string) | undefined;
  /** Nearly every request names the same host as the one before. */
  #lastHost: string | undefined;

  constructor({ allowedHosts, allowedOrigins }: Pick<MountOptions, 'allowedHosts' | 'allowedOrigins'>) {
    this.#hosts = allowedHosts === 'any' ? undefined : new Set(readHosts(allowedHosts));
    this.#origins = new Set(readOrigins(allowedOrigins));
  }

  /** Whether it takes requests for a host that other machines can reach. */
  get isPublic(): boolean {
    return !this.#hosts || [...this.#hosts].some((name) => !isLocalHost(name));
  }

  allow({ hostname, origin }: URL): void {
    this.#hosts?.add(hostname);
    this.#origins.add(origin);
  }

  /** For an endpoint whose origin differs by request. */
  allowOwnOrigin(originOf: (http: HttpTransaction) => string): void {
    this.#ownOrigin = originOf;
  }

  checkHost({ headers }: HttpTransaction): void {
    const host = String(headers.host ?? headers[':authority'] ?? '');
    if (host === this.#lastHost) return;
    if (!this.#allows(hostName(host) ?? '')) {
      const remedy = this.#ownOrigin
        ? 'Add it to allowedHosts.'
        : 'Set publicUrl, or add it to allowedHosts.';
      throw foreignHost(host, remedy);
    }
    this.#lastHost = host;
  }

  /** A function may build `publicUrl` from any header, so its host is checked too. */
  checkPublicHost(host: string): void {
    const name = hostName(host);
    if (name === undefined || !this.#allows(name)) throw foreignHost(host, 'Add it to allowedHosts.');
  }

  checkOrigin(origin: string, http: HttpTransaction): void {
    const isLoopback = LOOPBACK.test(hostName(WEB_ORIGIN.exec(origin)?.[1] ?? '') ?? '');
    if (isLoopback || this.#origins.has(origin) || origin === this.#ownOrigin?.(http)) return;
    throw invalidRequest(
      `The origin ${quote(origin)} is not allowed. Add it to allowedOrigins.`,
      'forbidden',
    );
  }

  #allows(name: string): boolean {
    const hosts = this.#hosts;
    return !hosts || hosts.has(name) || LOOPBACK.test(name) || hosts.has(name.replace(/^[^.]+/, '*'));
  }
}
