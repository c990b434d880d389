import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { describe, expect, test } from 'vitest';
import { addTasks } from './fixture/tasks.js';
import { textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { accept } from '@mcp-mount/test-support/task-client';
import { serve } from '@mcp-mount/test-support/task-sites';

describe('the official client, with tasks', () => {
  test('sees a task through its question, its failure or its cancellation', async () => {
    const tasks = new TasksClientExtension();
    await connectOfficial((await serve(addTasks)).url, { extensions: [tasks] });
    const start = async (name, args = {}) => (await tasks.callTool({ name, arguments: args })).task.taskId;
    async function onUpdate({ taskId, inputRequests = {} }) {
      for (const key of Object.keys(inputRequests))
        await tasks.update(taskId, { [key]: accept({ confirm: true }) });
    }
    const ended = (taskId) => tasks.waitFor(taskId, { pollIntervalMs: 10, onUpdate });

    const { result } = await ended(await start('confirm_delete', { filename: 'a.txt' }));
    expect(textOf(result)).toBe('Deleted a.txt.');
    expect(await ended(await start('protocol_error_job'))).toMatchObject({
      status: 'failed',
      error: { code: -32603 },
    });
    const slow = await start('slow_compute', { seconds: 600 });
    await tasks.cancel(slow);
    expect((await ended(slow)).status).toBe('cancelled');
  });
});
