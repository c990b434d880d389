import type { JsonObject, Sealer } from '#core';
import type { User } from './user.js';

/** Names a grant, and so does every code and token that comes of it. */
export interface GrantReference {
  readonly grantId: string;
}

export interface RefreshToken extends GrantReference {
  /** How many refreshes came before it. */
  readonly generation: number;
}

/** Holds all that a call needs, so that checking it reads nothing from the backend. */
export interface AccessToken extends GrantReference, User {
  readonly resource: string;
  readonly clientId: string;
  readonly scopes: readonly string[];
  /** In milliseconds since 1970. */
  readonly expiresAt: number;
}

/** An authorization request on its way through the app's log-in. */
export interface SignIn {
  readonly resource: string;
  readonly query: string;
  readonly expiresAt: number;
  /** The mount that it began at, and a digest of the browser's cookie. Both are for `login.complete`. */
  readonly mount?: string;
  readonly browser?: string;
  /** What had changed when the user last pressed "Allow", which is why they are asked again. */
  readonly changed?: 'session' | 'user' | 'scopes';
}

/** The user at the consent page. */
export interface Visitor extends User {
  /** All that they can grant. Absent if the app set no limit. */
  readonly grantable?: readonly string[] | undefined;
}

/** What a URL from `login.complete` holds. */
interface Ticket {
  readonly id: string;
  readonly expiresAt: number;
  readonly signIn: SignIn;
  readonly vouched: Visitor;
}

/** A sign-in whose consent page was shown. No other site can know it, so it is also the form's CSRF token. */
export interface ShownConsent extends SignIn {
  /** A digest of the user who saw the page. */
  readonly user: string;
  readonly scopes: readonly string[];
  /** Set where that user came from `login.complete`, so that no session names them. */
  readonly vouched?: Visitor | undefined;
}

interface Formats {
  code: GrantReference;
  'refresh-token': RefreshToken;
  'access-token': AccessToken;
  claims: Readonly<JsonObject>;
  'sign-in': SignIn;
  ticket: Ticket;
  consent: ShownConsent;
}

/** JSON under the server's secrets. A value opens only as the kind, and the version, that it was sealed as. */
export class Sealed {
  readonly #sealer: Sealer;

  constructor(sealer: Sealer) {
    this.#sealer = sealer;
  }

  seal<Kind extends keyof Formats>(kind: Kind, value: Formats[Kind]): string {
    return this.#sealer.seal(`login:v1:${kind}`, JSON.stringify(value));
  }

  /** Gives the same text for the same value. */
  sealStably<Kind extends keyof Formats>(kind: Kind, value: Formats[Kind]): string {
    return this.#sealer.sealStably(`login:v1:${kind}`, JSON.stringify(value));
  }

  open<Kind extends keyof Formats>(kind: Kind, token: string | null | undefined): Formats[Kind] | undefined {
    const json = token && this.#sealer.open(`login:v1:${kind}`, token);
    return json ? (JSON.parse(json) as Formats[Kind]) : undefined;
  }
}
