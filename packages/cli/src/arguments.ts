import { parseArgs } from 'node:util';
import { CommandError } from './errors.js';

const DEV_PORT = 3000;

export const USAGE = `Usage:
  mcp-mount dev <file> [--port N] [--no-inspector]
  mcp-mount run <file> [--port N]
  mcp-mount check <url> [--token T] [--lock FILE [--update]] [--json]

<file> is TypeScript or JavaScript whose default export is an McpServer.

Commands:
  dev    Serve it at http://127.0.0.1:${DEV_PORT}/mcp, restart on edits, print each request,
         and start the MCP Inspector.
  run    Serve it on stdio.
  check  Test a deployed endpoint: its sign-in, proxy, replicas and tools.

Options:
  -p, --port N     Serve at http://127.0.0.1:N/mcp. 0 takes a free port.
  --no-inspector   Do not start the Inspector.
  --token T        A bearer token for the endpoint.
  --lock FILE      Fail if the tools break the contract in this file.
  --update         Write that file from the tools.
  --json           Print the findings as JSON.
  -h, --help       Print this help.
  -v, --version    Print the version.`;

export interface DevCommand {
  name: 'dev';
  file: string;
  port: number;
  wantsInspector: boolean;
}

export interface RunCommand {
  name: 'run';
  file: string;
  port: number | undefined;
}

export interface CheckCommand {
  name: 'check';
  url: string;
  token: string | undefined;
  lock: string | undefined;
  updatesLock: boolean;
  printsJson: boolean;
}

export type Command = DevCommand | RunCommand | CheckCommand | { name: 'help' } | { name: 'version' };

const OPTIONS = {
  port: { type: 'string', short: 'p' },
  'no-inspector': { type: 'boolean' },
  token: { type: 'string' },
  lock: { type: 'string' },
  update: { type: 'boolean' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

const OPTIONS_OF: Record<string, readonly string[]> = {
  dev: ['port', 'no-inspector'],
  run: ['port'],
  check: ['token', 'lock', 'update', 'json'],
};

type Parsed = ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>>;

function misuse(problem: string): CommandError {
  return new CommandError(`${problem}\n\n${USAGE}`, 2);
}

function parse(args: string[]): Parsed {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    // What follows Node's first sentence is advice on arguments that begin with a dash.
    throw misuse(`${(error as Error).message.split(/\.\s/)[0]}.`);
  }
}

function readPort(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw misuse(`--port takes a number from 0 to 65535, not "${text}".`);
}

function readCheck({
  values: { token, lock, update, json },
  positionals: [, url, extra],
}: Parsed): CheckCommand {
  const parsed = URL.parse(url ?? '');
  if (!parsed || !/^https?:$/.test(parsed.protocol) || extra !== undefined)
    throw misuse("Give the endpoint's whole URL, and only that: mcp-mount check https://app.example/mcp");
  if (parsed.username || parsed.password) throw misuse('Leave credentials out of the URL, and give --token.');
  if (token !== undefined && !/^[!-~]+$/.test(token.trim()))
    throw misuse(
      '--token is empty, or has a space or a character beyond ASCII. Give the token alone, without "Bearer".',
    );
  if (lock === '' || (update && !lock)) throw misuse('Name the lock file: --lock mcp.lock.json');
  return {
    name: 'check',
    url: parsed.href,
    token: token?.trim(),
    lock,
    updatesLock: !!update,
    printsJson: !!json,
  };
}

function checkOptionsOf(name: string, { values }: Parsed): void {
  const stray = Object.keys(values).find((option) => !OPTIONS_OF[name]!.includes(option));
  if (stray === undefined) return;
  const owners = Object.keys(OPTIONS_OF).filter((command) => OPTIONS_OF[command]!.includes(stray));
  throw misuse(`--${stray} is an option of ${owners.join(' and ')}.`);
}

export function readCommand(args: string[]): Command {
  const parsed = parse(args);
  const { values, positionals } = parsed;
  const [name, file, extra] = positionals;
  if (values.help || name === 'help') return { name: 'help' };
  if (values.version) return { name: 'version' };

  if (name === undefined) throw misuse('Give a command: dev, run or check.');
  if (!Object.hasOwn(OPTIONS_OF, name)) throw misuse(`Unknown command "${name}". Use dev, run or check.`);
  checkOptionsOf(name, parsed);
  if (name === 'check') return readCheck(parsed);
  if (file === undefined) throw misuse(`Name the server's file: mcp-mount ${name} server.ts`);
  if (extra !== undefined) throw misuse(`Unexpected argument "${extra}". Name one file.`);
  const port = readPort(values.port);

  if (name === 'run') return { name, file, port };
  return { name: 'dev', file, port: port ?? DEV_PORT, wantsInspector: !values['no-inspector'] };
}
