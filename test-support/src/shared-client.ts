import { beforeEach, describe } from 'vitest';
import { beforeSuite } from './cleanup.js';
import { ALL_TARGETS, ERA_TARGETS, TARGETS } from './hosts.js';

/**
 * Defines the same tests on each target. They share one server, which serves this
 * module, and get its client as `({ client })`, or as the second parameter with `test.for`.
 */
export function describeTargets(moduleUrl, defineTests, { targets = TARGETS, ...options } = {}) {
  describe.each(targets)('on $name', (target) => {
    let client;
    beforeSuite(async () => {
      client = await target.connect(moduleUrl, options);
    });
    beforeEach((context) => {
      context.client = client;
    });
    defineTests(target);
  });
}

/** The same once for each era, for a feature that does not depend on the transport. */
export function describeEras(moduleUrl, defineTests, options) {
  describeTargets(moduleUrl, defineTests, { ...options, targets: ERA_TARGETS });
}

/** The same on every host, for the contract that all hosts share. */
export function describeAllTargets(moduleUrl, defineTests, options) {
  describeTargets(moduleUrl, defineTests, { ...options, targets: ALL_TARGETS });
}
