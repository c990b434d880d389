import type { Catalog } from '../catalog/catalog.js';
import type { Prompt } from '../catalog/prompt.js';
import type { Resource } from '../catalog/resource.js';
import type { Entry } from '../catalog/section.js';
import type { MethodResult } from '../call/method-result.js';
import type { Frame } from '../call/frame.js';
import { invalidParams, UsageError } from '../protocol/errors.js';
import { objectParam, stringParam, uriParam } from '../protocol/params.js';
import { isStringArray, quote, type JsonObject } from '../support/json.js';
import { serveEntry } from './included.js';
import { openPrompt } from './prompts.js';

/** The specification's limit for one answer. */
const MAX_VALUES = 100;

export async function complete(catalog: Catalog, frame: Frame): Promise<MethodResult> {
  const entry = await findTarget(catalog, objectParam(frame.request.params, 'ref'), frame);
  return serveEntry(entry, frame, (inner) => suggest(entry.item, inner));
}

async function suggest(
  item: Prompt | Resource,
  { request: { params }, context }: Frame,
): Promise<JsonObject> {
  const argument = objectParam(params, 'argument');
  const name = stringParam(argument, 'name');
  const typed = stringParam(argument, 'value');
  const chosen = objectParam(objectParam(params, 'context'), 'arguments');
  if (!isStringArray(Object.values(chosen)))
    throw invalidParams('"context.arguments" must hold only strings.');

  const values = (await item.completers.get(name)?.(typed, context, chosen as Record<string, string>)) ?? [];
  if (!isStringArray(values))
    throw new UsageError(`${item.label}: complete.${name} must give an array of strings.`);
  const total = values.length;
  return { completion: { values: values.slice(0, MAX_VALUES), total, hasMore: total > MAX_VALUES } };
}

async function findTarget(
  catalog: Catalog,
  ref: JsonObject,
  frame: Frame,
): Promise<Entry<Prompt | Resource>> {
  if (ref.type === 'ref/prompt') return openPrompt(catalog, stringParam(ref, 'name'), frame);
  if (ref.type !== 'ref/resource') {
    throw invalidParams(`"ref.type" must be "ref/prompt" or "ref/resource", but is ${quote(ref.type)}.`);
  }
  const uri = uriParam(ref);
  const { auth } = frame.call;
  const entry = await catalog.viewOf(frame).find((section) => section.definedResource(uri, auth));
  if (!entry) throw invalidParams(`Unknown resource template: ${uri}`);
  entry.item.requireScopes(auth);
  return entry;
}
