import type { ExtensionHost } from '#core';
import type { LogReader } from '../log/reader.js';
import type { EventTypes } from '../request.js';
import type { Subscriptions } from './subscriptions.js';

/** What the methods and the jobs of webhooks work with. */
export interface WebhookParts {
  readonly host: ExtensionHost;
  readonly types: EventTypes;
  readonly reader: LogReader;
  readonly subscriptions: Subscriptions;
  readonly privateOrigins: readonly string[];
}
