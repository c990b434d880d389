/** The bounds that no option changes. docs/limits.md lists the main ones for users. */
export const LIMITS = {
  nestingDepth: 128,
  /** For a request id and a progress token, which are echoed in every message of a stream. */
  idLength: 1024,
  uriLength: 8192,
  urisPerSubscription: 1000,
  messagesPerBatch: 100,
  callsPerConnection: 1000,
  /** Characters of JSON in the answers and step values of one call. */
  journalLength: 1024 * 1024,
  nestedReads: 32,
  nestedCalls: 32,
  /** Inner calls under way in one round whose tool is among their own callers. */
  recursiveCalls: 1000,
  sourceLoadMs: 10_000,
} as const;

export const DEFAULT_BODY_LIMIT = 4 * 1024 * 1024;
export const DEFAULT_MAX_VALUES = 50_000;
export const DEFAULT_DRAIN_MS = 10_000;
