export { jwtVerifier } from './jwt-verifier.js';
export type { JwtVerifierOptions } from './options.js';
