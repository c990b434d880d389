// The entry `mcp-mount`: what users see of core, with the extensions that every server has.
import { addBuiltIn } from '#core';
import { TASKS } from '#tasks';

addBuiltIn(TASKS);

export * from '#core/public';
export type { TaskOptions, TaskStore } from '#tasks';
