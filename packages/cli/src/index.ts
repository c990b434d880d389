import { pathToFileURL } from 'node:url';
import { readCommand, USAGE, type Command } from './arguments.js';
import { entryPath } from './entry.js';
import { describeError, CommandError } from './errors.js';
import { otherInstallation, ownVersion } from './installation.js';

async function perform(command: Command): Promise<void> {
  if (command.name === 'help') return console.log(USAGE);
  if (command.name === 'version') return console.log(ownVersion());
  if (command.name === 'check') return (await import('./check/check.js')).check(command);

  const other = otherInstallation(entryPath(command.file));
  if (other) await import(pathToFileURL(other).href);
  else if (command.name === 'dev') await (await import('./dev/dev.js')).dev(command);
  else await (await import('./run.js')).run(command);
}

try {
  await perform(readCommand(process.argv.slice(2)));
} catch (error) {
  console.error(`mcp-mount: ${describeError(error)}`);
  process.exit(error instanceof CommandError ? error.exitCode : 1);
}
