import { UsageError } from '../protocol/errors.js';
import { quote } from '../support/json.js';
import type { Item } from './item.js';
import type { Resource } from './resource.js';

/** A resource, and the item that serves it: a tool that it comes with, or the resource itself. */
export type UriOwner = readonly [resource: Resource, by: Item];

/** Takes two owners of one URI, and throws unless they serve the same resource. */
export function checkSameResource([resource, by]: UriOwner, [other, otherBy]: UriOwner): void {
  if (resource === other) return;
  throw new UsageError(
    `${by.label} and ${otherBy.label} serve different things under the URI ${quote(resource.name)}. ` +
      'Define it once and give that to each tool, or use another URI.',
  );
}
