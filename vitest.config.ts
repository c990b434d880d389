import { defaultExclude, defineConfig } from 'vitest/config';
import { splitByIsolation } from './test-support/src/isolation.js';

const UNIT = 'packages/*/src/**/*.test.ts';
const RUN = { globalSetup: 'test-support/src/global-setup.ts' };

/** For `npm run test:install`: these pack the library, and install it and other packages from the registry. */
const INSTALL = ['integration-tests/packaging/{install,projects}.test.ts'];

const ALL = {
  integration: ['integration-tests/**/*.test.ts'],
  packages: [UNIT, 'packages/*/test/**/*.test.ts'],
  run: RUN,
};

/** For `npm run test:quick`: the protocol on every host, in under a minute, with no other program. */
const QUICK = {
  integration: ['integration-tests/bookshop.test.ts', 'integration-tests/public-api/*.test.ts'],
  packages: [
    UNIT,
    'packages/testing/test/*.test.ts',
    'packages/core/test/context/*.test.ts',
    'packages/core/test/asking/{forms,rounds}.test.ts',
    'packages/core/test/auth/{access,bearer,identify}.test.ts',
    'packages/core/test/server/{handshake,lists,middleware,prompts,registration,results,sessions}.test.ts',
    'packages/tasks/test/lifecycle.test.ts',
  ],
  run: { provide: { programs: {} } },
};

const SETTINGS = {
  // Generous, since a timeout is there to end a hang and not to measure speed.
  testTimeout: 60_000,
  hookTimeout: 120_000,
  expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
  execArgv: ['--expose-gc'],
  // Load the built package as Node does for users, untransformed.
  server: { deps: { external: [/\/packages\/\w+\/dist\//] } },
};

// Node parses extra certificates at each start, which is most of that start. Only the installs reach past loopback.
const ON_LOOPBACK = { ...SETTINGS, env: { NODE_EXTRA_CA_CERTS: '' } };

export default defineConfig(({ mode }) => {
  if (mode === 'install') return { test: { ...RUN, ...SETTINGS, maxWorkers: '100%', include: INSTALL } };
  const { integration, packages, run } = mode === 'quick' ? QUICK : ALL;
  const { isolated, shared } = splitByIsolation(packages);
  return {
    test: {
      ...run,
      // The default leaves a core idle, which doubles the run on a machine with two.
      maxWorkers: '100%',
      projects: [
        {
          test: {
            ...ON_LOOPBACK,
            name: 'integration',
            include: integration,
            exclude: [...defaultExclude, ...INSTALL],
          },
        },
        { test: { ...ON_LOOPBACK, name: 'isolated', include: isolated } },
        { test: { ...ON_LOOPBACK, name: 'shared', include: shared, isolate: false } },
      ],
    },
  };
});
