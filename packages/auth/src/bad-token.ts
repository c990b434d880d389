/** Why a token is refused. The client sees the message, so it holds no part of the token. */
export class BadToken extends Error {}
