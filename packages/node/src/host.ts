// What the hosts that run on Node's own server share. Fastify and Express import it as `#node/host`.
export { bodyFailure, serveRoute } from './serve.js';
export { flushHeaders, keepsAlive, SocketTransaction } from './socket-transaction.js';
export { NodeTransaction } from './transaction.js';
