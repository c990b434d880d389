import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Transport1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { describe, expect, test } from 'vitest';
import { runAuthorizationSuite, problemsOf } from '@mcp-mount/test-support/conformance-suite';
import { launchBrowser } from '@mcp-mount/test-support/browser';
import { beforeSuite, whenFinished } from '@mcp-mount/test-support/cleanup';
import { jsonOf, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { freePort, programPath, tempFolder } from '@mcp-mount/test-support/programs';
import { APPS, startSinglePageApp } from './support/apps.js';
import { oauthProvider } from '@mcp-mount/test-support/oauth-provider';
import { MINUTE, pass } from '@mcp-mount/test-support/login/shop';

let browser;

async function newPage(options) {
  const context = await browser.newContext(options);
  whenFinished(() => context.close());
  return context.newPage();
}

/** Serves this HTML on a port of its own, as a client's callback or another site. */
async function serveElsewhere(html = 'Done.') {
  const server = createServer((_request, response) =>
    response.setHeader('content-type', 'text/html').end(html),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  whenFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/callback`;
}

async function logIn(page, url, name = 'Ada') {
  await page.goto(String(url));
  await page.getByLabel('Name').fill(name);
  await Promise.all([page.waitForEvent('load'), page.getByRole('button', { name: 'Log in' }).click()]);
}

/** Presses a button of the consent page, and gives what the client is told. */
async function press(page, name) {
  await page.getByRole('button', { name, exact: true }).click();
  await page.waitForURL(/callback\?/);
  return new URL(page.url()).searchParams;
}

const CLIENTS = [
  {
    client: 'the official 2.x client',
    connect: (url, authProvider) => connectOfficial(url, { transportOptions: { authProvider } }),
    finish: (url, authProvider, answer) =>
      new StreamableHTTPClientTransport(new URL(url), { authProvider }).finishAuth(answer),
  },
  {
    client: 'the official 1.x client',
    async connect(url, authProvider) {
      const client = new Client1({ name: 'sdk', version: '1.0.0' });
      whenFinished(() => client.close());
      await client.connect(new Transport1(new URL(url), { authProvider }));
      return client;
    },
    finish: (url, authProvider, answer) =>
      new Transport1(new URL(url), { authProvider }).finishAuth(answer.get('code')),
  },
];

/** Starts an app, and has the official client ask to sign in there. Gives the URL that its user is sent to. */
async function beginSignIn(metadata, app = APPS[0]) {
  const started = await app.start();
  const authProvider = oauthProvider(await serveElsewhere(), metadata);
  await expect(CLIENTS[0].connect(started.url, authProvider)).rejects.toThrow('Unauthorized');
  return { ...started, authProvider, visit: authProvider.visits[0] };
}

describe.skipIf(!programPath('chromium'))('in Chromium', () => {
  beforeSuite(async () => void (browser = await launchBrowser()));

  test.each([...APPS.map((app) => ({ app, ...CLIENTS[0] })), { app: APPS[0], ...CLIENTS[1] }])(
    '$client signs in, steps up, refreshes and is cut off, on $app.name',
    async ({ app, connect, finish }) => {
      const { url, login } = await app.start();
      const page = await newPage();
      const authProvider = oauthProvider(await serveElsewhere());
      const { visits } = authProvider;
      await expect(connect(url, authProvider)).rejects.toThrow('Unauthorized');
      // The client asks for every scope. With fewer, it has a reason to step up.
      visits[0].searchParams.set('scope', 'books:read');
      await logIn(page, visits[0]);
      await finish(url, authProvider, await press(page, 'Allow'));
      const client = await connect(url, authProvider);
      const whoami = async () => jsonOf(await client.callTool({ name: 'whoami' }));
      expect(await whoami()).toMatchObject({
        subject: 'ada',
        claims: { name: 'Ada' },
        scopes: ['books:read'],
      });

      const order = () => client.callTool({ name: 'order_book' });
      await expect(order()).rejects.toThrow('Unauthorized');
      await page.goto(String(visits[1]));
      expect(await page.getByRole('listitem').allTextContents()).toContain('Order books');
      await finish(url, authProvider, await press(page, 'Allow'));
      expect(textOf(await order())).toBe('Ordered.');

      const expired = authProvider.tokens().access_token;
      pass(11 * MINUTE);
      expect(textOf(await order())).toBe('Ordered.');
      expect([authProvider.tokens().access_token === expired, visits.length]).toEqual([false, 2]);

      await login.revoke({ subject: 'ada' });
      await expect(whoami()).rejects.toThrow('Unauthorized');
    },
  );

  test('mcp-remote signs in', async () => {
    const { url } = await APPS[0].start();
    const bridge = createRequire(import.meta.url).resolve('mcp-remote/dist/proxy.js');
    const transport = new StdioClientTransport({
      command: process.execPath,
      args: [bridge, url, String(await freePort())],
      // Without a PATH it finds no browser of its own to open.
      env: { MCP_REMOTE_CONFIG_DIR: tempFolder('mcp-remote'), PATH: '' },
      stderr: 'pipe',
    });
    let output = '';
    transport.stderr.on('data', (chunk) => (output += chunk));
    const client = new Client1({ name: 'desktop', version: '1.0.0' });
    whenFinished(() => client.close());
    const connected = client.connect(transport);

    const visit = () => /by visiting:\s+(\S+)\s/.exec(output)?.[1];
    await expect.poll(visit).toBeDefined();
    const page = await newPage();
    await logIn(page, visit());
    await page.getByRole('button', { name: 'Allow' }).click();
    await connected;
    expect(jsonOf(await client.callTool({ name: 'whoami' })).subject).toBe('ada');
  });

  test("the conformance suite's two scenarios for an authorization server pass", async () => {
    const clients = [{ id: 'suite', name: 'Suite', redirectUris: ['http://127.0.0.1/callback'] }];
    const { url } = await APPS[0].start({ clients });
    const page = await newPage();
    const run = await runAuthorizationSuite(url, 'suite', async (visit) => {
      await logIn(page, visit);
      await press(page, 'Allow');
    });
    expect(problemsOf(run, ['authorization-server-metadata-endpoint', 'authorization-code-grant'])).toEqual(
      [],
    );
    expect(run.exitCode).toBe(0);
  });

  test('a single-page app on another origin signs in the browser that began, and no other', async () => {
    const { url } = await startSinglePageApp();
    const [{ connect, finish }] = CLIENTS;
    const authProvider = oauthProvider(await serveElsewhere());
    await expect(connect(url, authProvider)).rejects.toThrow('Unauthorized');
    const [page, other] = [await newPage(), await newPage()];
    await page.goto(String(authProvider.visits[0]));
    await logIn(other, page.url(), 'Bob');
    await other.getByText('This sign-in began in another browser').waitFor();

    await logIn(page, page.url());
    await finish(url, authProvider, await press(page, 'Allow'));
    expect(jsonOf(await (await connect(url, authProvider)).callTool({ name: 'whoami' })).subject).toBe('ada');
  });

  describe('the consent page', () => {
    test('ends at the client with one grant after a double click', async () => {
      const { visit, url, authProvider, login } = await beginSignIn();
      // Lets the page ask when to click again, since the test cannot reach a page that is navigating.
      const page = await newPage({ bypassCSP: true });
      await logIn(page, visit);
      const sent = [];
      let onFirstAnswer;
      const firstAnswer = new Promise((resolve) => (onFirstAnswer = resolve));
      // Holds the first click's response back, as a slow network would, so that the second click is sent too.
      await page.route('**/oauth/consent', async (route) => {
        if (sent.push(route) > 1) return route.continue();
        onFirstAnswer(await route.fetch({ maxRedirects: 0 }));
      });
      await page.route('**/first-answer', (route) => firstAnswer.then(() => route.fulfill()));
      await page.evaluate(() => {
        const click = () => document.querySelector('[value=allow]').click();
        void fetch('/first-answer').then(click);
        click();
      });
      await expect.poll(() => page.url()).toMatch(/callback\?/);
      await CLIENTS[0].finish(url, authProvider, new URL(page.url()).searchParams);
      expect([sent.length, (await login.grants({ subject: 'ada' })).length]).toEqual([2, 1]);
    });

    test('needs no script and no other request, and works by keyboard', async () => {
      const { visit } = await beginSignIn({ client_name: 'Reading Assistant' });
      const page = await newPage({
        javaScriptEnabled: false,
        viewport: { width: 640, height: 560 },
        deviceScaleFactor: 2,
      });
      await logIn(page, visit, 'Ada Lovelace');
      const [requests, messages] = [[], []];
      page.on('request', (request) => requests.push(request.url()));
      page.on('console', (message) => messages.push(message.text()));
      await page.reload();
      expect([requests, messages]).toEqual([[page.url()], []]);
      expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(
        'Reading Assistant wants to use your Bookshop account',
      );
      // SCREENSHOT=docs/consent.png renews the picture in the manual.
      if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

      await page.keyboard.press('Tab');
      await page.keyboard.press('Enter');
      await page.waitForURL(/callback\?/);
      expect(new URL(page.url()).searchParams.get('error')).toBe('access_denied');
    });

    test.each(['light', 'dark'])('fits a small phone, and can be read, in %s mode', async (colorScheme) => {
      const { visit } = await beginSignIn({ client_name: `<img src=x>${'W'.repeat(100)}` });
      const page = await newPage({ colorScheme, viewport: { width: 320, height: 568 } });
      await logIn(page, visit);
      const seen = await page.evaluate(() => {
        function luminance(color) {
          const [r, g, b] = color.match(/\d+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
          return 0.2126 * r + 0.7152 * g + 0.0722 * b;
        }
        function background(element) {
          const color = getComputedStyle(element).backgroundColor;
          return color === 'rgba(0, 0, 0, 0)' ? background(element.parentElement) : luminance(color);
        }
        const contrasts = [...document.querySelectorAll('h1, h2, p, li, button')].map((element) => {
          const ratio = (luminance(getComputedStyle(element).color) + 0.05) / (background(element) + 0.05);
          return Math.max(ratio, 1 / ratio);
        });
        return {
          width: document.documentElement.scrollWidth,
          isDark: background(document.body) < 0.5,
          hasContrast: Math.min(...contrasts) >= 4.5,
          images: document.images.length,
        };
      });
      expect(seen).toEqual({ width: 320, isDark: colorScheme === 'dark', hasContrast: true, images: 0 });
    });

    test('cannot be framed or submitted by another site', async () => {
      const { visit, origin, login } = await beginSignIn({}, APPS[1]);
      const page = await newPage();
      await logIn(page, visit);
      const form = (await page.locator('form').evaluate((element) => element.outerHTML)).replace(
        'action="',
        `$&${origin}`,
      );
      await page.goto(await serveElsewhere(`<iframe src="${page.url()}"></iframe>${form}`));
      expect(await page.frames()[1].getByRole('button', { name: 'Allow' }).count()).toBe(0);

      await page.getByRole('button', { name: 'Allow' }).click();
      await page.getByText('The form was sent from another site.').waitFor();
      expect(await login.grants({ subject: 'ada' })).toEqual([]);
    });

    test('asks again when another user has logged in meanwhile', async () => {
      const { visit, origin } = await beginSignIn();
      const page = await newPage();
      await logIn(page, visit);
      await logIn(await page.context().newPage(), `${origin}/login`, 'Bob');
      await page.getByRole('button', { name: 'Allow' }).click();
      await page.getByText('Signed in as Bob').waitFor();
      expect(await page.getByRole('alert').textContent()).toContain('Another account has logged in');
      expect((await press(page, 'Allow')).has('code')).toBe(true);
    });
  });
});
