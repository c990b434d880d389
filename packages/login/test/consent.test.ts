import fastifyFormbody from '@fastify/formbody';
import fastifyHelmet from '@fastify/helmet';
import helmet from 'helmet';
import { describe, expect, test, vi } from 'vitest';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import {
  answerIn,
  authorize,
  call,
  exchange,
  newClient,
  press,
  REDIRECT_URI,
  returnToIn,
  send,
  signIn,
  statusOf,
  textOf,
} from '@mcp-mount/test-support/login/flow';
import { ADA, BOB, identify, MINUTE, pass, startShop } from '@mcp-mount/test-support/login/shop';

const ERROR_PAGE = {
  location: undefined,
  text: expect.stringContaining('<h1>Could not connect the app</h1>'),
};

async function openPage(options, metadata, parameters) {
  const shop = await startShop(options);
  const clientId = await newClient(shop, metadata);
  return { shop, clientId, page: await authorize(shop, clientId, parameters) };
}

describe('the way to the log-in', () => {
  test('leads back to the consent page, whatever the headers say', async () => {
    const headers = { 'x-forwarded-host': 'evil.example', 'x-forwarded-prefix': '//evil.example' };
    const parameters = { user: null, headers, returnTo: 'https://evil.example', state: '"><&%2F é' };
    const { shop, page: visit } = await openPage({}, {}, parameters);
    expect([visit.status, visit.location]).toEqual([303, expect.stringMatching(/^\/login\?next=/)]);
    expect(returnToIn(visit)).toMatch(/^\/mcp\/oauth\/consent\?request=[\w.-]+$/);

    expect((await send(shop, returnToIn(visit))).location).toMatch(/^\/login/);
    const page = await send(shop, returnToIn(visit), { user: ADA });
    expect(answerIn(await press(shop, page, 'allow'))).toMatchObject({
      state: '"><&%2F é',
      iss: shop.resource,
    });
  });

  test('is taken when identify throws a 401, as a JWT plugin does', async () => {
    const refuse = () => Promise.reject(Object.assign(new Error('No cookie'), { statusCode: 401 }));
    expect((await openPage({ identify: refuse })).page.location).toMatch(/^\/login/);
  });

  test('may hold any character', async () => {
    const { page } = await openPage({ loginUrl: () => '/вход?a b\r\nx: y' }, {}, { user: null });
    expect(page.location).toBe('/%D0%B2%D1%85%D0%BE%D0%B4?a%20b%0D%0Ax:%20y');
  });

  test('stays open for an hour', async () => {
    pass(0);
    const { shop, page: visit } = await openPage({}, {}, { user: null });
    pass(60 * MINUTE - 1);
    const page = await send(shop, returnToIn(visit), { user: ADA });
    expect(page.status).toBe(200);
    pass(1);
    expect(await send(shop, returnToIn(visit), { user: ADA })).toMatchObject({ status: 400, ...ERROR_PAGE });
    expect(await press(shop, page, 'allow')).toMatchObject({ status: 400, ...ERROR_PAGE });
  });
});

