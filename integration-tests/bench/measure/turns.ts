import type { Server } from '../harness/rig.js';
import type { Pace } from '../harness/wrk.js';
import type { Library } from '../servers/types.js';

export const SLICE_MS = 300;
const ROUNDS_PER_PEER_TURN = 3;
const WARM_UP = { calls: 10_000, leastCpuMicros: 1_500_000, mostCpuMicros: 5_000_000 };

/** One measurement of one server. Lower is better. */
export interface Sample extends Partial<Pace> {
  readonly value: number;
}

/** The median of some measurements, and the bounds of their middle half if there were several. */
export interface Spread {
  readonly median: number;
  readonly quartiles?: readonly [low: number, high: number];
}

export interface Figure {
  readonly value: Spread;
  /** To the floor, where there is one. */
  readonly ratio?: Spread;
  readonly pace?: Omit<Pace, 'replies'>;
}

export type Figures = Partial<Record<Library, Figure>>;

export interface Entrant {
  readonly column: Library;
  sample(): Promise<Sample>;
}

/** The other libraries are so far from the floor that a rougher figure does, and it saves minutes. */
export function isPeer(column: Library): boolean {
  return column !== 'floor' && column !== 'ours';
}

function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const quantile = (share: number): number => {
    const place = (sorted.length - 1) * share;
    const [below, above] = [sorted[Math.floor(place)]!, sorted[Math.ceil(place)]!];
    return below + (above - below) * (place % 1);
  };
  return { median: quantile(0.5), ...(sorted.length > 1 && { quartiles: [quantile(0.25), quantile(0.75)] }) };
}

export function figureOf(values: readonly number[], ratios?: readonly number[]): Figure {
  return { value: spreadOf(values), ...(ratios && { ratio: spreadOf(ratios) }) };
}

/**
 * Samples the entrants in turn, of which the first is the floor. Each round gives a ratio of its own,
 * so a slow spell of the machine falls on both of its sides.
 */
export async function takeTurns(entrants: readonly Entrant[], rounds: number): Promise<Figures> {
  const records = entrants.map((entrant) => ({ entrant, byRound: new Map<number, Sample>() }));
  for (let round = 0; round < rounds; round++) {
    for (const { entrant, byRound } of round % 2 === 0 ? records : records.toReversed()) {
      if (round % ROUNDS_PER_PEER_TURN === 0 || !isPeer(entrant.column))
        byRound.set(round, await entrant.sample());
    }
  }
  const floor = records[0]!.byRound;
  const figures: Figures = {};
  for (const { entrant, byRound } of records) {
    const samples = [...byRound.values()];
    const all = (key: keyof Sample): number[] => samples.map((sample) => sample[key]!);
    const ratios = [...byRound].map(([round, { value }]) => value / floor.get(round)!.value);
    const pace = { perSecond: spreadOf(all('perSecond')).median, p99Ms: spreadOf(all('p99Ms')).median };
    figures[entrant.column] = { ...figureOf(all('value'), ratios), ...(samples[0]!.perSecond && { pace }) };
  }
  return figures;
}

/** The CPU time that a server uses, and the HTTP requests that it gets, while `work` runs. */
export async function metered<T>(
  server: Server,
  work: () => Promise<T>,
): Promise<{ result: T; cpuMicros: number; requests: number }> {
  const before = await server.ask('usage');
  const result = await work();
  const after = await server.ask('usage');
  return {
    result,
    cpuMicros: after.cpuMicros - before.cpuMicros,
    requests: after.requests - before.requests,
  };
}

/** Goes by calls and CPU time, since the clock would leave a slow library, or any on a busy machine, unoptimised. */
export async function warmUp(server: Server, slice: () => Promise<{ replies: number }>): Promise<void> {
  await slice();
  await server.ask('age');
  let [used, calls] = [0, 0];
  while (used < (calls < WARM_UP.calls ? WARM_UP.mostCpuMicros : WARM_UP.leastCpuMicros)) {
    const { result, cpuMicros } = await metered(server, slice);
    used += cpuMicros;
    calls += result.replies;
  }
}
