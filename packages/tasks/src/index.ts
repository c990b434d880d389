export * from './store/task-store.js';
export type { TaskOptions } from './task-option.js';
export { TASKS, type TaskServerOptions } from './tasks-extension.js';
