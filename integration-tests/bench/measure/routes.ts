import type { Rig } from '../harness/rig.js';
import { figureOf, takeTurns, type Figures } from './turns.js';

const CALLS = 2000;
const SEARCHES = 100;
const LOADS = 5;

/** For a case that has a target of its own, and no floor. */
function alone(values: readonly number[]): Figures {
  return { ours: figureOf(values) };
}

/** CPU time for a route's tool, in microseconds. The floor is a plain tool's call and an `app.inject`. */
export async function measureRouteTool(rig: Rig): Promise<Figures> {
  const entrants = [];
  for (const [column, command] of [
    ['floor', 'plainToolAndInject'],
    ['ours', 'routeTool'],
  ] as const) {
    const child = await rig.startRoutes();
    await child.ask(command, 10 * CALLS);
    entrants.push({ column, sample: async () => ({ value: await child.ask(command, CALLS) }) });
  }
  return takeTurns(entrants, rig.settings.rounds);
}

/** Milliseconds of CPU and MiB of heap to load and list GitHub's document, each time in a new process. */
export async function measureGitHub(rig: Rig): Promise<{ cpu: Figures; heap: Figures }> {
  const loads = [];
  while (loads.length < Math.min(LOADS, rig.settings.rounds)) {
    const child = await rig.startRoutes();
    loads.push(await child.ask('loadGitHub'));
    await child.stop();
  }
  return {
    cpu: alone(loads.map(({ cpuMs }) => cpuMs)),
    heap: alone(loads.map(({ heapBytes }) => heapBytes / 2 ** 20)),
  };
}

/** Milliseconds of CPU for a tenant's first list of `tools` tools, each time in a new process. */
export async function measureFirstList(rig: Rig, tools: number): Promise<Figures> {
  const times = [];
  while (times.length < Math.min(LOADS, rig.settings.rounds)) {
    const child = await rig.startRoutes();
    times.push((await child.ask('firstList', tools)) / 1000);
    await child.stop();
  }
  return alone(times);
}

/** Milliseconds of CPU for the first search among GitHub's tools, which reads them all, and for a later one. */
export async function measureSearch(rig: Rig): Promise<{ first: Figures; later: Figures }> {
  const child = await rig.startRoutes();
  const first = await child.ask('search', 1);
  await child.ask('search', SEARCHES);
  const later = [];
  while (later.length < rig.settings.rounds) later.push((await child.ask('search', SEARCHES)) / 1000);
  return { first: alone([first / 1000]), later: alone(later) };
}
