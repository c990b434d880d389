import { setTimeout as delay } from 'node:timers/promises';
import type { Deployment, Replica } from './deployment.js';
import type { Ledger } from './ledger.js';
import { Random } from './random.js';

/** After this part of the run, one replica is only paused, so that its heap has a long life to show. */
const STEADY_FROM = 0.3;

type Fault = [name: string, cause: () => Promise<void>];

/** The replicas and the database each have a schedule, and the two overlap. Resolves when all is running again. */
export async function causeFaults(
  { database, replicas }: Deployment,
  ledger: Ledger,
  seed: string,
  durationMs: number,
): Promise<void> {
  const startedAt = Date.now();
  const steady = new Random(`${seed} steady`).pick(replicas);

  async function restart(replica: Replica, signal: 'SIGTERM' | 'SIGKILL', downMs: number): Promise<void> {
    await replica.program.stop(signal);
    await delay(downMs);
    await replica.start();
  }

  function replicaFault(random: Random): Fault {
    const replica = random.pick(replicas);
    // Up to well past the ten seconds that a task's lock lasts.
    const ms = random.between(1000, 18_000);
    const pause: Fault = ['replica paused', () => replica.program.pause(ms)];
    const fault = random.pick<Fault>([
      pause,
      ['replica killed', () => restart(replica, 'SIGKILL', ms / 4)],
      ['replica restarted', () => restart(replica, 'SIGTERM', 0)],
    ]);
    return replica === steady && Date.now() - startedAt > durationMs * STEADY_FROM ? pause : fault;
  }

  function databaseFault(random: Random): Fault {
    const ms = random.between(1000, 16_000);
    return random.pick<Fault>([
      [`${database.name} paused`, () => database.pause(ms)],
      [`${database.name} killed`, () => database.crash(ms / 2)],
      [`${database.name} failed over`, () => database.failOver(false)],
      [`${database.name} failed over in silence`, () => database.failOver(true)],
    ]);
  }

  async function follow(
    random: Random,
    next: (random: Random) => Fault,
    longestCalmMs: number,
  ): Promise<void> {
    for (;;) {
      const calmMs = random.between(5000, longestCalmMs);
      if (Date.now() + calmMs > startedAt + durationMs) return;
      await delay(calmMs);
      const [name, cause] = next(random);
      console.log(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(5)} s  ${name}`);
      ledger.count('Faults', name);
      await cause();
    }
  }

  await Promise.all([
    follow(new Random(`${seed} replicas`), replicaFault, 30_000),
    follow(new Random(`${seed} ${database.name}`), databaseFault, 45_000),
    delay(durationMs),
  ]);
}
