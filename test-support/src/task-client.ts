import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { CAPABILITIES } from './messages.js';

export const EXTENSION = 'io.modelcontextprotocol/tasks';
export const WITH_TASKS = { ...CAPABILITIES, extensions: { [EXTENSION]: {} } };
export const ENDINGS = ['completed', 'failed', 'cancelled'];

export const accept = (content) => ({ action: 'accept', content });

/** Adds the extension's methods to a wire client. */
export function withTaskMethods(client) {
  const get = (taskId) => client.result('tasks/get', { taskId });
  async function until(taskId, test) {
    let task;
    let polls = 0;
    async function isReached() {
      // Ever less often, since the polls of a long wait would take more CPU than the task.
      if (polls++ > 0) await delay(Math.min(polls * 3, 150));
      task = await get(taskId);
      return test(task) || ENDINGS.includes(task.status);
    }
    await expect.poll(isReached, { timeout: 50_000, interval: 10 }).toBe(true);
    return task;
  }
  return Object.assign(client, {
    get,
    start: async (name, args) => (await client.call(name, args)).taskId,
    update: (taskId, inputResponses) => client.result('tasks/update', { taskId, inputResponses }),
    cancel: (taskId) => client.result('tasks/cancel', { taskId }),
    /** Polls until the task passes the test, or is over. */
    until,
    asking: (taskId) => until(taskId, ({ status }) => status === 'input_required'),
    ended: (taskId) => until(taskId, () => false),
  });
}
