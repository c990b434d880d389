import type { Adapter, AdapterPayload } from 'oidc-provider';
import { hashSecret, isDocumentUrl } from '../clients.js';
import { isSpent, type Grant } from '../grants.js';
import { CODE_TTL_MS } from '../limits.js';
import type { Settings } from '../options.js';
import type { GrantReference } from '../sealed.js';
import type { State } from '../state.js';
import { clientOf, metadataOf } from './client-metadata.js';
import type { Library } from './library.js';
import { PROVIDER_SCOPE, type Turn } from './turn.js';

export interface ProviderParts {
  readonly library: Library;
  readonly settings: Settings;
  readonly state: State;
  /** The request that the provider is working on. */
  turn(): Turn;
}

const nothing = async (): Promise<undefined> => undefined;

/** For what is not stored, such as interactions, so that a visitor who has not logged in costs no memory. */
const UNSTORED: Adapter = {
  upsert: nothing,
  find: nothing,
  findByUid: nothing,
  findByUserCode: nothing,
  consume: nothing,
  destroy: nothing,
  revokeByGrantId: nothing,
};

/** What every model that comes of a grant has in common. */
function payloadOf(id: string, grant: Grant, expiresAt: number = grant.expiresAt): AdapterPayload {
  const { subject: accountId, clientId, resource } = grant;
  const exp = Math.ceil(expiresAt / 1000);
  return { jti: id, grantId: grant.id, accountId, clientId, resource, scope: PROVIDER_SCOPE, exp };
}

/** Shows our records to the provider as its models, so that no stored format depends on its version. */
export function adapterFactory({
  library,
  settings,
  state,
  turn,
}: ProviderParts): (model: string) => Adapter {
  const { sealed, grants, clients } = state;

  /** Reads the grant once for the request. One that was given at another tenant's URL is not found. */
  async function load(reference: GrantReference | undefined): Promise<Grant | undefined> {
    const grant = reference && (await grants.find(reference.grantId));
    return grant?.resource === turn().resource ? (turn().grant = grant) : undefined;
  }

  const adapters: Record<string, Partial<Adapter>> = {
    Client: {
      async find(id) {
        const { valid, isCheck } = turn();
        // When this finds none, the provider fetches the document. A refresh uses the copy that a user approved.
        const isFetched = isCheck && isDocumentUrl(id);
        const client =
          valid?.client ?? settings.clients.get(id) ?? (isFetched ? undefined : await clients.find(id));
        return client && metadataOf(client);
      },
      upsert: (_id, metadata) =>
        clients.register(clientOf(metadata, metadata.client_secret && hashSecret(metadata.client_secret))),
    },

    // The app has the real session. The provider's lasts for the one request that follows "Allow".
    Session: {
      find: async (id) => ({ jti: id, accountId: turn().grant?.subject }),
    },

    Grant: {
      async find(id) {
        const { grant } = turn();
        if (grant?.id !== id) return undefined;
        return { ...payloadOf(id, grant), resources: { [grant.resource]: PROVIDER_SCOPE } };
      },
      destroy: () => grants.end([turn().grant!]),
    },

    AuthorizationCode: {
      async find(code) {
        const grant = await load(sealed.open('code', code));
        if (!grant) return undefined;
        const { codeChallenge, redirectUri, createdAt } = grant;
        const payload = payloadOf(code, grant, createdAt + CODE_TTL_MS);
        return { ...payload, codeChallenge, codeChallengeMethod: 'S256', redirectUri };
      },
      // The provider checks first and consumes later, so by itself it lets several requests of a race through.
      async consume() {
        const grant = turn().grant!;
        if (await grants.claimCode(grant)) return;
        await grants.end([grant]);
        throw new library.errors.InvalidGrant('authorization code already consumed');
      },
    },

    RefreshToken: {
      async find(token) {
        const content = sealed.open('refresh-token', token);
        const grant = await load(content);
        if (!content || !grant) return undefined;
        const { generation } = content;
        return { ...payloadOf(token, grant), rotations: generation, consumed: isSpent(grant, generation) };
      },
      consume: (token) => grants.recordUse(turn().grant!, sealed.open('refresh-token', token)!.generation),
    },

    // Only the revocation endpoint looks for one.
    AccessToken: {
      async find(token) {
        const grant = await load(sealed.open('access-token', token));
        return grant && payloadOf(token, grant);
      },
    },
  };

  return (model) => ({ ...UNSTORED, ...adapters[model] });
}
