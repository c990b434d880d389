import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startReceiver } from '@mcp-mount/test-support/webhook-receiver';
import { byText, idsOf, serveBoard } from './support.js';

// These are alike on purpose: as text, or once they are joined.
const tenant = fc.constantFrom('a', 'a\nb', 'null', '', undefined);
const subject = fc.constantFrom('a', 'b', 'b\na');
const status = fc.constantFrom('todo', 'done');
const caller = fc.record({
  tenant,
  subject,
  scopes: fc.constantFrom(['cards:read'], ['cards:read'], ['cards:read'], []),
  claims: fc.record({ isHidden: fc.constantFrom(false, false, false, true), level: fc.nat(3) }),
});
const audience = fc.oneof(
  fc.constant('everyone'),
  fc.record({ tenant: tenant.filter((each) => each !== undefined) }),
  fc.record({ tenant, subject }),
);
const operation = fc.oneof(
  { weight: 2, arbitrary: fc.record({ audience, data: fc.record({ id: fc.nat(3), status }) }) },
  {
    weight: 1,
    arbitrary: fc.record({
      caller,
      args: fc.record({ status }, { requiredKeys: [] }),
      borrows: fc.boolean(),
    }),
  },
);

function isFor({ caller, args }, { audience, data }) {
  const isInAudience =
    audience === 'everyone' ||
    (audience.tenant === caller.tenant && (audience.subject ?? caller.subject) === caller.subject);
  return (
    isInAudience &&
    (data.status === 'end' ||
      ((args.status ?? data.status) === data.status && data.id <= caller.claims.level))
  );
}

const event = {
  visible: ({ claims }) => !claims.isHidden,
  match: async (data, args, { claims }) =>
    data.status === 'end' || ((!args.status || args.status === data.status) && data.id <= claims.level),
};

test('each subscriber gets exactly its own events, in every mode and from any cursor', async () => {
  const receiver = await startReceiver();
  let paths = 0;
  const property = fc.asyncProperty(
    fc.array(operation, { minLength: 15, maxLength: 30 }),
    async (operations) => {
      const board = await serveBoard({ event, receivers: [receiver] });
      const [emitted, subscribers] = [[], []];
      for (const { audience, data, caller, args, borrows } of operations) {
        if (data) {
          await board.emit(`e${emitted.length}`, data, audience);
          emitted.push({ id: `e${emitted.length}`, audience, data });
          continue;
        }
        const client = await board.join(caller);
        const path = `/${paths++}`;
        const params = { arguments: args, delivery: receiver.delivery(path) };
        if (caller.claims.isHidden || caller.scopes.length === 0) {
          for (const mode of ['poll', 'subscribe'])
            await expect(client[mode]({ ...params, cursor: subscribers[0]?.cursor })).rejects.toThrow();
          continue;
        }
        await client.subscribe(params);
        const [{ cursor }, stream] = [await client.poll(params), await client.stream(params)];
        const borrowed = borrows ? subscribers[0]?.cursor : undefined;
        subscribers.push({ caller, args, client, path, cursor, borrowed, stream, since: emitted.length });
      }
      await board.emit('end', { id: 0, status: 'end' }, 'everyone');

      for (const subscriber of subscribers) {
        const { client, args, cursor, borrowed, stream, path, since } = subscriber;
        const idsFrom = (from) => [
          ...emitted
            .slice(from)
            .filter((each) => isFor(subscriber, each))
            .map(({ id }) => id),
          'end',
        ];
        const expected = idsFrom(since);
        expect(idsOf(await client.poll({ arguments: args, cursor }))).toEqual(expected);
        if (borrowed)
          expect(idsFrom(0)).toEqual(
            expect.arrayContaining(idsOf(await client.poll({ arguments: args, cursor: borrowed }))),
          );
        const pushed = [];
        while (pushed.length < expected.length) pushed.push((await stream.next()).eventId);
        expect(pushed.toSorted(byText)).toEqual(expected.toSorted(byText));
        const posted = () =>
          receiver.inbox.messages.filter((each) => each.path === path).map((each) => each.event.eventId);
        await expect.poll(() => posted().toSorted(byText)).toEqual(expected.toSorted(byText));
      }
      await board.close();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true });
});
