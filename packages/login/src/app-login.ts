import { ATTACH, toAuth, type AttachedAuth, type AuthHost, type AuthProvider, type HostRequest } from '#core';
import { AccessTokens } from './access-tokens.js';
import { Consent } from './consent.js';
import type { Grant, GrantFilter } from './grants.js';
import { readSettings, type AppLoginOptions } from './options.js';
import { BARE_WELL_KNOWN, PATHS, WELL_KNOWN } from './paths.js';
import { OAuthProvider } from './provider/provider.js';
import { Routes } from './routes.js';
import { stateOf, type State } from './state.js';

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

/** The `auth` option of a mount that is its own authorization server. */
export interface AppLogin extends AuthProvider {
  /** The clients that a user has allowed, oldest first. Without `tenant`, those under any. */
  grants(user: { subject: string; tenant?: string | number | undefined }): Promise<ConnectedApp[]>;
  /** Ends these grants, with their tokens and streams, on every replica. What is left out matches any. */
  revoke(grants: {
    subject: string;
    tenant?: string | number | undefined;
    clientId?: string | undefined;
  }): Promise<void>;
}

/** Lets any MCP client sign in with the app's own log-in. Needs `publicUrl`, and the package `oidc-provider`. */
export function appLogin<Request = HostRequest>(options: AppLoginOptions<Request>): AppLogin {
  readSettings(options);
  const states = new Set<State>();

  function mounted(): State[] {
    if (states.size > 0) return [...states];
    throw new Error('This appLogin is not mounted yet. Give it to a mount as auth first.');
  }

  return {
    [ATTACH](this: AppLogin, host) {
      // In `{ ...login, requiredScopes }`, an option that did nothing would leave the mount open.
      const { grants: _grants, revoke: _revoke, ...beside } = this;
      states.add(stateOf(host));
      return attach({ ...options, ...beside }, host);
    },
    async grants(user) {
      const [subject, { tenant }] = readFilter(user);
      const found = await Promise.all(mounted().map(({ grants }) => grants.inUse(subject, { tenant })));
      return byClient(found.flat());
    },
    async revoke(which) {
      const [subject, filter] = readFilter(which);
      await Promise.all(mounted().map(({ grants }) => grants.endAll(subject, filter)));
    },
  };
}

function attach(options: AppLoginOptions<never>, host: AuthHost): AttachedAuth {
  const settings = readSettings(options);
  const state = stateOf(host);
  const { revocations } = state.grants;
  const tokens = new AccessTokens(state.sealed, revocations);
  revocations.onChange(() => host.endStreams((auth) => tokens.isRevoked(auth)));

  const { requiredScopes, impliedScopes, allowAnonymous } = options;
  const scopes = settings.scopes.names;
  let routes: Routes;
  return {
    verify: tokens.verify,
    scopes,
    requiredScopes,
    impliedScopes,
    allowAnonymous,
    paths: Object.values(PATHS),
    wellKnown: WELL_KNOWN,
    bareWellKnown: BARE_WELL_KNOWN,
    async start() {
      const provider = await OAuthProvider.create(settings, state);
      routes = new Routes(provider, new Consent(host.serverName, settings, state, provider), scopes);
      await revocations.load();
    },
    onLegacyStepUp(auth, needed) {
      const id = tokens.grantIdOf(auth);
      if (id) state.stepUps.note({ id, subject: auth.subject }, needed);
    },
    handle: (request, at) => routes.handle(request, at),
  };
}

function readFilter(given: Parameters<AppLogin['revoke']>[0]): [subject: string, filter: GrantFilter] {
  const { subject, tenant } = toAuth({ subject: given?.subject, tenant: given?.tenant });
  // Ignoring it would reach into every tenant.
  if (tenant === undefined && given.tenant != null)
    throw new TypeError('tenant must be a string or a number.');
  return [subject, { tenant, clientId: given.clientId ?? undefined }];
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
