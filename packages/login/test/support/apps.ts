import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import fastifyCookie from '@fastify/cookie';
import fastifyFormbody from '@fastify/formbody';
import fastifyHelmet from '@fastify/helmet';
import fastifySession from '@fastify/session';
import { serve } from '@hono/node-server';
import expressSession from 'express-session';
import { fetchHandler } from 'mcp-mount/fetch';
import { appLogin } from 'mcp-mount/login';
import { createServer, SECRETS } from '@mcp-mount/test-support/callers';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { EXPRESS, FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { freePort } from '@mcp-mount/test-support/programs';
import { loginUrl, recheck, SCOPES } from '@mcp-mount/test-support/login/shop';

// Apps with a log-in page and a real session, as a team has them before it adds MCP.

const LOGIN_PAGE = `<!doctype html><title>Log in</title>
<form method="post"><label>Name <input name="name"></label><button>Log in</button></form>`;

const userOf = (name) => (name ? { subject: name.split(' ')[0].toLowerCase(), claims: { name } } : null);
const identify = ({ session }) => userOf(session.name);

async function addFastifyLogin(app) {
  await app.register(fastifyHelmet).register(fastifyFormbody).register(fastifyCookie);
  await app.register(fastifySession, { secret: SECRETS[0], cookie: { secure: false, sameSite: 'lax' } });
  app.get('/login', (_request, reply) => reply.type('text/html').send(LOGIN_PAGE));
  app.post('/login', async (request, reply) => {
    await request.session.regenerate();
    request.session.name = request.body.name;
    return reply.redirect(request.query.next ?? '/login');
  });
}

function addExpressLogin(app, express) {
  app.use(express.json(), express.urlencoded({ extended: false }));
  app.use(expressSession({ secret: SECRETS[0], resave: false, saveUninitialized: false }));
  app.get('/login', (_req, res) => res.send(LOGIN_PAGE));
  app.post('/login', (req, res) => {
    req.session.name = req.body.name;
    res.redirect(req.query.next ?? '/login');
  });
}

async function startFetchApp({ port, login, ...options }) {
  const names = new Map();
  const auth = login((request) => userOf(names.get(/sid=([\w-]+)/.exec(request.headers.get('cookie'))?.[1])));
  const handler = fetchHandler({ ...options, auth });
  async function fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== '/login') return handler(request);
    if (request.method === 'GET')
      return new Response(LOGIN_PAGE, { headers: { 'content-type': 'text/html' } });
    const sid = randomUUID();
    names.set(sid, (await request.formData()).get('name'));
    const headers = { 'set-cookie': `sid=${sid}; HttpOnly`, location: searchParams.get('next') ?? '/login' };
    return new Response(null, { status: 303, headers });
  }
  const server = serve({ fetch, port, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(server, 'listening');
  whenFinished(async () => {
    await options.server.close({ drainMs: 0 });
    server.close().closeAllConnections();
  });
}

function app(name, start) {
  return {
    name,
    /** Gives the `url` of the endpoint, and the `login`. `options` go to `appLogin`. */
    async start(options) {
      const port = await freePort();
      const url = `http://127.0.0.1:${port}/mcp`;
      const server = createServer({ name: 'Bookshop', logger: recordingLogger() });
      server.tool('order_book', { scopes: ['books:write'] }, () => 'Ordered.');
      const started = { url, origin: new URL(url).origin };
      const login = (identify) =>
        (started.login = appLogin({ identify, loginUrl, recheck, scopes: SCOPES, ...options }));
      await start({ port, server, publicUrl: url, login });
      return started;
    },
  };
}

const onFramework =
  (host, before) =>
  ({ login, ...options }) =>
    host.start({ ...options, before, auth: login(identify) });

export const APPS = [
  app('Fastify with @fastify/session', onFramework(FASTIFY, addFastifyLogin)),
  app('Express with express-session', onFramework(EXPRESS, addExpressLogin)),
  app('the fetch handler', startFetchApp),
];

/** An API with no cookie, whose page is on another origin and keeps a bearer token. */
export async function startSinglePageApp() {
  const [port, pagePort] = [await freePort(), await freePort()];
  const [api, origin] = [`http://127.0.0.1:${port}`, `http://localhost:${pagePort}`];
  const html = `${LOGIN_PAGE}<script>
    document.forms[0].onsubmit = async (event) => {
      event.preventDefault();
      const response = await fetch('${api}/api/connect', {
        method: 'POST',
        headers: { authorization: 'Bearer ' + event.target.elements.name.value, 'content-type': 'application/json' },
        body: JSON.stringify({ returnTo: new URLSearchParams(location.search).get('next') }),
      });
      location.assign((await response.json()).next);
    };
  </script>`;
  const pages = createHttpServer((_request, response) =>
    response.setHeader('content-type', 'text/html').end(html),
  );
  await once(pages.listen(pagePort, '127.0.0.1'), 'listening');
  whenFinished(() => pages.close().closeAllConnections());

  const login = appLogin({ loginUrl: (returnTo) => origin + loginUrl(returnTo), recheck, scopes: SCOPES });
  const cors = {
    'access-control-allow-origin': origin,
    'access-control-allow-headers': 'authorization, content-type',
  };
  function before(app) {
    app.options('/api/connect', (_request, reply) => reply.headers(cors).send());
    app.post('/api/connect', async ({ headers, body }, reply) => {
      reply.headers(cors);
      return {
        next: await login.complete(body.returnTo, userOf(headers.authorization.slice('Bearer '.length))),
      };
    });
  }
  const server = createServer({ name: 'Bookshop', logger: recordingLogger() });
  await FASTIFY.start({ port, server, publicUrl: `${api}/mcp`, auth: login, before });
  return { url: `${api}/mcp`, login };
}
