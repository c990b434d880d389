import fastifyJwt from '@fastify/jwt';
import session from 'express-session';
import { describe, expect, test } from 'vitest';
import { EXPRESS, FASTIFY, FRAMEWORKS, EXPRESS_HOSTS } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { bearer, createServer, outcomeOf, SECRETS, whoami } from '@mcp-mount/test-support/callers';
import { secondsFromNow } from '@mcp-mount/test-support/issuer';

async function subjectOf(site, era, headers) {
  const client = await site.connect({ era, headers });
  return JSON.parse(textOf(await client.call('whoami'))).subject;
}

describe('@fastify/jwt', () => {
  const before = (app) => app.register(fastifyJwt, { secret: SECRETS[0] });

  test.each(ERAS)('names the caller from a hook of the app, on %s', async (era) => {
    const site = await FASTIFY.start({
      server: createServer(),
      auth: { identify: ({ user }) => ({ subject: user.sub }) },
      async before(app) {
        await before(app);
        app.addHook('onRequest', (request) => request.jwtVerify());
      },
    });
    expect(await subjectOf(site, era, bearer(site.app.jwt.sign({ sub: 'ada' })))).toBe('ada');
    expect((await whoami(site.url)).status).toBe(401);
  });

  test('can be called by identify, whose refusals are 401', async () => {
    const identify = async (request) => ({ subject: (await request.jwtVerify()).sub });
    const { url, app } = await FASTIFY.start({ server: createServer(), auth: { identify }, before });
    const token = app.jwt.sign({ sub: 'ada' });
    expect((await whoami(url, bearer(token))).caller.subject).toBe('ada');
    expect(await whoami(url)).toMatchObject({ status: 401, challenge: 'Bearer' });

    const expired = app.jwt.sign({ sub: 'ada', exp: secondsFromNow(-60) });
    for (const bad of [expired, token.slice(0, -4), 'opaque', 'one.two.three', 'two words']) {
      expect(await whoami(url, bearer(bad))).toMatchObject({
        status: 401,
        challenge: 'Bearer error="invalid_token"',
      });
    }
  });
});

describe.each(EXPRESS_HOSTS)('a session of $name', ({ start }) => {
  test.each(ERAS)('names the caller until they sign out, on %s', async (era) => {
    const site = await start({
      server: createServer(),
      auth: { identify: (req) => req.session.user && { subject: req.session.user } },
      before(app) {
        app.use(session({ secret: SECRETS[0], resave: false, saveUninitialized: false }));
        app.post('/user/:name', (req, res) => res.send((req.session.user = req.params.name)));
        app.delete('/user', (req, res) => req.session.destroy(() => res.end()));
      },
    });
    const signedIn = await fetch(new URL('/user/ada', site.url), { method: 'POST' });
    await signedIn.text();
    const headers = { cookie: signedIn.headers.get('set-cookie').split(';')[0] };
    expect(await subjectOf(site, era, headers)).toBe('ada');

    const client = await site.connect({ era, headers });
    await fetch(new URL('/user', site.url), { method: 'DELETE', headers });
    expect((await outcomeOf(client, 'tools/list')).status).toBe(401);
  });
});

describe.each(FRAMEWORKS)('nobody, on $name', ({ start }) => {
  test.each([
    ['with allowAnonymous', { identify: () => null, allowAnonymous: true }, 401],
    ['without auth', undefined, 403],
  ])('is a null caller without scopes, %s', async (_name, auth, status) => {
    const server = createServer();
    server.tool('restock', { scopes: ['books:write'] }, () => 'Done.');
    const site = await start({ server, auth });
    expect((await whoami(site.url, bearer('ignored'))).caller).toBeNull();
    expect((await outcomeOf(await site.connect(), 'tools/call', { name: 'restock' })).status).toBe(status);
  });
});

test('an identify that fails gives 503, even with allowAnonymous', async () => {
  const logger = recordingLogger();
  const auth = { identify: () => Promise.reject(new Error('The store is down.')), allowAnonymous: true };
  const { url } = await EXPRESS.start({ server: createServer({ logger }), auth });
  expect((await whoami(url)).status).toBe(503);
  expect(logger.lines[0].err.message).toBe('The store is down.');
});
