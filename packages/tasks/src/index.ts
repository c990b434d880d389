export type { TaskOptions } from './task-option.js';
export { TASKS, type TaskServerOptions, type TaskStore } from './tasks-extension.js';
