const MINUTE_MS = 60 * 1000;
const DAY_MS = 24 * 60 * MINUTE_MS;

export const DEFAULT_GRANT_TTL_MS = 30 * DAY_MS;
/** Also the longest that a replica which is cut off from the others takes a revoked token. */
export const ACCESS_TOKEN_TTL_MS = 10 * MINUTE_MS;
/** How long a call waits for the backend to say whether its token's grant still exists. */
export const LOOK_UP_WAIT_MS = 500;
export const CODE_TTL_MS = MINUTE_MS;
/** How long a URL from `login.complete` works. */
export const TICKET_TTL_MS = MINUTE_MS;
/** How long the user then has to decide. */
export const VOUCHED_TTL_MS = 10 * MINUTE_MS;
/** A grant's refresh token is replaced at most once in this time, during which the old one still works. */
export const ROTATION_MS = 2 * MINUTE_MS;
/** A refresh that comes this soon after a 403 counts as the client's answer to it. */
export const STEP_UP_TTL_MS = 10 * 1000;
/** How long a user has to log in and to decide. */
export const SIGN_IN_TTL_MS = 60 * MINUTE_MS;
/** The latest expiry of an identity provider's assertion, since its id is stored until then. */
export const MAX_ASSERTION_TTL_MS = DAY_MS;
/** Added to the life of a record that must outlast a token, for slow requests and clocks that differ. */
export const MARGIN_MS = 5 * MINUTE_MS;

/** How long a client outlives its registration or its last grant, since it comes back with the same id. */
export const IDLE_CLIENT_TTL_MS = 90 * DAY_MS;

export const MAX_GRANTS_PER_USER = 100;
/** Besides those of the last minutes, which a replica always remembers. */
export const MAX_REMEMBERED_REVOCATIONS = 10_000;
/** Subject, tenant and claims as JSON. Each access token holds them, and must fit in a proxy's header line. */
export const MAX_USER_BYTES = 2048;
/** A client's name and redirect URIs as JSON. */
export const MAX_CLIENT_BYTES = 2048;
export const MAX_CLIENT_ID_LENGTH = 512;
export const MAX_CLIENT_NAME_LENGTH = 80;
export const MAX_DOCUMENT_BYTES = 5 * 1024;
export const DOCUMENT_TIMEOUT_MS = 5000;
