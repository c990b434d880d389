import type { Rig } from './harness/rig.js';
import { measureBackends, measureFullPostgres, measureTaskQueue } from './measure/backends.js';
import { measureBearer, measureLogin } from './measure/bearer.js';
import { measureEmit, measurePush, measureWebhooks } from './measure/events.js';
import {
  legacySearch,
  list,
  order,
  scan,
  search,
  smallestSearch,
  tenantSearch,
  type Prepare,
} from './measure/loads.js';
import { measureMemory, measureTenantMemory } from './measure/memory.js';
import { measureProduction } from './measure/production.js';
import { measureStart } from './measure/start.js';
import { httpEntrant, measureRequests } from './measure/requests.js';
import { measureFirstList, measureGitHub, measureRouteTool, measureSearch } from './measure/routes.js';
import { measureStdio } from './measure/stdio.js';
import { measureStreams, measureUpdate } from './measure/streams.js';
import { takeTurns, type Figures } from './measure/turns.js';
import type { Library } from './servers/types.js';

/** One line of the report. */
export interface Row {
  readonly work: string;
  readonly unit: 'µs' | 'ms' | 'KiB' | 'MiB';
  readonly figures: Figures;
  /** The most that ours may be: a ratio to the floor, or a value in the row's unit. */
  readonly target?: { readonly ratio: number } | { readonly value: number };
}

type Case = (rig: Rig) => Promise<Row[]>;

const PEERS: readonly Library[] = ['official', 'tmcp'];
const FASTIFY = { host: 'fastify', tools: 10 } as const;
/** "The same" and "flat", with room for the noise of a measurement. */
const UNCHANGED = 1.1;
/** The target for an ordinary call on Node's own sockets. */
const CALL = 1.15;

function single(
  work: string,
  unit: Row['unit'],
  measure: (rig: Rig) => Promise<Figures>,
  ratio?: number,
): Case {
  return async (rig) => [{ work, unit, figures: await measure(rig), ...(ratio && { target: { ratio } }) }];
}

function requests(
  work: string,
  prepare: Prepare,
  {
    peers,
    target,
    ...setup
  }: Partial<Parameters<typeof measureRequests>[1]> & { peers?: readonly Library[]; target?: number } = {},
): Case {
  return single(work, 'µs', (rig) => measureRequests(rig, { ...FASTIFY, ...setup }, prepare, peers), target);
}

function streams(size: number, peers?: readonly Library[]): Case {
  const open = `${size.toLocaleString('en')} streams`;
  return async (rig) => {
    const { heap, delivery, stall } = await measureStreams(rig, size, peers);
    return [
      { work: `Heap per listen stream, ${open}`, unit: 'KiB', figures: heap, target: { ratio: 1.3 } },
      { work: `CPU per delivered notice, ${open}`, unit: 'µs', figures: delivery, target: { ratio: 1.25 } },
      { work: `Event loop held by a notice to ${open}`, unit: 'ms', figures: stall, target: { value: 50 } },
    ];
  };
}

function legacy(work: string, genres: number): Case {
  const setup = { ...FASTIFY, library: 'ours' } as const;
  const measure = async (rig: Rig): Promise<Figures> => {
    const entrants = await Promise.all([
      httpEntrant(rig, setup, search({ genres }), 'floor'),
      httpEntrant(rig, setup, legacySearch(genres)),
    ]);
    return takeTurns(entrants, rig.settings.rounds);
  };
  return single(`${work}, against our 2026-07-28 call`, 'µs', measure, 1.15);
}

function onBackends(setting: string, measure: typeof measureBackends, ratio?: number): Case {
  return async (rig) => {
    const { notice, refresh, task } = await measure(rig);
    const works = { 'A notice to another replica': notice, 'A refresh': refresh, 'Time per task': task };
    return Object.entries(works).map(([work, figures]) => ({
      work: `${work} on ${setting}`,
      unit: 'µs',
      figures,
      ...(ratio && { target: { ratio } }),
    }));
  };
}

/** The rows that the README repeats. */
export const HEADLINES = [
  '`tools/call`, Fastify, 10 tools',
  '`tools/call`, Fastify, 1,000 tools',
  '`tools/call`, Express, 10 tools',
  'Heap per listen stream, 10,000 streams',
];

