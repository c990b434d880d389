import type { Rig } from '../harness/rig.js';
import { runWrk } from '../harness/wrk.js';
import type { Library, Setup } from '../servers/types.js';
import type { Prepare } from './loads.js';
import { isPeer, metered, SLICE_MS, takeTurns, warmUp, type Entrant, type Figures } from './turns.js';

/** Starts a server and warms it up. Gives the function that samples its CPU time for a call. */
async function warmServer(
  rig: Rig,
  setup: Setup,
  prepare: Prepare,
  column: Library,
): Promise<Entrant['sample']> {
  const { server, port } = await rig.startServer(setup, column);
  const load = await prepare(port);
  const requestsPerCall = load.secondRound ? 2 : 1;
  const slice = () => runWrk(port, load, SLICE_MS);
  await warmUp(server, slice);
  return async () => {
    // The server does the counting, since it also works on the requests that wrk leaves when it stops.
    const { result, cpuMicros, requests } = await metered(server, slice);
    return { value: (cpuMicros / requests) * requestsPerCall, ...result };
  };
}

/** One set-up, whose samples come from each of its processes in turn. A profile is of a single process. */
export async function httpEntrant(
  rig: Rig,
  setup: Setup,
  prepare: Prepare,
  column = setup.library,
): Promise<Entrant> {
  const samplers: Entrant['sample'][] = [];
  const count = rig.settings.profile || isPeer(column) ? 1 : rig.settings.processes;
  while (samplers.length < count) samplers.push(await warmServer(rig, setup, prepare, column));
  let turn = 0;
  return { column, sample: () => samplers[turn++ % count]!() };
}

/** CPU time for one call over HTTP, in microseconds. */
export async function measureRequests(
  rig: Rig,
  setup: Omit<Setup, 'library'>,
  prepare: Prepare,
  peers?: readonly Library[],
): Promise<Figures> {
  const entrants = await Promise.all(
    rig.libraries(peers).map((library) => httpEntrant(rig, { ...setup, library }, prepare)),
  );
  return takeTurns(entrants, rig.settings.rounds);
}
