import { appLogin } from 'mcp-mount/login';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import {
  answerIn,
  authorize,
  call,
  exchange,
  newClient,
  press,
  returnToIn,
  send,
  textOf,
} from '@mcp-mount/test-support/login/flow';
import { ADA, loginUrl, MINUTE, pass, recheck, startShop } from '@mcp-mount/test-support/login/shop';

/** Begins a sign-in in a new browser, or in the one with these `headers`. */
async function begin(shop, headers) {
  const clientId = await newClient(shop);
  const visit = await authorize(shop, clientId, { user: null, headers });
  const cookies = visit.headers['set-cookie'];
  return {
    clientId,
    cookies,
    returnTo: returnToIn(visit),
    headers: { cookie: cookies.at(-1).split(';')[0] },
  };
}

const startSpa = (options) => startShop({ identify: undefined, ...options });
const NO_FORM = expect.not.stringContaining('<form');

describe('login.complete', () => {
  test('stands in for identify, with its tenant, claims and scopes', async () => {
    const shop = await startSpa();
    const { clientId, returnTo, headers } = await begin(shop);
    const user = { ...ADA, tenant: 'acme', scopes: ['books:read'] };
    const url = await shop.login.complete(returnTo, user);
    expect(url.startsWith(`${shop.resource}/`)).toBe(true);
    const page = await send(shop, url, { headers });
    expect(textOf(page)).toContain('Signed in as Ada Lovelace');
    const { code } = answerIn(await press(shop, page, 'allow', { headers }));
    expect((await call(shop, (await exchange(shop, clientId, code)).body)).caller).toMatchObject(user);
  });

  test('gives a URL that works once, and for a minute', async () => {
    const shop = await startSpa();
    const { returnTo, headers } = await begin(shop);
    pass(0);
    const [first, second] = [
      await shop.login.complete(returnTo, ADA),
      await shop.login.complete(returnTo, ADA),
    ];
    pass(MINUTE - 1);
    const pages = await Promise.all([1, 2, 3].map(() => send(shop, first, { headers })));
    expect(pages.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 400, 400]);
    pass(1);
    const late = await send(shop, second, { headers });
    expect(late).toMatchObject({ status: 400, text: NO_FORM });
    expect((await send(shop, /href="(.+?)">Log in again/.exec(late.text)[1])).location).toMatch(/^\/login/);
  });

  test('leaves the user ten minutes to decide', async () => {
    const shop = await startSpa();
    const { returnTo, headers } = await begin(shop);
    const page = await send(shop, await shop.login.complete(returnTo, ADA), { headers });
    pass(10 * MINUTE);
    expect(textOf(await press(shop, page, 'allow', { headers }))).toContain('has expired');
  });

  test('signs nobody in from another browser, which cannot use up the URL either', async () => {
    const shop = await startSpa();
    const [own, other] = [await begin(shop), await begin(shop)];
    const url = await shop.login.complete(own.returnTo, ADA);
    for (const headers of [{}, other.headers])
      expect(await send(shop, url, { headers })).toMatchObject({ status: 403, text: NO_FORM });
    const page = await send(shop, url, { headers: own.headers });
    expect((await press(shop, page, 'allow', { headers: other.headers })).status).toBe(403);
    expect(answerIn(await press(shop, page, 'allow', { headers: own.headers }))).toHaveProperty('code');
  });

  test('serves two sign-ins in one browser', async () => {
    const shop = await startSpa();
    const first = await begin(shop);
    const { headers } = await begin(shop, first.headers);
    expect((await send(shop, await shop.login.complete(first.returnTo, ADA), { headers })).status).toBe(200);
  });

  test('throws unless returnTo is an open sign-in of this mount', async () => {
    const shop = await startSpa();
    const admin = await startSpa({ mount: { publicUrl: 'https://admin.shop.example/mcp' } });
    const { returnTo } = await begin(shop);
    const others = [undefined, {}, '/', `https://evil.example${returnTo}`, `/${returnTo}`, `${returnTo}x`];
    for (const other of [...others, (await begin(admin)).returnTo])
      await expect(shop.login.complete(other, ADA)).rejects.toMatchObject({ statusCode: 400 });
    await expect(shop.login.complete(returnTo, {})).rejects.toThrow('needs a subject');
    await expect(appLogin({ loginUrl, recheck }).complete(returnTo, ADA)).rejects.toThrow('not mounted');
    pass(60 * MINUTE);
    await expect(shop.login.complete(returnTo, ADA)).rejects.toThrow('no open sign-in');
  });

  test("does not let a user in at another tenant's URL", async () => {
    const mount = { path: '/t/:tenant/mcp', publicUrl: 'https://shop.example/t/:tenant/mcp' };
    const shop = { ...(await startSpa({ mount })), resource: 'https://shop.example/t/acme/mcp' };
    const { returnTo, headers } = await begin(shop);
    const url = await shop.login.complete(returnTo, { ...ADA, tenant: 'globex' });
    expect(await send(shop, url, { headers })).toMatchObject({ status: 403, text: NO_FORM });
  });

  test.each([
    [
      FASTIFY.name,
      FASTIFY,
      (app) => app.addHook('onRequest', async (_, reply) => void reply.header('set-cookie', 'own=1')),
    ],
    [
      EXPRESS.name,
      EXPRESS,
      (app) => app.use((_, response, next) => (response.setHeader('set-cookie', 'own=1'), next())),
    ],
  ])("has a guarded cookie that goes beside the app's own on %s", async (_name, host, before) => {
    const { cookies } = await begin(await startSpa({ host, mount: { before } }));
    expect(cookies).toEqual(['own=1', expect.stringMatching(/^__Host-.+; HttpOnly; SameSite=Lax; Secure$/)]);
  });
});
