import { Redis } from 'ioredis';
import { redisBackend } from 'mcp-mount/redis';
import { describe, expect, test } from 'vitest';
import { backendAt, DATABASES } from '@mcp-mount/test-support/backends';
import { bearer } from '@mcp-mount/test-support/callers';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { startNetwork } from '@mcp-mount/test-support/network';
import { programPath } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import {
  answerIn,
  authorize,
  call,
  exchange,
  getCode,
  newClient,
  press,
  refresh,
  register,
  send,
  signIn,
  statusOf,
} from '@mcp-mount/test-support/login/flow';
import { ADA, BOB, DAY, pass, setDate, startShop } from '@mcp-mount/test-support/login/shop';
import SAMPLE from './support/stored-v1.json' with { type: 'json' };

const [OLD, NEW] = ['the old secret, of 32 bytes or more', 'the new secret, of 32 bytes or more'];

/** Gives the function that starts a replica on this database. */
function replicaOn({ url }) {
  return ({ host, ...server } = {}) =>
    startShop({ host, server: { backend: backendAt({ url }), ...server } });
}

async function startCluster(args) {
  const redis = await startRedis(args);
  const admin = new Redis(redis.url).on('error', () => {});
  whenFinished(() => admin.disconnect());
  async function stored() {
    const keys = await admin.keys('*login:*');
    return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await admin.hgetall(key)])));
  }
  return { redis, admin, replica: replicaOn(redis), stored };
}

describe.each(DATABASES)('across replicas on $name', ({ startDatabase }) => {
  test.each([[[OLD]], [undefined]])(
    'each step may reach another replica, with the secrets %j',
    async (secrets) => {
      const replica = replicaOn(await startDatabase());
      const [a, b] = [await replica({ secrets, host: FASTIFY }), await replica({ secrets, host: EXPRESS })];
      const clientId = await newClient(a);
      const { location } = await authorize(b, clientId, { user: null });
      const page = await send(a, new URL(location, a.resource).searchParams.get('next'), { user: ADA });
      const { code } = answerIn(await press(b, page, 'allow'));
      const first = { ...(await exchange(a, clientId, code)).body, client_id: clientId };
      const second = await refresh(b, first);
      expect([(await call(b, first)).caller, (await call(a, second)).caller]).toMatchObject([ADA, ADA]);
      expect(await b.login.grants(ADA)).toMatchObject([{ clientId }]);
      expect([...a.logger.lines, ...b.logger.lines].filter(({ level }) => level === 'warn')).toEqual([]);
    },
  );

  test('a code works once in a race', async () => {
    const replica = replicaOn(await startDatabase());
    const shops = [await replica(), await replica()];
    const clientId = await newClient(shops[0]);
    for (let race = 0; race < 5; race++) {
      const code = await getCode(shops[0], clientId);
      const racers = Array.from({ length: 8 }, (_, index) => exchange(shops[index % 2], clientId, code));
      expect((await Promise.all(racers)).map(({ status }) => status).sort((x, y) => x - y)).toEqual([
        200, 400, 400, 400, 400, 400, 400, 400,
      ]);
    }
  });

  test('grants survive a deploy, and follow a rotation of the secrets', async () => {
    const replica = replicaOn(await startDatabase());
    const before = await replica({ secrets: [OLD] });
    const [active, idle] = [await signIn(before), await signIn(before, { user: BOB })];
    await before.close();

    const during = await replica({ secrets: [NEW, OLD] });
    expect(await statusOf(during, active)).toBe(200);
    const moved = await refresh(during, active);
    await during.close();

    const after = await replica({ secrets: [NEW] });
    expect([await statusOf(after, active), await statusOf(after, moved)]).toEqual([401, 200]);
    expect((await call(after, await refresh(after, moved))).caller).toMatchObject(ADA);
    expect([(await refresh(after, idle)).error, await after.login.grants(BOB)]).toEqual([
      'invalid_grant',
      [],
    ]);
    expect(await statusOf(after, await signIn(after, { clientId: idle.client_id, user: BOB }))).toBe(200);
  });

  test.each(ERAS)(
    'a revocation ends tokens and streams of %s on every replica, also a later one',
    async (era) => {
      const replica = replicaOn(await startDatabase());
      const [a, b] = [await replica(), await replica()];
      const tokens = await signIn(a);
      const client = await b.connect({ era, headers: bearer(tokens.access_token) });
      const stream = await client.listen({ toolsListChanged: true });
      await a.login.revoke(ADA);
      expect(await statusOf(b, tokens)).toBe(401);
      await stream.inbox.closed();
      expect(await statusOf(await replica(), tokens)).toBe(401);
    },
  );

  test('a replica that was cut off learns of a revocation when it is back', async () => {
    const database = await startDatabase();
    const network = await startNetwork(database);
    const [near, far] = [await replicaOn(database)(), await replicaOn(network)()];
    const tokens = await signIn(near);
    network.cut();
    await near.login.revoke(ADA);
    expect(await statusOf(far, tokens)).toBe(200);
    network.mend();
    await expect.poll(() => statusOf(far, tokens), { interval: 100 }).toBe(401);
  });
});

