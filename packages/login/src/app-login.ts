import {
  ATTACH,
  isLocalHost,
  toAuth,
  UsageError,
  type AttachedAuth,
  type AuthHost,
  type AuthInput,
  type AuthProvider,
  type HostRequest,
} from '#core';
import { complete } from './consent/consent.js';
import { fieldsOf, matches, type Grant, type GrantFilter, type Grants } from './grants.js';
import type { AppLoginOptions } from './options.js';
import { recheck } from './recheck.js';
import { routesOf } from './routes.js';
import { readSettings } from './settings.js';
import { loginFor, type Login } from './state.js';
import { noteStepUp } from './tokens/step-ups.js';

/** A client that a user has allowed, as a "connected apps" page lists it. */
export interface ConnectedApp {
  readonly clientId: string;
  /** What the client calls itself. It is not escaped. */
  readonly clientName: string;
  /** All that the user has granted it, on any of their devices. */
  readonly scopes: readonly string[];
  /** When they first did, among the grants that still hold. */
  readonly createdAt: Date;
}

/** Whose grants are meant. If the subject has any under a tenant, it takes `tenant` or `allTenants`. */
export interface GrantOwner {
  subject: string;
  /** `null` means the grants that have no tenant. */
  tenant?: string | number | null | undefined;
  /** Covers the subject under every tenant. Use it only where a subject is the same person in each. */
  allTenants?: boolean | undefined;
}

/** The `auth` option of a mount that is its own authorization server. */
export interface AppLogin extends AuthProvider {
  /** The clients that a user has allowed, oldest first. */
  grants(user: GrantOwner): Promise<ConnectedApp[]>;
  /** Ends a user's grants, or those of one client, with their tokens and streams, on every replica. */
  revoke(grants: GrantOwner & { clientId?: string | undefined }): Promise<void>;
  /**
   * Stands in for `identify`, in an API route that a logged-in user's page calls with the `returnTo` of `loginUrl`.
   * Gives the URL that the page must then go to. Never call it for an API key, or for `mcpCaller`.
   */
  complete(returnTo: string, user: AuthInput): Promise<string>;
}

/** Lets any MCP client sign in with the app's own log-in. Needs `publicUrl`. */
export function appLogin<Request = HostRequest>(options: AppLoginOptions<Request>): AppLogin {
  readSettings(options);
  const logins: Login[] = [];

  function mounted(): Login[] {
    if (logins.length > 0) return logins;
    throw new Error('This appLogin is not mounted yet. Give it to a mount as auth first.');
  }
  /** The mounts of one server share their grants. */
  const stores = (): Grants[] => [...new Set(mounted().map(({ grants }) => grants))];

  return {
    [ATTACH](this: AppLogin, host) {
      checkMount(host);
      // In `{ ...login, requiredScopes }`, an option that did nothing would leave the mount open.
      const { grants: _grants, revoke: _revoke, complete: _complete, ...beside } = this;
      const login = loginFor(host, readSettings({ ...options, ...beside }));
      logins.push(login);
      return attach(login, host);
    },
    async grants(user) {
      const filter = await readFilter('grants', user, stores());
      return byClient((await Promise.all(stores().map((grants) => grants.inUse(filter)))).flat());
    },
    async revoke(which) {
      const filter = {
        ...(await readFilter('revoke', which, stores())),
        clientId: which.clientId ?? undefined,
      };
      await Promise.all(stores().map((grants) => grants.endAll(filter)));
    },
    async complete(returnTo, user) {
      for (const login of mounted()) {
        const url = typeof returnTo === 'string' && complete(login, returnTo, user);
        if (url) return url;
      }
      const message = 'login.complete: returnTo is no open sign-in of this mount. Connect the app again.';
      // The value comes from a browser, and with this Fastify and Express answer 400.
      throw Object.assign(new Error(message), { statusCode: 400 });
    },
  };
}

function checkMount(host: AuthHost): void {
  if (!host.publicUrl) {
    throw new TypeError(
      "appLogin needs publicUrl on its mount: the URL that users give their client, such as 'http://localhost:3000/mcp'.",
    );
  }
  host.publicUrl.require(({ protocol, hostname }) => {
    if (protocol === 'https:' || isLocalHost(hostname)) return;
    throw new UsageError(
      'appLogin needs an HTTPS publicUrl, except on localhost, or its tokens would cross the network in the clear. ' +
        'Give the https:// URL of your proxy.',
    );
  });
  host.requireBackend('appLogin');
}

function attach(login: Login, host: AuthHost): AttachedAuth {
  const { settings, grants, accessTokens: tokens } = login;
  const { revocations } = grants;
  revocations.onChange(() => host.terminateStreams((auth) => revocations.has(tokens.grantIdOf(auth) ?? '')));
  grants.onEndAll((filter) =>
    host.terminateStreams((auth) => tokens.grantIdOf(auth) !== undefined && matches(filter, auth)),
  );

  const { requiredScopes, impliedScopes, allowAnonymous } = settings;
  return {
    verify: tokens.verifier(settings.verify),
    scopes: settings.scopes.names,
    requiredScopes,
    impliedScopes,
    allowAnonymous,
    publicRoutes: routesOf(login),
    start: () => revocations.load(),
    onLegacyStepUp(auth, needed) {
      const id = tokens.grantIdOf(auth);
      if (id) noteStepUp(login, { ...auth, id }, needed);
    },
    grantOf(auth) {
      const id = tokens.grantIdOf(auth);
      return id === undefined
        ? undefined
        : { id, mount: host.mountName, fields: fieldsOf({ id, subject: auth.subject }) };
    },
    async recheck(auth, grantId) {
      const grant = await grants.find(grantId);
      const current = grant && (await recheck(login, grant, auth.scopes));
      return current && { ...auth, ...current };
    },
  };
}

async function readFilter(
  method: string,
  owner: GrantOwner,
  stores: readonly Grants[],
): Promise<GrantFilter> {
  const { subject, tenant } = toAuth({ subject: owner?.subject, tenant: owner?.tenant });
  const namesTenant = owner.tenant !== undefined;
  if (owner.allTenants === true) {
    if (namesTenant) throw new TypeError(`login.${method} takes either tenant or allTenants. Leave one out.`);
    return { subject };
  }
  for (const grants of namesTenant ? [] : stores) {
    if (!(await grants.hasAnyUnderTenant(subject))) continue;
    throw new TypeError(
      `login.${method}: this subject has grants under a tenant, and another tenant's user may have the same ` +
        'id. Give { subject, tenant }, or allTenants: true if a subject is the same person in every tenant.',
    );
  }
  return { subject, tenant: tenant ?? null };
}

/** A client has a grant for each device, and gains one with each step-up. */
function byClient(grants: readonly Grant[]): ConnectedApp[] {
  const apps = new Map<string, ConnectedApp>();
  for (const { clientId, clientName, scopes, createdAt } of grants) {
    const first = apps.get(clientId) ?? { scopes: [], createdAt: new Date(createdAt) };
    const all = [...new Set([...first.scopes, ...scopes])];
    apps.set(clientId, { clientId, clientName, scopes: all, createdAt: first.createdAt });
  }
  return [...apps.values()];
}
