import type { Call } from '../../call/call.js';
import type { Frame } from '../../call/frame.js';
import { Streaming } from '../../call/method-result.js';
import type { Watch } from '../../extensions/extension.js';
import { encodeResult } from '../../protocol/encode.js';
import { invalidParams } from '../../protocol/errors.js';
import {
  Notice,
  PROMPTS_CHANGED,
  RESOURCES_CHANGED,
  SUBSCRIPTION_ID,
  TOOLS_CHANGED,
  topicOfUri,
} from '../../protocol/notice.js';
import type { RequestId } from '../../protocol/types.js';
import type { Hub } from '../../subscriptions/hub.js';
import { checkWatchCount, Subscription } from '../../subscriptions/subscription.js';
import { isObject, isStringArray } from '../../support/json.js';
import type { EraParts } from '../era.js';

const LIST_FILTERS = Object.entries({
  toolsListChanged: TOOLS_CHANGED,
  promptsListChanged: PROMPTS_CHANGED,
  resourcesListChanged: RESOURCES_CHANGED,
});

/** Serves `subscriptions/listen`. The result is the filter that will be acknowledged. */
export async function listen({ watchAccess, hub, extensions }: EraParts, frame: Frame): Promise<Streaming> {
  const { call } = frame;
  const { notifications: wanted } = call.request.params;
  if (!isObject(wanted))
    throw invalidParams('"notifications" must be an object that names what to listen for.');
  const watches = new Map<string, Watch>();

  for (const [name, { topic }] of LIST_FILTERS) {
    if (typeof (wanted[name] ?? false) !== 'boolean') throw invalidParams(`"${name}" must be true or false.`);
    if (wanted[name]) watches.set(name, { accepted: true, topics: [topic] });
  }

  const uris = wanted.resourceSubscriptions;
  if (uris != null) {
    if (!isStringArray(uris)) throw invalidParams('"resourceSubscriptions" must be an array of URIs.');
    checkWatchCount(uris.length);
    const accepted = await watchAccess.admit(frame, new Set(uris));
    watches.set('resourceSubscriptions', { accepted, topics: accepted.map(topicOfUri) });
  }

  for (const [name, filter] of extensions.listenFilters) {
    if (wanted[name] != null) watches.set(name, await filter(wanted[name], call));
  }

  const notifications = Object.fromEntries([...watches].map(([name, { accepted }]) => [name, accepted]));
  return new Streaming({ notifications }, () => {
    const topics = [...watches.values()].flatMap((watch) => watch.topics);
    const stream = new ListenStream(call, hub, topics);
    stream.requireRoom();
    const refusal = call.exchange.openStream();
    if (refusal) throw refusal;
    stream.deliver(new Notice('acknowledged', 'notifications/subscriptions/acknowledged', { notifications }));
    stream.open();
    for (const watch of watches.values()) watch.onOpen?.();
  });
}

class ListenStream extends Subscription {
  readonly #id: RequestId;
  readonly #topics: readonly string[];
  /** By topic, the sequence of the last notice that had one. */
  #sequences: Map<string, number> | undefined;

  constructor({ exchange, request }: Call, hub: Hub, topics: readonly string[]) {
    super(exchange, hub);
    this.#id = request.id;
    // An array that has grown has spare room, which an open stream would hold on to.
    this.#topics = topics.slice();
  }

  override deliver(notice: Notice): void {
    if (notice.sequence !== undefined) {
      const told = (this.#sequences ??= new Map());
      if (notice.sequence <= (told.get(notice.topic) ?? 0)) return;
      told.set(notice.topic, notice.sequence);
    }
    super.deliver(notice);
  }

  protected topics(): Iterable<string> {
    return this.#topics;
  }

  protected encode(notice: Notice): string {
    return notice.taggedWith(JSON.stringify(this.#id));
  }

  protected farewell(): string {
    return encodeResult(
      this.#id,
      JSON.stringify({ resultType: 'complete', _meta: { [SUBSCRIPTION_ID]: this.#id } }),
    );
  }
}
