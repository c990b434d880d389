import { objectOf } from '../schema/walk.js';
import { quote, type JsonObject } from '../support/json.js';
import { warnOnce } from '../support/warn-once.js';
import type { Item } from './item.js';
import type { CatalogServer } from './namespace.js';
import { Tool } from './tool.js';

// The protocol allows more in names than the APIs of model providers do, to which clients pass them on.
const TOOL_NAME = /^[\w-]{1,64}$/;
const FIELD_NAME = /^[\w.-]{1,64}$/;

/** The warning for a tool whose name, or the name of one of its fields, providers are reported to refuse. */
export function refusedNames(name: string, inputSchema: JsonObject): string | undefined {
  const fields = Object.keys(objectOf(inputSchema.properties)).filter((field) => !FIELD_NAME.test(field));
  const refused = fields.map((field) => `its field ${quote(field)}`);
  if (!TOOL_NAME.test(name)) refused.unshift('its name');
  if (refused.length === 0) return undefined;
  return (
    `Tool ${quote(name)}: some model providers are reported to refuse ${refused.join(' and ')}. ` +
    'Use at most 64 letters, digits, "_" and "-".'
  );
}

export function warnOfRefusedNames(item: Item, server: CatalogServer, prefix = ''): void {
  const warning = item instanceof Tool && refusedNames(prefix + item.name, item.input.json);
  if (warning) warnOnce(server, server.log, warning);
}
