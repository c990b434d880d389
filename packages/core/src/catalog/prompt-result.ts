import { UsageError } from '../protocol/errors.js';
import { isObject, type JsonObject } from '../support/json.js';
import { readBlock } from '../protocol/content.js';

/** Turns what a prompt's handler returned into its result. `description` is the one that the prompt is listed with. */
export function toPromptResult(value: unknown, label: string, description: string | undefined): JsonObject {
  const whole = isObject(value) && Array.isArray(value.messages) ? value : { messages: value };
  const own = whole.description ?? description;
  if (own !== undefined && typeof own !== 'string') {
    throw new UsageError(`${label} returned a description that is not a string.`);
  }
  const { messages, _meta } = whole;
  const list: unknown[] = Array.isArray(messages) ? messages : [{ role: 'user', content: messages }];
  return {
    description: own,
    messages: list.map((message) => toMessage(message, label)),
    ...(isObject(_meta) && { _meta }),
  };
}

function toMessage(value: unknown, label: string): JsonObject {
  if (isObject(value) && (value.role === 'user' || value.role === 'assistant')) {
    const { role, content } = value;
    const block = typeof content === 'string' ? { type: 'text', text: content } : readBlock(content, label);
    if (block) return { role, content: block };
  }
  throw new UsageError(
    `${label} must return a string, an array of { role: 'user' | 'assistant', content } messages, ` +
      'or { description, messages }.',
  );
}
