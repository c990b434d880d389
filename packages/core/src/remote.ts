// The entry `#core/remote`: what the backends that reach a database over the network have in common.
export { batched } from './backend/remote/batch.js';
export { CONNECT_MS, deadlineMs, Line } from './backend/remote/deadlines.js';
export { reasonOf, Reconnector } from './backend/remote/reconnector.js';
export type { Refused } from './backend/remote/reconnector.js';
export { RemoteQueue } from './backend/remote/remote-queue.js';
export type { Session } from './backend/remote/session.js';
export type { Report, Taken } from './backend/remote/worker.js';
