import { Notice } from '../protocol/notice.js';
import { detailsOf, type TaskState } from './task-state.js';

const TASK_TOPIC = 'task:';

export function topicOfTask(taskId: string): string {
  return TASK_TOPIC + taskId;
}

export function taskOfTopic(topic: string): string | undefined {
  return topic.startsWith(TASK_TOPIC) ? topic.slice(TASK_TOPIC.length) : undefined;
}

/** A task as it stood when it was read. Two reads may find it the same, which its sequence shows. */
export function taskNotice(task: TaskState): Notice {
  return new Notice(topicOfTask(task.taskId), 'notifications/tasks', detailsOf(task), task.updatedAt);
}
