import { expect, onTestFinished, test } from 'vitest';
import { ERAS, LEGACY, MODERN, SUBSCRIPTION_ID } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';

const URI = 'catalog://genres';
const MARKER = 'catalog://stock/marker';
const UPDATED = 'notifications/resources/updated';

const KINDS = [
  [
    'notifyToolsChanged',
    'sendToolListChanged',
    'notifications/tools/list_changed',
    { toolsListChanged: true },
  ],
  [
    'notifyPromptsChanged',
    'sendPromptListChanged',
    'notifications/prompts/list_changed',
    { promptsListChanged: true },
  ],
  [
    'notifyResourcesChanged',
    'sendResourceListChanged',
    'notifications/resources/list_changed',
    { resourcesListChanged: true },
  ],
  ['notifyResourceUpdated', 'sendResourceUpdated', UPDATED, { resourceSubscriptions: [URI] }],
].map(([notify, send, method, filter]) => ({ notify, send, method, filter }));
const EVERYTHING = Object.assign({}, ...KINDS.map(({ filter }) => filter));

/** A stream that also watches the marker, whose arrival shows that nothing earlier is still to come. */
async function listen(client, filter) {
  const resourceSubscriptions = [...(filter.resourceSubscriptions ?? []), MARKER];
  const stream = await client.listen({ ...filter, resourceSubscriptions });
  onTestFinished(() => stream.cancel?.());
  return stream;
}

/** The methods of what each stream has been told since this was last asked. */
async function heardBy(client, streams) {
  await client.call('notify', { member: 'notifyResourceUpdated', uri: MARKER });
  return Promise.all(
    streams.map(async ({ inbox }) => {
      const methods = [];
      for (let next = await inbox.take(); next.params?.uri !== MARKER; next = await inbox.take()) {
        methods.push(next.method);
      }
      return methods;
    }),
  );
}

describeAllTargets(new URL('../servers/context.ts', import.meta.url), ({ era, isHttp }) => {
  /** Listeners beside the caller: other clients on HTTP, and a 2026-07-28 stream on the one stdio connection. */
  async function bystanders(client) {
    if (!isHttp) return [await listen(client.inEra(MODERN), EVERYTHING)];
    const others = await Promise.all(ERAS.map((each) => client.site.connect({ era: each })));
    return Promise.all(others.map((other) => listen(other, EVERYTHING)));
  }

  test.for(KINDS)(
    '$notify reaches every listener of both eras once',
    async ({ notify, method }, { client }) => {
      const streams = [await listen(client, EVERYTHING), ...(await bystanders(client))];
      for (const tool of ['notify', 'notify_from_server']) {
        await client.call(tool, { member: notify, uri: URI });
        expect(await heardBy(client, streams)).toEqual(streams.map(() => [method]));
      }
    },
  );

  test.for(KINDS)('$send reaches only a legacy caller', async ({ send, method }, { client }) => {
    const [own, others] = [await listen(client, EVERYTHING), await bystanders(client)];
    const call = client.send('tools/call', { name: 'send', arguments: { member: send, uri: URI } });
    const reply = await call.reply();
    expect(call.inbox.messages).toEqual([reply]);
    expect(await heardBy(client, [own, ...others])).toEqual([
      era === LEGACY ? [method] : [],
      ...others.map(() => []),
    ]);
  });

  test('an update reaches only those who watch its URI', async ({ client }) => {
    const stream = await listen(client, EVERYTHING);
    await client.call('notify', { member: 'notifyResourceUpdated', uri: 'catalog://cover' });
    expect(await heardBy(client, [stream])).toEqual([[]]);
  });

  if (era === MODERN) {
    test('each listen stream gets only the kind that it asked for, under its own id', async ({ client }) => {
      const streams = await Promise.all(KINDS.map(({ filter }) => listen(client, filter)));
      for (const { notify } of KINDS) await client.call('notify', { member: notify, uri: URI });
      expect(await heardBy(client, streams)).toEqual(KINDS.map(({ method }) => [method]));
      for (const { id, inbox } of streams) {
        expect(inbox.messages.map(({ params }) => params._meta[SUBSCRIPTION_ID])).toEqual([id, id, id]);
      }
    });

    test('the first message acknowledges what will be sent', async ({ client }) => {
      const asked = { toolsListChanged: true, promptsListChanged: false, unheardOf: true };
      const stream = await listen(client, { ...asked, resourceSubscriptions: [URI, URI] });
      expect(stream.inbox.messages[0]).toEqual({
        jsonrpc: '2.0',
        method: 'notifications/subscriptions/acknowledged',
        params: {
          notifications: { toolsListChanged: true, resourceSubscriptions: [URI, MARKER] },
          _meta: { [SUBSCRIPTION_ID]: stream.id },
        },
      });
    });

    test('a cancelled stream hears no more, and others go on', async ({ client }) => {
      const [cancelled, kept] = [await listen(client, EVERYTHING), await listen(client, EVERYTHING)];
      await cancelled.cancel();
      await client.call('notify', { member: 'notifyResourceUpdated', uri: URI });
      expect(await heardBy(client, [kept])).toEqual([[UPDATED]]);
      expect(cancelled.inbox.messages).toHaveLength(1);
    });
  } else {
    test('resources/unsubscribe ends the updates', async ({ client }) => {
      const stream = await listen(client, EVERYTHING);
      expect(await client.result('resources/unsubscribe', { uri: URI })).toEqual({});
      await client.call('notify', { member: 'notifyResourceUpdated', uri: URI });
      expect(await heardBy(client, [stream])).toEqual([[]]);

      expect(await client.result('resources/subscribe', { uri: URI })).toEqual({});
      await client.call('notify', { member: 'notifyResourceUpdated', uri: URI });
      expect(await heardBy(client, [stream])).toEqual([[UPDATED]]);
    });

    if (isHttp) {
      test.for(KINDS)(
        "$send uses the call's stream when the session has no GET stream",
        async ({ send, method }, { client }) => {
          const other = await client.site.connect({ era });
          const call = other.send('tools/call', { name: 'send', arguments: { member: send, uri: URI } });
          await call.reply();
          expect(call.inbox.messages.map((message) => message.method)).toEqual([method, undefined]);
        },
      );
    }
  }
});
