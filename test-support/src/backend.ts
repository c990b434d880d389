import { onTestFinished } from 'vitest';
import { CONNECT } from '@mcp-mount/core';
import { recordingLogger } from './logger.js';

/** Connects to a backend as a server does, and records what it is told. */
export async function connectBackend(backend, serverName = 'Shop') {
  const user = { messages: [], recoveries: 0, log: recordingLogger() };
  user.connection = await backend[CONNECT]({
    serverName,
    log: user.log,
    onMessage: (message) => user.messages.push(message),
    onRecovered: () => user.recoveries++,
  });
  onTestFinished(() => user.connection.close());
  return user;
}