describe('the consent page', () => {
  test('shows the client, where it returns, the user and the scopes', async () => {
    const redirect_uri = 'https://reader.example/callback';
    const user = { ...ADA, tenant: 'acme' };
    const { page } = await openPage(
      {},
      { redirect_uris: [redirect_uri] },
      { redirect_uri, user, scope: 'books:read' },
    );
    expect(textOf(page)).toContain(
      'Reader wants to use your Shop account Signed in as Ada Lovelace (ada) in acme ' +
        'It will be able to See your orders You will return to reader.example.',
    );
    expect(textOf(page)).not.toContain('this device');
  });

  test.each([
    ['http://localhost:7777/callback', 'localhost:7777'],
    ['cursor://claude.ai/callback', 'cursor://claude.ai'],
  ])('says that %s is a program on the device', async (redirect_uri, shown) => {
    const { page } = await openPage({}, { redirect_uris: [redirect_uri] }, { redirect_uri });
    expect(textOf(page)).toContain(`You will return to ${shown}. That is a program on this device`);
  });

  test.each([
    ['<script>alert("x")</script>', '&lt;script&gt;alert(&quot;x&quot;)&lt;/script&gt;'],
    ['Read\u202Eer\n\0app', 'Reader app'],
    ['😀'.repeat(80), '😀'.repeat(80)],
    ['😀'.repeat(81), `${'😀'.repeat(80)}…`],
    [undefined, 'An unnamed app'],
    ['', 'An unnamed app'],
  ])('shows the name %j as text', async (client_name, shown) => {
    expect((await openPage({}, { client_name })).page.text).toContain(`<bdi>${shown}</bdi>`);
  });

  test.each([
    {
      name: 'Fastify',
      host: FASTIFY,
      before: (app) => app.register(fastifyHelmet).register(fastifyFormbody),
    },
    {
      name: 'Express',
      host: EXPRESS,
      before: (app, express) => app.use(helmet(), express.json(), express.urlencoded({ extended: true })),
    },
  ])(
    "keeps its own headers, and works beside the app's helmet and parsers on $name",
    async ({ host, before }) => {
      const { shop, page } = await openPage({ host, mount: { before } });
      expect(page.headers).toMatchObject({
        'content-security-policy': expect.stringMatching(/^default-src 'none';.* frame-ancestors 'none'/),
        'x-frame-options': 'DENY',
        'cache-control': 'no-store',
      });
      expect(await statusOf(shop, await signIn(shop))).toBe(200);
    },
  );

  test("can be the app's own, which gets escaped text", async () => {
    const consentPage = vi.fn(async ({ form }) => `<h1>Ours</h1>${form}`);
    const user = { subject: '<ada>', tenant: "o'neil", claims: { email: 'a&b@shop.example' } };
    const options = {
      consentPage,
      switchUserUrl: () => '/logout?a&b',
      scopes: { '<all>': 'See <b>everything</b>' },
    };
    const { shop, clientId, page } = await openPage(options, { client_name: '<i>' }, { user });
    expect(consentPage).toHaveBeenCalledWith({
      client: { id: clientId, name: '&lt;i&gt;', redirectHost: '127.0.0.1:7777', isLocal: true },
      user: { subject: '&lt;ada&gt;', tenant: 'o&#39;neil', name: 'a&amp;b@shop.example' },
      scopes: [{ name: '&lt;all&gt;', description: 'See &lt;b&gt;everything&lt;/b&gt;' }],
      switchUserUrl: '/logout?a&amp;b',
      form: expect.stringMatching(/>Deny<[^]*>Allow</),
    });
    expect(page.headers['content-security-policy']).toContain("frame-ancestors 'none'");
    expect(answerIn(await press(shop, page, 'allow', { user }))).toHaveProperty('code');
  });

  test('is shown again to a user who has allowed the client before', async () => {
    const shop = await startShop();
    const { client_id } = await signIn(shop);
    expect(textOf(await authorize(shop, client_id))).toContain('Reader wants');
  });

  test('offers another account, with a way back to the same request', async () => {
    const switchUserUrl = (returnTo) => `/logout?a="b"&next=${encodeURIComponent(returnTo)}`;
    const { shop, clientId, page } = await openPage({ switchUserUrl });
    const [, next] = /<a href="\/logout\?a=&quot;b&quot;&amp;next=(.+?)">Use another account</.exec(
      page.text,
    );
    const again = await send(shop, decodeURIComponent(next), { user: BOB });
    const { code } = answerIn(await press(shop, again, 'allow', { user: BOB }));
    expect((await call(shop, (await exchange(shop, clientId, code)).body)).caller).toMatchObject(BOB);
    expect((await openPage()).page.text).not.toContain('Use another account');
  });
});

