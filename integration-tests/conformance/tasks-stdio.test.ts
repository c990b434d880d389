import { expect, test } from 'vitest';
import { startStdio } from '@mcp-mount/test-support/hosts';
import { textOf } from '@mcp-mount/test-support/messages';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { accept, WITH_TASKS, withTaskMethods } from '@mcp-mount/test-support/task-client';

test('a task asks and notifies on stdio, and does not keep the process from ending', async () => {
  const program = startStdio(new URL('server.ts', import.meta.url));
  const client = withTaskMethods(new StdioWireClient(program, { capabilities: WITH_TASKS }));
  const { taskId, inputRequests } = await client.asking(
    await client.start('confirm_delete', { filename: 'a.txt' }),
  );
  const stream = await client.listen({ taskIds: [taskId] });
  await client.update(taskId, { [Object.keys(inputRequests)[0]]: accept({ confirm: true }) });

  const { params } = await stream.inbox.take((message) => message.params?.status === 'completed');
  expect(textOf(params.result)).toBe('Deleted a.txt.');
  program.child.stdin.end();
  expect(await program.exited).toEqual([0, null]);
});
