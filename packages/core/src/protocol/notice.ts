import type { JsonObject } from '../support/json.js';
import { encodeNotification } from './encode.js';

export const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';

/** A notification that something changed, encoded once however many streams get it. */
export class Notice {
  /** What changed. Listeners are indexed by it, and a later notice can stand for an earlier one. */
  readonly topic: string;
  readonly method: string;
  readonly params: JsonObject | undefined;
  /** Where set, it grows with each change of the topic, and a stream sends no notice that is not newer. */
  readonly sequence: number | undefined;
  #json: string | undefined;
  #beforeId: string | undefined;

  constructor(topic: string, method: string, params?: JsonObject, sequence?: number) {
    this.sequence = sequence;
    this.topic = topic;
    this.method = method;
    this.params = params;
  }

  get json(): string {
    return (this.#json ??= encodeNotification(this.method, this.params));
  }

  /** The notice as one subscription gets it. `idJson` is that subscription's id, as JSON. */
  taggedWith(idJson: string): string {
    this.#beforeId ??= encodeNotification(this.method, {
      ...this.params,
      _meta: { [SUBSCRIPTION_ID]: 0 },
    }).slice(0, -'0}}}'.length);
    return `${this.#beforeId}${idJson}}}}`;
  }
}

export const TOOLS_CHANGED: Notice = new Notice('tools', 'notifications/tools/list_changed');
export const PROMPTS_CHANGED: Notice = new Notice('prompts', 'notifications/prompts/list_changed');
export const RESOURCES_CHANGED: Notice = new Notice('resources', 'notifications/resources/list_changed');
export const LIST_CHANGES: readonly Notice[] = [TOOLS_CHANGED, PROMPTS_CHANGED, RESOURCES_CHANGED];

const URI_TOPIC = 'uri:';

export function topicOfUri(uri: string): string {
  return URI_TOPIC + uri;
}

export function uriOfTopic(topic: string): string | undefined {
  return topic.startsWith(URI_TOPIC) ? topic.slice(URI_TOPIC.length) : undefined;
}

/** Takes a `URL` too, which JavaScript callers pass. */
export function resourceUpdated(uri: string | URL): Notice {
  return new Notice(topicOfUri(String(uri)), 'notifications/resources/updated', { uri: String(uri) });
}

export function elicitationComplete(elicitationId: string): Notice {
  return new Notice(`elicitation:${elicitationId}`, 'notifications/elicitation/complete', { elicitationId });
}
