// A replica for tests to kill.
import { startReplica } from './replica.js';

const { app, url } = await startReplica(JSON.parse(process.argv[2]));
process.once('SIGTERM', () => app.close());
console.log(url);
