import type { Reply } from '../../input/journal.js';
import type { InputRequest } from '../../protocol/input-types.js';
import { listOf, objectOf, omit } from '../../schema/walk.js';
import { isObject, type JsonObject } from '../../support/json.js';

/** The first revision whose forms have `mode`, titled choices and fields with several choices. */
const RICH_FORMS_VERSION = '2025-11-25';

/** A question in the terms that one client knows. */
export interface Translation {
  readonly request: InputRequest;
  /** Gives the client's reply in the terms of the original question. */
  readonly restore: (reply: Reply) => Reply;
}

type Entry = [name: string, field: JsonObject];

/** An older client gets titles as `enumNames`, and a checkbox for each of several choices. */
export function translate(request: InputRequest, protocolVersion: string): Translation {
  const { method, params } = request;
  const isOlder = protocolVersion < RICH_FORMS_VERSION;
  if (isOlder && method === 'sampling/createMessage') {
    const messages = listOf(params.messages).map(objectOf).flatMap(oneBlockEach);
    return { request: { method, params: { ...params, messages } }, restore: (reply) => reply };
  }
  if (!isOlder || params.mode !== 'form') return { request, restore: (reply) => reply };

  const form = objectOf(params.requestedSchema);
  const fields = Object.entries(objectOf(form.properties)) as Entry[];
  const lists = fields.filter(([, { type }]) => type === 'array');
  const required = listOf(form.required);
  const requestedSchema = {
    ...form,
    properties: Object.fromEntries(fields.flatMap(olderFields)),
    required: required.filter((name) => !lists.some(([list]) => list === name)),
  };
  return {
    request: { method, params: { message: params.message, requestedSchema } },
    restore(reply) {
      if ('failure' in reply) return reply;
      const given = reply.result.content ?? {};
      if (!isObject(given)) return reply;
      const content = lists.reduce((rest, list) => withList(rest, list, required.includes(list[0])), given);
      return { result: { ...reply.result, content } };
    },
  };
}

/** For an older client, a message to the client's model holds one block. */
function oneBlockEach(message: JsonObject): JsonObject[] {
  return [message.content].flat().map((content) => ({ ...message, content }));
}

function olderFields([name, field]: Entry): Entry[] {
  if (field.type === 'array') return checkboxes([name, field]).map(({ key, box }) => [key, box]);
  if (!field.oneOf) return [[name, field]];
  const choices = listOf(field.oneOf).map(objectOf);
  const named = { enum: choices.map((each) => each.const), enumNames: choices.map((each) => each.title) };
  return [[name, { ...omit(field, ['oneOf']), ...named }]];
}

function checkboxes([name, field]: Entry): { key: string; value: unknown; box: JsonObject }[] {
  const items = objectOf(field.items);
  const choices = items.anyOf ?? listOf(items.enum).map((value) => ({ const: value, title: value }));
  return (choices as { const: string; title: string }[]).map(({ const: value, title }) => ({
    key: `${name}[${value}]`,
    value,
    box: {
      type: 'boolean',
      title: `${(field.title as string | undefined) ?? name}: ${title}`,
      description: field.description,
      default: listOf(field.default).includes(value),
    },
  }));
}

/** Replaces a field's checkboxes with the list of those that are ticked. */
function withList(content: JsonObject, [name, field]: Entry, isRequired: boolean): JsonObject {
  const boxes = checkboxes([name, field]);
  const rest = omit(
    content,
    boxes.map(({ key }) => key),
  );
  const ticked = boxes.filter(({ key, box }) => (content[key] ?? box.default) === true);
  // Leaving out a field that has a default would tick again what the user has cleared.
  const isSkipped = ticked.length === 0 && !isRequired && field.default === undefined;
  return isSkipped ? rest : { ...rest, [name]: ticked.map(({ value }) => value) };
}
