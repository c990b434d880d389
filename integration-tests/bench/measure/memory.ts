import type { Rig } from '../harness/rig.js';
import { runWrk } from '../harness/wrk.js';
import { search, tenantSearch } from './loads.js';
import { figureOf, metered, warmUp, type Figures } from './turns.js';

const MIB = 1024 * 1024;
/** The default `maxKeys` of a source. */
const KEPT_TENANTS = 1000;

function growth(before: number, after: number): Figures {
  return { floor: figureOf([before / MIB]), ours: figureOf([after / MIB], [after / before]) };
}

/** MiB of heap after `calls` more calls. The floor is the same server once it is warm. */
export async function measureMemory(rig: Rig, calls: number): Promise<Figures> {
  const { server, port } = await rig.startServer({ library: 'ours', host: 'fastify', tools: 10 });
  const load = await search()(port);
  const slice = () => runWrk(port, load, 1000);
  await warmUp(server, slice);
  const before = await server.ask('heap');
  for (let served = 0; served < calls;) {
    served += (await metered(server, slice)).requests;
  }
  return growth(before, await server.ask('heap'));
}

/** MiB of heap after a call from each of `count` new tenants. The floor is the same server once its source is full. */
export async function measureTenantMemory(rig: Rig, count: number): Promise<Figures> {
  const { server, port } = await rig.startServer({
    library: 'ours',
    host: 'fastify',
    tools: 10,
    hasTenants: true,
  });
  const load = await tenantSearch(KEPT_TENANTS)(port);
  let first = KEPT_TENANTS;
  const pass = async (tenants: number): Promise<number> => {
    for (const last = first + tenants; first < last;) {
      first += (await runWrk(port, { ...load, tenants: { first, count } }, 1000)).replies;
    }
    return server.ask('heap');
  };
  return growth(await pass(KEPT_TENANTS), await pass(count));
}
