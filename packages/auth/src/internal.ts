// What the other packages import as `#auth`.
export { BadToken } from './bad-token.js';
export { IssuerKeys } from './issuer-keys.js';
export { isText } from './options.js';
export { claimedIssuerOf, verifyJwt, type SignedJwt } from './signed-jwt.js';
