import { defineConfig } from 'vitest/config';

const UNIT = 'packages/*/src/**/*.test.ts';

const ALL = {
  include: [UNIT, 'packages/*/test/**/*.test.ts', 'integration-tests/**/*.test.ts'],
  globalSetup: 'test-support/src/global-setup.ts',
};

/** For `npm run test:quick`: the protocol on every host, in under a minute, with no other program. */
const QUICK = {
  include: [
    UNIT,
    'integration-tests/bookshop.test.ts',
    'integration-tests/public-api/*.test.ts',
    'packages/testing/test/*.test.ts',
    'packages/core/test/context/*.test.ts',
    'packages/core/test/asking/{forms,rounds}.test.ts',
    'packages/core/test/auth/{access,bearer,identify}.test.ts',
    'packages/core/test/server/{handshake,lists,middleware,prompts,registration,results,sessions}.test.ts',
    'packages/tasks/test/lifecycle.test.ts',
  ],
  provide: { programs: {} },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === 'quick' ? QUICK : ALL),
    // Generous, since a timeout is there to end a hang and not to measure speed.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
    // The default leaves a core idle, which doubles the run on a machine with two.
    maxWorkers: '100%',
    execArgv: ['--expose-gc'],
    // Load the built package as Node does for users, untransformed.
    server: { deps: { external: [/\/packages\/\w+\/dist\//] } },
  },
}));
