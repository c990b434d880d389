import { dirname, resolve } from 'node:path';
import type { DevCommand } from '../arguments.js';
import { CommandError } from '../errors.js';
import { endpointUrl, listen } from '../listen.js';
import { stopRequested } from '../signals.js';
import { Edits } from './edits.js';
import { Gate } from './gate.js';
import { runInspector } from './inspector.js';
import { ServerProcess } from './server-process.js';

/** Serves the file from a child process, and replaces that after each edit, until it is told to stop. */
export async function dev({ file, port, wantsInspector }: DevCommand): Promise<void> {
  const stopping = stopRequested();
  const gate = new Gate();
  const url = endpointUrl(await listen(gate.listener, port));
  let hasServed = false;

  async function follow(server: ServerProcess, edits: Edits, isFirst: boolean): Promise<void> {
    if (await server.isReady) {
      gate.passTo((socket) => server.take(socket));
      await edits.watching();
      console.log(`Serving ${file} at ${url}`);
      if (wantsInspector && !hasServed) void runInspector(file, url);
      hasServed = true;
    }
    const failure = await server.ended;
    if (!failure) return;
    // No edit is under way yet, so the command most likely names the wrong file.
    if (isFirst && failure.hasNoServer) throw new CommandError(failure.message);
    gate.refuse();
    // The mend may be a file that does not exist yet.
    for (const folder of [resolve('.'), resolve(dirname(file))]) edits.watchFolder(folder);
    await edits.watching();
    console.error(`${failure.message}\nWaiting for an edit.`);
  }

  for (let isFirst = true; ; isFirst = false) {
    const edits = new Edits();
    const server = new ServerProcess(file, (path) => edits.watchFile(path));
    const editedOrStopped = Promise.race([edits.first, stopping]);
    const edited = await Promise.race([
      editedOrStopped,
      follow(server, edits, isFirst).then(() => editedOrStopped),
    ]);
    if (edited) console.log(`${edited} changed. Restarting.`);
    gate.hold();
    await Promise.all([server.stop(), edits.close()]);
    if (!edited) process.exit();
  }
}
