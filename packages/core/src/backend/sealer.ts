import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto';
import { pooledRandomBytes } from '../support/random.js';

const PREFIX = 'v1.';
const CIPHER = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** A token sealed for one purpose does not open for another. Other packages put their name before a colon. */
export type Purpose = 'session' | 'request-state' | 'cursor' | `${string}:${string}`;

/** How many bytes of text fit in a token of this length. */
export function sealedCapacity(tokenLength: number): number {
  return Math.floor(((tokenLength - PREFIX.length) * 3) / 4) - IV_BYTES - TAG_BYTES;
}

/** Authenticated encryption of what clients carry for us: `v1.` and base64url of IV, ciphertext and tag. */
export class Sealer {
  readonly #serverName: string;
  #keys: Buffer[] = [];

  constructor(serverName: string) {
    this.#serverName = serverName;
  }

  /** The first secret seals, and all open. */
  useSecrets(secrets: readonly string[]): void {
    this.#keys = secrets.map((secret) =>
      Buffer.from(hkdfSync('sha256', secret, this.#serverName, 'mcp-mount v1', 32)),
    );
  }

  seal(purpose: Purpose, text: string): string {
    return this.#encrypt(purpose, text, pooledRandomBytes(IV_BYTES));
  }

  /** Gives the same token for the same text, on every replica. The IV is derived from the text, so no two texts share one. */
  sealStably(purpose: Purpose, text: string): string {
    return this.#encrypt(
      purpose,
      text,
      Buffer.from(hkdfSync('sha256', this.#keys[0]!, text, purpose, IV_BYTES)),
    );
  }

  #encrypt(purpose: Purpose, text: string, iv: Buffer): string {
    const cipher = createCipheriv(CIPHER, this.#keys[0]!, iv).setAAD(Buffer.from(purpose));
    const bytes = Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return PREFIX + bytes.toString('base64url');
  }

  /** Gives `undefined` for a token that was altered, or sealed with an unknown secret. */
  open(purpose: Purpose, token: string): string | undefined {
    const bytes = Buffer.from(token.slice(PREFIX.length), 'base64url');
    // The decoder skips stray characters and spare bits, which would let an altered token pass.
    const isCanonical = PREFIX + bytes.toString('base64url') === token;
    if (!isCanonical || bytes.length < IV_BYTES + TAG_BYTES) return undefined;

    for (const key of this.#keys) {
      const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, IV_BYTES));
      decipher.setAAD(Buffer.from(purpose)).setAuthTag(bytes.subarray(-TAG_BYTES));
      const text = decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES));
      try {
        decipher.final();
        return text.toString();
      } catch {
        // Not this key's token.
      }
    }
    return undefined;
  }
}
