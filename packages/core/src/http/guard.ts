import { invalidRequest } from '../protocol/errors.js';
import { isStringArray, quote } from '../support/json.js';
import type { MountOptions } from './options.js';
import type { HttpTransaction } from './transaction.js';

const HOST_AND_PORT = /^([\w.-]+|\[[\da-f:.]+\])(?::\d*)?$/i;
const LOOPBACK = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])$/;
const WEB_ORIGIN = /^https?:\/\/(.*)$/;

function hostName(host: string): string | undefined {
  return HOST_AND_PORT.exec(host)?.[1]?.toLowerCase().replace(/\.$/, '');
}

function readHosts(hosts: unknown = []): string[] {
  const names = isStringArray(hosts) ? hosts.map(hostName) : [undefined];
  if (isStringArray(names)) return names;
  throw new TypeError("allowedHosts must be 'any', or an array of host names such as 'shop.example'.");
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

/** Refuses requests that a web page could have made a browser send: a foreign `Host` or `Origin`. */
export class Guard {
  readonly #hosts: Set<string> | undefined;
  readonly #origins: Set<string>;
  /** Nearly every request names the same host as the one before. */
  #lastHost: string | undefined;

  constructor(
    { allowedHosts, allowedOrigins }: Pick<MountOptions, 'allowedHosts' | 'allowedOrigins'>,
    publicUrl: URL | undefined,
  ) {
    this.#hosts = allowedHosts === 'any' ? undefined : new Set(readHosts(allowedHosts));
    this.#origins = new Set(readOrigins(allowedOrigins));
    if (publicUrl) {
      this.#hosts?.add(publicUrl.hostname);
      this.#origins.add(publicUrl.origin);
    }
  }

  check({ headers }: HttpTransaction): void {
    const host = String(headers.host ?? headers[':authority'] ?? '');
    if (host !== this.#lastHost) this.#checkHost(host);
    if (headers.origin !== undefined) this.#checkOrigin(String(headers.origin));
  }

  #checkHost(host: string): void {
    const name = hostName(host) ?? '';
    if (this.#hosts && !this.#hosts.has(name) && !LOOPBACK.test(name)) {
      throw invalidRequest(
        `The host ${quote(host)} is not allowed. Set publicUrl, or add it to allowedHosts.`,
        'forbidden',
      );
    }
    this.#lastHost = host;
  }

  #checkOrigin(origin: string): void {
    if (this.#origins.has(origin) || LOOPBACK.test(hostName(WEB_ORIGIN.exec(origin)?.[1] ?? '') ?? ''))
      return;
    throw invalidRequest(
      `The origin ${quote(origin)} is not allowed. Add it to allowedOrigins.`,
      'forbidden',
    );
  }
}
