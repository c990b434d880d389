import { sealedCapacity, type Sealer } from '../../backend/sealer.js';
import type { ClientCapabilities, Implementation } from '../../protocol/types.js';
import { isObject } from '../../support/json.js';

/** What never changes about a session. A `v1.` session id holds these values as an array, in this order. */
export interface SessionFacts {
  /** Random. Names the session in the store and on the bus, where its id must not appear. */
  readonly key: string;
  readonly caller: string;
  readonly expiresAt: number;
  readonly protocolVersion: string;
  readonly capabilities: ClientCapabilities;
  readonly clientInfo: Implementation | null;
}

type Packed = [string, string, number, string, ClientCapabilities, Implementation | null];

const CAPACITY = sealedCapacity(511);
const MAX_EXTENSIONS_TRIED = 32;

function usedCapabilities({ elicitation, sampling, roots }: ClientCapabilities): ClientCapabilities {
  const flag = (declared: unknown): object | undefined => (declared ? {} : undefined);
  return {
    elicitation: elicitation ? { form: flag(elicitation.form), url: flag(elicitation.url) } : undefined,
    sampling: sampling ? { context: flag(sampling.context), tools: flag(sampling.tools) } : undefined,
    roots: roots ? { listChanged: roots.listChanged === true || undefined } : undefined,
  };
}

/**
 * Makes an id of under 512 bytes, with as much of what the client said of itself as fits. The capabilities that
 * the server uses come first, then the client's name and version, then its extensions, and then the rest.
 */
export function sealSession(sealer: Sealer, facts: SessionFacts): { id: string; lacksExtensions: boolean } {
  const { key, caller, expiresAt, protocolVersion, capabilities, clientInfo } = facts;
  const pack = (kept: ClientCapabilities, info: Implementation | null): string =>
    JSON.stringify([key, caller, expiresAt, protocolVersion, kept, info] satisfies Packed);
  const fits = (text: string): boolean => Buffer.byteLength(text) <= CAPACITY;
  const shortInfo = clientInfo && { name: clientInfo.name, version: clientInfo.version };

  const whole = [pack(capabilities, clientInfo), pack(capabilities, shortInfo)].find(fits);
  if (whole) return { id: sealer.seal('session', whole), lacksExtensions: false };

  let kept = usedCapabilities(capabilities);
  const info = fits(pack(kept, shortInfo)) ? shortInfo : null;
  const extensions = isObject(capabilities.extensions) ? Object.entries(capabilities.extensions) : [];
  for (const [name, settings] of extensions.slice(0, MAX_EXTENSIONS_TRIED)) {
    const more = { ...kept, extensions: { ...kept.extensions, [name]: settings } };
    if (fits(pack(more, info))) kept = more;
  }
  const lacksExtensions = Object.keys(kept.extensions ?? {}).length < extensions.length;
  return { id: sealer.seal('session', pack(kept, info)), lacksExtensions };
}

export function openSession(sealer: Sealer, token: string): SessionFacts | undefined {
  const text = sealer.open('session', token);
  if (text === undefined) return undefined;
  const [key, caller, expiresAt, protocolVersion, capabilities, clientInfo] = JSON.parse(text) as Packed;
  return { key, caller, expiresAt, protocolVersion, capabilities, clientInfo };
}