describe.skipIf(!programPath('redis-server'))('on Redis', () => {
  test('a code works once although Redis has lost the mark of its use', async () => {
    const { admin, replica } = await startCluster();
    const shop = await replica();
    const clientId = await newClient(shop);
    const code = await getCode(shop, clientId);
    await exchange(shop, clientId, code);
    await admin.del(await admin.keys('*login:v1:code:*'));
    expect((await exchange(shop, clientId, code)).body.error).toBe('invalid_grant');
  });

  test('no token, secret or claim is stored, and every key expires', async () => {
    const { replica, admin, stored } = await startCluster();
    const shop = await replica();
    const { client_id, client_secret } = (await register(shop, { token_endpoint_auth_method: undefined }))
      .body;
    const code = await getCode(shop, client_id);
    const first = (await exchange(shop, client_id, code, { client_secret })).body;
    const second = await refresh(shop, { ...first, client_id }, { client_secret });
    await shop.login.revoke({ ...BOB, clientId: (await signIn(shop, { user: BOB })).client_id });
    await newClient(shop);

    const records = await stored();
    const tokens = [first, second].flatMap(({ access_token, refresh_token }) => [
      access_token,
      refresh_token,
    ]);
    for (const secret of [code, client_secret, ...tokens, 'Lovelace']) {
      expect([typeof secret, JSON.stringify(records).includes(secret)]).toEqual(['string', false]);
    }
    const kinds = Object.keys(records).map((key) => /login:v1:([\w-]+):/.exec(key)[1]);
    expect(new Set(kinds)).toEqual(
      new Set(['answer', 'client', 'code', 'grant', 'revoked', 'unused-clients', 'user']),
    );
    for (const key of Object.keys(records)) expect(await admin.pttl(key)).toBeGreaterThan(0);
  });

  test('a visitor stores nothing before they answer, and registrations share 16 places in each record', async () => {
    const { replica, admin, stored } = await startCluster();
    const shop = await replica();
    const tokens = await signIn(shop);
    const before = await stored();
    await authorize(shop, tokens.client_id, { user: null });
    await authorize(shop, tokens.client_id);
    expect(await stored()).toEqual(before);

    const prefix = Object.keys(before)[0].split('login:')[0];
    const keys = Array.from(
      { length: 256 },
      (_, n) => `${prefix}login:v1:unused-clients:${Buffer.of(n).toString('hex')}`,
    );
    const older = Array.from({ length: 16 }, (_, age) => ({
      id: `old-${age}`,
      registeredAt: Date.now() - 1000 - age,
    }));
    const fields = Object.fromEntries(older.map((client) => [client.id, JSON.stringify(client)]));
    await Promise.all(keys.map((key) => admin.hset(key, fields)));
    const clientId = await newClient(shop);
    const ids = (await Promise.all(keys.map((key) => admin.hkeys(key)))).flat().filter(Boolean);
    expect([ids.length, ids.filter((id) => id === 'old-15').length]).toEqual([4096, 255]);
    expect(await statusOf(shop, await signIn(shop, { clientId }))).toBe(200);
    expect(await statusOf(shop, await refresh(shop, tokens))).toBe(200);
  });

  test("registrations do not share one caller's quota, which they would fill for good", async () => {
    const { redis, replica } = await startCluster();
    const shop = await replica({ backend: redisBackend({ url: redis.url, maxBytesPerCaller: 10_000 }) });
    for (let count = 0; count < 10; count++)
      expect((await register(shop, { client_name: 'x'.repeat(1900) })).status).toBe(201);
  });

  test('while Redis is down, calls work and a refresh is told to try again', async () => {
    const { redis, replica } = await startCluster(['--appendonly', 'yes', '--appendfsync', 'always']);
    const shop = await replica();
    const tokens = await signIn(shop);
    await redis.stop();
    expect(await statusOf(shop, tokens)).toBe(200);
    expect((await refresh(shop, tokens)).error).toBe('temporarily_unavailable');
    expect((await authorize(shop, tokens.client_id)).status).toBe(503);
    await expect(shop.login.revoke(ADA)).rejects.toThrow('Redis');
    await redis.start();
    await expect.poll(async () => (await refresh(shop, tokens)).token_type, { interval: 100 }).toBe('Bearer');
  });

  test('a revocation stays in force when Redis returns from an older snapshot', async () => {
    const { redis, admin, replica } = await startCluster();
    const shop = await replica({ secrets: [OLD] });
    const [ada, bob] = [await signIn(shop), await signIn(shop, { user: BOB })];
    await admin.save();
    await shop.login.revoke(ADA);
    pass(DAY);
    await shop.login.revoke({ subject: 'eve' });
    await redis.stop('SIGKILL');
    await redis.start();

    await expect.poll(async () => (await admin.keys('*:grant:*')).length).toBe(1);
    for (const each of [shop, await replica({ secrets: [OLD] })]) {
      expect([(await refresh(each, ada)).error, await each.login.grants(ADA)]).toEqual(['invalid_grant', []]);
    }
    expect(await statusOf(shop, await refresh(shop, bob))).toBe(200);
  });

  test("a revocation holds although Redis has lost the user's index", async () => {
    const { admin, replica } = await startCluster();
    const [a, b, idle] = [await replica(), await replica(), await replica()];
    const tokens = await signIn(a);
    const client = await b.connect({ era: ERAS[0], headers: bearer(tokens.access_token) });
    const stream = await client.listen({ toolsListChanged: true });
    await admin.del(await admin.keys('*login:v1:user:*'));
    await a.login.revoke(ADA);

    await stream.inbox.closed();
    const again = await signIn(a, { clientId: tokens.client_id });
    for (const shop of [a, b, idle, await replica()])
      expect([await statusOf(shop, tokens), await statusOf(shop, again)]).toEqual([401, 200]);
    expect((await refresh(b, tokens)).error).toBe('invalid_grant');
  });

  test('a revocation holds although Redis is full', async () => {
    const { admin, replica } = await startCluster();
    const [a, b] = [await replica(), await replica()];
    const tokens = await signIn(a);
    expect(await statusOf(b, tokens)).toBe(200);
    await admin.config('SET', 'maxmemory', '1');
    await a.login.revoke(ADA);
    expect([await statusOf(a, tokens), await statusOf(b, tokens)]).toEqual([401, 401]);

    await admin.config('SET', 'maxmemory', '0');
    const later = await replica();
    expect([await statusOf(later, tokens), (await refresh(later, tokens)).error]).toEqual([
      401,
      'invalid_grant',
    ]);
  });

  test('a call does not read its grant from Redis', async () => {
    const { admin, replica } = await startCluster();
    const [a, b] = [await replica(), await replica()];
    const tokens = await signIn(a);
    await admin.del(await admin.keys('*login:v1:grant:*'));
    expect([await statusOf(a, tokens), await statusOf(b, tokens)]).toEqual([200, 200]);
  });

  // Never edit the sample. A new format gets a version, a migration and a sample of its own.
  test('what version 1 stored and issued still works', async () => {
    const { admin, replica } = await startCluster();
    setDate(SAMPLE.now);
    for (const [key, fields] of Object.entries(SAMPLE.records)) await admin.hset(key, fields);
    const shop = await replica({ secrets: [OLD] });
    const { tokens, client_secret, revoked, unusedClientId, code, returnTo, consent } = SAMPLE;

    const user = { ...ADA, tenant: 'acme' };
    const caller = { ...user, clientId: tokens.client_id, scopes: ['books:read'] };
    expect((await call(shop, tokens)).caller).toMatchObject(caller);
    expect(await shop.login.grants(user)).toEqual([
      {
        clientId: tokens.client_id,
        clientName: 'Reader',
        scopes: ['books:read'],
        createdAt: new Date(SAMPLE.now),
      },
    ]);
    expect((await call(shop, await refresh(shop, tokens, { client_secret }))).caller).toMatchObject(caller);
    expect((await call(shop, revoked)).body.error.message).toContain('It was revoked.');
    expect((await exchange(shop, revoked.client_id, code)).status).toBe(200);
    expect((await authorize(shop, unusedClientId)).status).toBe(200);
    expect((await send(shop, returnTo, { user: BOB })).status).toBe(200);
    const form = { consent, decision: 'allow' };
    expect(answerIn(await send(shop, '/mcp/oauth/consent', { user: BOB, form }))).toHaveProperty('code');
    pass(1000);
    await shop.login.revoke(user);
    expect(await statusOf(shop, tokens)).toBe(401);
  });
});