describe('an answer', () => {
  test.each(['deny', undefined])('of %s tells the client, and grants nothing', async (decision) => {
    const { shop, page } = await openPage();
    const answer = answerIn(await press(shop, page, decision));
    expect(answer).toMatchObject({ error: 'access_denied', state: 'the state', iss: shop.resource });
    expect([answer.code, await shop.login.grants(ADA)]).toEqual([undefined, []]);
  });

  test.each([
    [{ origin: 'https://shop.example', 'sec-fetch-site': 'same-origin' }, 303],
    [{ origin: 'null', 'sec-fetch-site': 'same-origin' }, 303],
    [{ origin: 'https://evil.example' }, 403],
    [{ origin: 'http://localhost:3000' }, 403],
    [{ origin: 'null' }, 403],
    [{ 'sec-fetch-site': 'same-site' }, 403],
    [{ origin: 'null', 'sec-fetch-site': 'cross-site' }, 403],
  ])('with the headers %j gets %i', async (headers, status) => {
    const { shop, page } = await openPage();
    expect((await press(shop, page, 'allow', { headers })).status).toBe(status);
  });

  test("needs the page's own token", async () => {
    const { shop, page: visit } = await openPage({}, {}, { user: null });
    const [path, request] = returnToIn(visit).split('?request=');
    for (const consent of [undefined, 'guess', request]) {
      const form = { consent, decision: 'allow' };
      expect(await send(shop, path, { user: ADA, form })).toMatchObject({ status: 400, ...ERROR_PAGE });
    }
  });

  test.each([
    ['another user', BOB, 'Signed in as bob'],
    ['the user of another tenant', { ...ADA, tenant: 'globex' }, 'in globex'],
    ['a user who now holds fewer scopes', { ...ADA, scopes: ['books:read'] }, 'able to See your orders You'],
  ])('by %s is asked for anew', async (_name, user, words) => {
    const { shop, clientId, page } = await openPage();
    const again = await send(shop, (await press(shop, page, 'allow', { user })).location, { user });
    expect(textOf(again)).toContain(words);
    expect(textOf(again)).toContain('since this page was shown, so nothing was allowed');
    const { code } = answerIn(await press(shop, again, 'allow', { user }));
    expect((await call(shop, (await exchange(shop, clientId, code)).body)).caller).toMatchObject(user);
  });

  test('of allow after a log-out leads to the log-in, and the page then says why it is back', async () => {
    const { shop, page } = await openPage();
    const response = await press(shop, page, 'allow', { user: null });
    expect(response.location).toMatch(/^\/login/);
    expect(textOf(await send(shop, returnToIn(response), { user: ADA }))).toContain('You were logged out');
  });

  test.each([null, BOB])('of deny reaches the client when the user is now %j', async (user) => {
    const { shop, page } = await openPage();
    expect(answerIn(await press(shop, page, 'deny', { user })).error).toBe('access_denied');
  });

  test("keeps the query of the client's redirect URI", async () => {
    const redirect_uri = 'https://reader.example/done?to=a%20b&flag';
    const { shop, page } = await openPage({}, { redirect_uris: [redirect_uri] }, { redirect_uri });
    expect((await press(shop, page, 'deny')).location).toContain(`${redirect_uri}&error=access_denied&`);
  });
});

describe('a request has one answer:', () => {
  const ANSWERED = {
    status: 400,
    location: undefined,
    text: expect.stringContaining('already been answered'),
  };

  /** The same request in two tabs. */
  async function openTwice(parameters) {
    const { shop, clientId, page } = await openPage();
    const other = await authorize(shop, clientId, { verifier: page.verifier, ...parameters });
    return { shop, clientId, page, other };
  }

  test.each([0, 1])(
    'both clicks of a double click reach the client, and code %i gets the one grant',
    async (first) => {
      const { shop, clientId, page } = await openPage();
      const clicks = await Promise.all([press(shop, page, 'allow'), press(shop, page, 'allow')]);
      const codes = clicks.map((click) => answerIn(click).code);
      const tokens = (await exchange(shop, clientId, codes[first])).body;
      expect((await exchange(shop, clientId, codes[1 - first])).body.error).toBe('invalid_grant');
      expect(await statusOf(shop, tokens)).toBe(200);
    },
  );

  test.each(['allow', 'deny'])(
    '%s in another tab changes nothing once the client has its tokens',
    async (decision) => {
      const { shop, clientId, page, other } = await openTwice();
      const tokens = (await exchange(shop, clientId, answerIn(await press(shop, page, 'allow')).code)).body;
      expect(await press(shop, other, decision)).toMatchObject(ANSWERED);
      expect(await statusOf(shop, tokens)).toBe(200);
    },
  );

  test('allow after deny grants nothing, and deny again reaches the client', async () => {
    const { shop, page, other } = await openTwice();
    await press(shop, page, 'deny');
    expect([await press(shop, page, 'allow'), await press(shop, other, 'allow')]).toMatchObject([
      ANSWERED,
      ANSWERED,
    ]);
    expect(answerIn(await press(shop, other, 'deny')).error).toBe('access_denied');
  });

  test.each([{ user: BOB }, { scope: 'books:read' }, { redirect_uri: 'http://127.0.0.1:8888/callback' }])(
    "with %j it does not get a code for the first answer's grant",
    async (parameters) => {
      const { shop, page, other } = await openTwice(parameters);
      await press(shop, page, 'allow');
      expect(await press(shop, other, 'allow', { user: parameters.user })).toMatchObject(ANSWERED);
    },
  );
});