/** By the name that selects them on the command line. A name with `10x` is its namesake at ten times the size. */
export const CASES: Record<string, Case> = {
  call: requests('`tools/call`, Fastify, 10 tools', search(), { peers: PEERS, target: CALL }),
  smallest: requests('`tools/call`, Fastify, one short string', smallestSearch(), {
    hasOneArgument: true,
    target: CALL,
  }),
  express: requests('`tools/call`, Express, 10 tools', search(), {
    host: 'express',
    peers: PEERS,
    target: CALL,
  }),
  node: requests('`tools/call`, `node:http`, 10 tools', search(), { host: 'node', target: CALL }),
  fetch: requests('`tools/call`, fetch handler on Hono, 10 tools', search(), { host: 'fetch', target: CALL }),
  catalog: requests('`tools/call`, Fastify, 1,000 tools', search(), {
    tools: 1000,
    peers: PEERS,
    target: 1.25,
  }),
  list: requests('`tools/list`, 100 tools', list(100), { tools: 100, peers: PEERS, target: 1 }),
  'list-text': requests('`tools/list`, 100 tools, against a floor that keeps the text', list(100), {
    tools: 100,
    keepsListText: true,
  }),
  legacy: legacy('Call on a legacy session', 10),
  progress: requests('Call with 10 progress events', scan(10), { peers: PEERS }),
  jwt: single('Call with a cached JWT', 'µs', (rig) => measureBearer(rig, 10)),
  login: single(
    'Call with a token of `appLogin`, against ours with a cached JWT',
    'µs',
    measureLogin,
    UNCHANGED,
  ),
  question: requests('Question, both rounds', order(1), { peers: ['official'], target: 1.3 }),
  stdio: single('Call on stdio', 'µs', (rig) => measureStdio(rig, 10)),
  streams: streams(1000, PEERS),
  'streams-10x': streams(10_000, PEERS),
  update: single(
    'Update for 1 of 10,000 subscribers, against ours with 100',
    'µs',
    (rig) => measureUpdate(rig, 10_000),
    UNCHANGED,
  ),
  start: single('Start to first answer, 10 tools', 'ms', (rig) => measureStart(rig, 10, PEERS), 1.2),
  'start-10x': single('Start to first answer, 100 tools', 'ms', (rig) => measureStart(rig, 100, PEERS), 1.2),
  source: requests("Call of a source's tool, 1,000 tenants of 50 tools", tenantSearch(1000), {
    tools: 50,
    hasTenants: true,
    target: 1.25,
  }),
  async 'source-list'(rig) {
    const work = "CPU for a source's first list of 500 JSON Schema tools";
    return [{ work, unit: 'ms', figures: await measureFirstList(rig, 500), target: { value: 150 } }];
  },
  'source-memory': single(
    'Heap after 100,000 more tenants, against ours with a full source',
    'MiB',
    (rig) => measureTenantMemory(rig, 100_000),
    UNCHANGED,
  ),
  route: single("A route's tool, against a plain tool and an `app.inject`", 'µs', measureRouteTool, 1.25),
  production: single(
    "A tenant's route tool with `rateLimit`, `onCall` and `resultPages`, against the route over HTTP",
    'µs',
    measureProduction,
    1.6,
  ),
  async openapi(rig) {
    const { cpu, heap } = await measureGitHub(rig);
    return [
      {
        work: "CPU to load and list GitHub's OpenAPI document",
        unit: 'ms',
        figures: cpu,
        target: { value: 3000 },
      },
      {
        work: "Heap just after loading GitHub's document",
        unit: 'MiB',
        figures: heap,
        target: { value: 143 },
      },
    ];
  },
  async search(rig) {
    const { first, later } = await measureSearch(rig);
    return [
      { work: "`search_tools` among GitHub's 1,200 tools", unit: 'ms', figures: later, target: { value: 5 } },
      { work: 'The first `search_tools`, which builds the index', unit: 'ms', figures: first },
    ];
  },
  backends: onBackends('Postgres, against Redis', measureBackends),
  'postgres-queue': single(
    'Time per task on Postgres, against a bare `SKIP LOCKED` loop',
    'µs',
    measureTaskQueue,
    3,
  ),
  'postgres-full': onBackends('Postgres with a million records, against none', measureFullPostgres, 1.25),
  emit: single(
    'An `emit` beside 10,000 subscriptions of other tenants, against ours beside 100',
    'µs',
    (rig) => measureEmit(rig, 10_000),
    UNCHANGED,
  ),
  push: single(
    'CPU per pushed event, 1,000 streams, against our change notice',
    'µs',
    (rig) => measurePush(rig, 1000),
    1.5,
  ),
  webhooks: single(
    'Time per webhook on Redis, against a bare loop that signs and posts',
    'µs',
    measureWebhooks,
  ),
  'call-10x': requests('`tools/call`, Fastify, 10 times the arguments', search({ genres: 100 }), {
    target: 1.25,
  }),
  'express-10x': requests(
    '`tools/call`, Express, 10 times the tools and arguments',
    search({ genres: 100 }),
    { host: 'express', tools: 100, target: 1.25 },
  ),
  'catalog-10x': requests('`tools/call`, Fastify, 10,000 tools', search(), { tools: 10_000, target: 1.25 }),
  'list-10x': requests('`tools/list`, 1,000 tools', list(1000), { tools: 1000, target: 1 }),
  'legacy-10x': legacy('Legacy call, 10 times the arguments', 100),
  'progress-10x': requests('Call with 100 progress events', scan(100)),
  'jwt-10x': single('Call with a cached JWT of 100 scopes', 'µs', (rig) => measureBearer(rig, 100)),
  'question-10x': requests('10 questions at once, both rounds', order(10)),
  'stdio-10x': single('Call on stdio, 10 times the arguments', 'µs', (rig) => measureStdio(rig, 100)),
  memory: single(
    'Heap after a million calls, against ours before them',
    'MiB',
    (rig) => measureMemory(rig, 1_000_000),
    UNCHANGED,
  ),
};
