import { beforeAll, onTestFinished } from 'vitest';

let suiteCleanups;

/** Runs `cleanUp` when the current test has finished, or the suite that `beforeSuite` is setting up. */
export function whenFinished(cleanUp) {
  if (suiteCleanups) suiteCleanups.push(cleanUp);
  else onTestFinished(cleanUp);
}

/** Like `beforeAll`, but the servers, programs and clients that it starts last until the suite ends. */
export function beforeSuite(setUp, timeout) {
  beforeAll(async () => {
    const cleanups = (suiteCleanups = []);
    async function cleanUpAll() {
      for (const cleanUp of cleanups.toReversed()) await cleanUp();
    }
    try {
      await setUp();
    } catch (error) {
      await cleanUpAll();
      throw error;
    } finally {
      suiteCleanups = undefined;
    }
    return cleanUpAll;
  }, timeout);
}