describe('a request that is not valid', () => {
  test.each([
    [{ client_id: 'unknown' }, 'does not know the app'],
    [{ client_id: undefined }, 'client_id'],
    [{ redirect_uri: 'https://evil.example/<script>' }, 'an address that it has not registered'],
    [{ redirect_uri: 'http://127.0.0.1:7777/callback/more' }, 'an address that it has not registered'],
    [
      { redirect_uri: 'https://evil.example', response_type: 'token' },
      'an address that it has not registered',
    ],
  ])('with %j gets a page, and no redirect', async (parameters, words) => {
    const { page } = await openPage({}, {}, parameters);
    expect(page).toMatchObject({ status: 400, ...ERROR_PAGE });
    expect([textOf(page), page.text]).toEqual([
      expect.stringContaining(words),
      expect.not.stringContaining('<script'),
    ]);
  });

  test.each([
    [{ code_challenge: undefined, code_challenge_method: undefined }, 'invalid_request'],
    [{ code_challenge_method: 'plain' }, 'invalid_request'],
    [{ code_challenge_method: undefined }, 'invalid_request'],
    [{ code_challenge: 'short' }, 'invalid_request'],
    [{ response_type: undefined, redirect_uri: undefined }, 'invalid_request'],
    [{ response_type: 'token' }, 'unsupported_response_type'],
    [{ resource: 'https://shop.example/other' }, 'invalid_target'],
    [{ prompt: 'none' }, 'consent_required'],
  ])(
    'with %j is %s, and goes back only to a client that the app has registered',
    async (parameters, error) => {
      const clients = [{ id: 'reports', name: 'Reports', redirectUris: [REDIRECT_URI] }];
      const { shop, page } = await openPage({ clients }, {}, { ...parameters, user: null });
      expect(page).toMatchObject({ status: 400, ...ERROR_PAGE });
      expect(textOf(page)).toContain(error);
      const answer = answerIn(await authorize(shop, 'reports', parameters));
      expect(answer).toMatchObject({ error, state: 'the state', iss: shop.resource });
    },
  );

  test('with a parameter given twice gets a page', async () => {
    const { shop, clientId } = await openPage();
    const page = await send(shop, `/mcp/oauth/authorize?client_id=${clientId}&client_id=other`);
    expect([page.status, textOf(page)]).toEqual([400, expect.stringContaining('given twice')]);
  });
});

test("the parameters of OpenID Connect do not stop a client's sign-in", async () => {
  const shop = await startShop();
  const parameters = { nonce: 'n', max_age: '0', prompt: 'login consent', response_mode: 'form_post' };
  expect(await statusOf(shop, await signIn(shop, parameters))).toBe(200);
});

test('loginUrl may be asynchronous, and one that rejects gets an error page', async () => {
  const loginUrl = vi
    .fn()
    .mockResolvedValueOnce('/sso')
    .mockRejectedValueOnce(new Error('The directory is down.'));
  const shop = await startShop({ loginUrl });
  const clientId = await newClient(shop);
  expect((await authorize(shop, clientId, { user: null })).location).toBe('/sso');
  expect((await authorize(shop, clientId, { user: null })).status).toBe(503);
});

test('a failure of identify gets a page that can be reloaded, and is logged', async () => {
  const failing = vi.fn(identify).mockRejectedValueOnce(new Error('The session store is down.'));
  const { shop, clientId, page } = await openPage({ identify: failing });
  expect(page).toMatchObject({ status: 503, ...ERROR_PAGE });
  expect(page.text).not.toContain('session store');
  expect(shop.logger.lines.at(-1).err.message).toBe('The session store is down.');
  expect((await authorize(shop, clientId)).status).toBe(200);
});
