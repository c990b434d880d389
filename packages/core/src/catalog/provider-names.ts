import { objectOf } from '../schema/walk.js';
import { quote } from '../support/json.js';
import { warnOnce } from '../support/warn-once.js';
import type { Item } from './item.js';
import type { CatalogServer } from './namespace.js';
import { Tool } from './tool.js';

// The protocol allows more in names than the APIs of model providers do, to which clients pass them on.
const TOOL_NAME = /^[\w-]{1,64}$/;
const FIELD_NAME = /^[\w.-]{1,64}$/;

/** Warns of a tool whose name, or the name of one of its fields, providers are reported to refuse. */
export function warnOfRefusedNames(item: Item, server: CatalogServer, prefix = ''): void {
  if (!(item instanceof Tool)) return;
  const name = prefix + item.name;
  const fields = Object.keys(objectOf(item.input.json.properties)).filter((field) => !FIELD_NAME.test(field));
  const refused = fields.map((field) => `its field ${quote(field)}`);
  if (!TOOL_NAME.test(name)) refused.unshift('its name');
  if (refused.length === 0) return;
  warnOnce(
    server,
    server.log,
    `Tool ${quote(name)}: some model providers are reported to refuse ${refused.join(' and ')}. ` +
      'Use at most 64 letters, digits, "_" and "-".',
  );
}
