import type { ListedTool } from '#core';
import type { CheckCommand } from '../arguments.js';
import { checkCatalog } from './catalog.js';
import { LegacyClient, ModernClient } from './client.js';
import { breaksOf } from './contract.js';
import { checkEras } from './eras.js';
import { readLock, writeLock } from './lock-file.js';
import { checkReplicas } from './replicas.js';
import { Failure, Report } from './report.js';
import { checkSignIn } from './sign-in.js';
import { checkLegacyStream, checkModernStream } from './streams.js';

const UNLISTED =
  'since the tools could not be listed. Give --token if the endpoint needs one, and mend any other error.';

/** Gives the tools, if they could be listed. */
async function checkEndpoint(
  { url, token }: CheckCommand,
  report: Report,
): Promise<ListedTool[] | undefined> {
  const anonymous = await new ModernClient(url).ask('server/discover');
  // A mount that lets anonymous callers in shows its challenge only for a token that it refuses.
  const refusal = anonymous.json?.result
    ? await new ModernClient(url, 'mcp-mount-check').ask('server/discover')
    : anonymous;
  if (refusal.status === 401) await report.attempt(checkSignIn(url, refusal, report));
  if (refusal.status === 401 && token === undefined) {
    const skipped =
      refusal === anonymous
        ? 'both eras, streams, replicas and tools, since the endpoint needs a token'
        : 'the tools that only a signed-in caller sees';
    report.warn(`Skipped ${skipped}. Give --token.`);
    if (refusal === anonymous) return undefined;
  }

  const [modern, legacy] = [new ModernClient(url, token), new LegacyClient(url, token)];
  const [tools, legacyTools] = await checkEras(modern, legacy, report);
  await Promise.all([
    tools && report.attempt(checkModernStream(modern)),
    legacyTools && report.attempt(checkLegacyStream(legacy)),
  ]);
  if (legacyTools) await report.attempt(checkReplicas(legacy, report));
  if (tools) checkCatalog(tools, report);
  return tools;
}

async function compareWithLock(path: string, tools: ListedTool[] | undefined, report: Report): Promise<void> {
  const locked = await readLock(path);
  if (!tools) throw new Failure(`Did not compare ${path}, ${UNLISTED}`);
  for (const each of breaksOf(locked, tools)) report.error(`${each} Undo that, or accept it with --update.`);
}

async function updateLock(path: string, tools: ListedTool[] | undefined): Promise<void> {
  if (!tools) throw new Failure(`Did not write ${path}, ${UNLISTED}`);
  await writeLock(path, tools);
}

export async function examine(command: CheckCommand): Promise<Report> {
  const { lock, updatesLock } = command;
  const report = new Report();
  const tools = await report.attempt(checkEndpoint(command, report));
  if (lock)
    await report.attempt(updatesLock ? updateLock(lock, tools) : compareWithLock(lock, tools, report));
  return report;
}

/** Prints what is wrong with a deployment, and sets the exit code. */
export async function check(command: CheckCommand): Promise<void> {
  const report = await examine(command);
  console.log(command.printsJson ? JSON.stringify({ findings: report.findings }, null, 2) : report.toText());
  process.exitCode = report.hasErrors ? 1 : 0;
}
