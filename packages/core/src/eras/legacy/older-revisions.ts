import type { ClientResponse } from '../../call/asking/journal.js';
import type { InputRequest } from '../../protocol/input-types.js';
import { listOf, objectOf, omit } from '../../schema/walk.js';
import { isObject, type JsonObject } from '../../support/json.js';
import { revisionHas } from '../versions.js';

// Handlers speak the newest revision. This file puts their content and their questions in an older one's terms.

/** A question in the terms that one client knows. */
export interface Translation {
  readonly request: InputRequest;
  /** Gives the client's reply in the terms of the original question. */
  readonly restore: (reply: ClientResponse) => ClientResponse;
}

type Entry = [name: string, field: JsonObject];

/**
 * Replaces the blocks that this revision lacks with text, in a tool's result, a prompt or a sampling request.
 * A client refuses the whole message if it holds one such block.
 */
export function translateContent(value: JsonObject, version: string): JsonObject {
  if (revisionHas(version, 'resourceLinks')) return value;
  const { content, messages } = value;
  if (Array.isArray(content))
    return { ...value, content: content.map((block) => olderBlock(block, version)) };
  if (!Array.isArray(messages)) return value;
  const convert = (message: JsonObject): JsonObject => ({
    ...message,
    content: olderBlock(message.content, version),
  });
  return { ...value, messages: messages.map(convert) };
}

function olderBlock(block: unknown, version: string): unknown {
  if (!isObject(block)) return block;
  const asText = (text: string): JsonObject => ({ type: 'text', text, annotations: block.annotations });
  if (block.type === 'resource_link') return asText(`${String(block.name)}: ${String(block.uri)}`);
  if (block.type !== 'audio' || revisionHas(version, 'audio')) return block;
  return asText(
    `Audio (${String(block.mimeType)}) was left out, because this client's version of MCP has none.`,
  );
}

export function translateQuestion({ method, params }: InputRequest, version: string): Translation {
  if (params.mode === 'form' && !revisionHas(version, 'richForms')) return olderForm({ method, params });
  const splits = method === 'sampling/createMessage' && !revisionHas(version, 'samplingArrays');
  const split = splits
    ? { ...params, messages: listOf(params.messages).map(objectOf).flatMap(oneBlockEach) }
    : params;
  return { request: { method, params: translateContent(split, version) }, restore: (reply) => reply };
}

/** An older client gets titles as `enumNames`, and a checkbox for each of several choices. */
function olderForm({ method, params }: InputRequest): Translation {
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
