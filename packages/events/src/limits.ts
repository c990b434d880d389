// The bounds that no option changes. docs/limits.md lists the main ones for users.

export const HOUR_MS = 3_600_000;
/** 255 KiB. With the rest of a webhook's body, that is within the 256 KiB that receivers take. */
export const MAX_PAYLOAD_BYTES = 261_120;
/** 64 MiB, for one event and audience. */
export const MAX_LOG_BYTES = 67_108_864;
export const MAX_ARGUMENTS_LENGTH = 8192;
export const MAX_URL_LENGTH = 2048;
/** Webhook subscriptions of one user, over all their clients. */
export const MAX_SUBSCRIPTIONS = 100;
/** For one user and receiver. */
export const MAX_CHALLENGES_PER_MINUTE = 120;
export const MATCH_TIMEOUT_MS = 10_000;
