import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { describe, expect, test, vi } from 'vitest';
import { ROOT } from '../docs/pages.js';
import { launchBrowser } from '@mcp-mount/test-support/browser';
import { oauthProvider } from '@mcp-mount/test-support/oauth-provider';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { LEGACY, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { startPostgres } from '@mcp-mount/test-support/postgres';
import { freePort, programPath, startProgram } from '@mcp-mount/test-support/programs';
import { serveOrigin, showView, VIEW_CAPABILITIES } from '@mcp-mount/test-support/view-host';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

const BLOCKS = [...read('docs/tutorial.md').matchAll(/^```(\w+) ?(.*)\n([^]*?)\n```$/gm)].map(
  ([, language, file, text]) => ({ language, file, text }),
);
const blocksIn = (language) => BLOCKS.filter((block) => block.language === language);
/** The outputs that the tutorial shows, in its order. */
const [WELCOME, NO_SUCH_CARD, QUESTION, IMPORTED, MOVED] = blocksIn('text').map(({ text }) => text);
const [DOING, ACME_FIELDS] = blocksIn('json').map(({ text }) => JSON.parse(text));

/** A block that names no file is type-checked with the rest of the manual. */
const EXCERPTS = blocksIn('ts').filter(({ file }) => file);

test.each(EXCERPTS)("the tutorial's code is in $file", ({ file, text }) => {
  const unindented = (code) => code.replace(/^ +/gm, '');
  expect(unindented(read('examples/tracker', file))).toContain(unindented(text));
});

describe.skipIf(!programPath('chromium'))('the tracker', () => {
  let origin, ports, tracker, browser;

  async function start(DATABASE_URL = '') {
    // Without its `pretracker` script, which would build the package while other tests use it.
    tracker = startProgram('npm', ['run', '--silent', '--ignore-scripts', 'tracker'], {
      cwd: ROOT,
      env: { ...process.env, ...ports, DATABASE_URL },
      detached: true,
    });
    await tracker.waitFor(/password ".*"/);
  }

  beforeSuite(async () => {
    origin = `http://127.0.0.1:${await freePort()}`;
    ports = { PORT: new URL(origin).port, RECEIVER_PORT: String(await freePort()) };
    [browser] = await Promise.all([launchBrowser(), start()]);
  });

  async function logIn(page, email, password = 'demo') {
    await page.getByLabel('Email').fill(email);
    await page.getByLabel('Password').fill(password);
    await Promise.all([page.waitForEvent('load'), page.getByRole('button', { name: 'Log in' }).click()]);
  }

  /** Waits for the page with this heading, and checks that it fits a small phone. */
  async function lookAt(page, name, heading) {
    await page.getByRole('heading', { name: heading, exact: true }).waitFor();
    for (const width of [900, 320]) {
      await page.setViewportSize({ width, height: 640 });
      expect(await page.locator('html').evaluate((html) => html.scrollWidth)).toBe(width);
      // SCREENSHOTS=FOLDER saves a picture of each page.
      const folder = process.env.SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true });
    }
  }

  /** Connects the official client, whose user logs in and allows it in a browser of their own. */
  async function signIn(email, { clientName, firstAs, ...options }) {
    const url = `${origin}/mcp`;
    const callback = await serveOrigin((_request, response) => response.end('Done.'));
    const authProvider = oauthProvider(`${callback}/callback`, { client_name: clientName });
    const transportOptions = { authProvider };
    await expect(connectOfficial(url, { transportOptions })).rejects.toThrow('Unauthorized');

    const page = await browser.newPage();
    await page.goto(String(authProvider.visits[0]));
    if (firstAs) {
      await logIn(page, firstAs);
      await lookAt(page, 'consent', `${clientName} wants to use your Tracker account`);
      await page.getByRole('link', { name: 'Use another account' }).click();
    }
    await logIn(page, email);
    await page.getByRole('button', { name: 'Allow', exact: true }).click();
    await page.waitForURL(/callback\?/);
    const transport = new StreamableHTTPClientTransport(new URL(url), transportOptions);
    await transport.finishAuth(new URL(page.url()).searchParams);

    const client = await connectOfficial(url, { transportOptions, ...options });
    const call = (name, args = {}) => client.callTool({ name, arguments: args });
    return {
      page,
      client,
      call,
      token: async () => (await authProvider.tokens()).access_token,
      ids: async (args) => (await call('list_cards', args)).structuredContent.cards.map(({ id }) => id),
      async fields() {
        const { tools } = await client.listTools();
        return tools.find(({ name }) => name === 'create_card').inputSchema.properties.fields.properties;
      },
    };
  }

  test('does what the tutorial says', { timeout: 240_000 }, async () => {
    expect(tracker.output.replaceAll(origin, 'http://127.0.0.1:3000')).toContain(WELCOME);

    // 1. Two tenants sign in, with a client of each era.
    const tasks = new TasksClientExtension();
    const acme = await signIn('admin@acme.example', {
      clientName: 'Planner <b>beta</b>',
      capabilities: VIEW_CAPABILITIES,
      extensions: [tasks],
    });
    const globex = await signIn('admin@globex.example', {
      clientName: 'Editor',
      firstAs: 'admin@acme.example',
      era: LEGACY,
    });

    const check = ['packages/cli/bin.js', 'check', `${origin}/mcp`, '--json', '--token', await acme.token()];
    const { stdout } = await promisify(execFile)(process.execPath, check, { cwd: ROOT });
    expect(JSON.parse(stdout).findings).toEqual([]);

    // 2. A route gives a tool's caller what it gives the browser, and nothing of another tenant.
    expect(await (await acme.page.goto(`${origin}/api/cards?status=doing`)).json()).toEqual(DOING);
    expect((await acme.call('list_cards', { status: 'doing' })).structuredContent).toEqual(DOING);
    expect([await acme.ids(), await globex.ids()]).toEqual([
      [1, 2, 3, 4, 5],
      [6, 7],
    ]);
    const refused = await globex.call('move_card', { id: 4, status: 'done' });
    expect([refused.isError, textOf(refused)]).toEqual([true, NO_SUCH_CARD]);

    // 3. Each tenant has its own fields, and is told of a new one.
    expect(await acme.fields()).toEqual(ACME_FIELDS);
    const urgent = { title: 'Count the stock', fields: { priority: 'high' } };
    expect((await globex.call('create_card', urgent)).isError).toBe(true);
    const told = new Promise((resolve) =>
      globex.client.setNotificationHandler('notifications/tools/list_changed', resolve),
    );
    await globex.call('add_field', { name: 'priority', choices: ['high', 'highest'] });
    await told;
    expect(Object.keys(await globex.fields())).toEqual(['priority', 'region']);
    expect(textOf(await globex.call('create_card', urgent))).toBe('Created card 8.');
    expect(await acme.fields()).toEqual(ACME_FIELDS);

    // 4. A card is deleted only after a yes.
    const questions = [];
    const answers = [{ action: 'decline' }, { action: 'accept' }];
    acme.client.setRequestHandler('elicitation/create', ({ params }) => {
      questions.push(params.message);
      return answers.shift();
    });
    expect(textOf(await acme.call('delete_card', { id: 3 }))).toContain('the user did not confirm');
    expect(await acme.ids()).toContain(3);
    await acme.call('delete_card', { id: 3 });
    expect([await acme.ids(), questions]).toEqual([
      [1, 2, 4, 5],
      [QUESTION, QUESTION],
    ]);

    // 5. An import is a task.
    const titles = ['Plan the launch', 'Write the release notes', 'Style the <blink> tag'];
    const { task } = await tasks.callTool({ name: 'import_cards', arguments: { titles } });
    const { status, result } = await tasks.waitFor(task.taskId, { pollIntervalMs: 20 });
    expect([status, textOf(result)]).toEqual(['completed', IMPORTED]);

    // 6. The user moves one card by keyboard, twice over, and drags another.
    const { page, frame } = await showView(browser, acme.client, 'show_board', {}, { colorScheme: 'dark' });
    const column = (name) => frame.getByRole('region', { name });
    const titlesIn = (name) => column(name).getByRole('heading', { level: 3 }).allTextContents();
    await expect.poll(() => titlesIn('To do')).toEqual(expect.arrayContaining(titles));
    expect(await frame.locator('html').getAttribute('data-theme')).toBe('dark');
    await frame.getByRole('button', { name: 'Move Plan the launch to Doing' }).press('Enter');
    await frame.getByText('Moved “Plan the launch” to Doing.').waitFor();
    await page.keyboard.press('Enter');
    await expect.poll(() => titlesIn('Done')).toEqual(['Add a dark mode', 'Plan the launch']);
    await frame.getByRole('heading', { name: 'Export invoices as CSV' }).dragTo(column('Doing'));
    await expect.poll(() => titlesIn('Doing')).toEqual(['Export invoices as CSV', 'Fix the slow search']);
    expect([await acme.ids({ status: 'doing' }), await acme.ids({ status: 'done' })]).toEqual([
      [1, 4],
      [5, 9],
    ]);
    const { contents } = await acme.client.readResource({ uri: 'skill://triage/SKILL.md' });
    expect(contents[0].text).toBe(read('examples/tracker/skills/triage/SKILL.md'));

    // 7. Acme's user sees the audit log and disconnects the client. Globex notices neither.
    for (const user of [acme, globex]) await user.page.goto(`${origin}/connected-apps`);
    const listed = async ({ page }) =>
      (await page.getByRole('listitem').allInnerTexts())
        .map((text) => text.replace(/\s+/g, ' '))
        .filter((text) => /Disconnect|delete_card.*3/.test(text));
    const connection = (name) =>
      expect.stringMatching(
        `^${name} Connected on \\w+ \\d+, \\d{4}, .+ UTC See your cards Create, move and delete cards, and add fields and files Disconnect$`,
      );
    expect(await listed(acme)).toEqual([
      connection('Planner <b>beta</b>'),
      'admin@acme.example delete_card {"id":3} ok',
      'admin@acme.example delete_card {"id":3} declined',
    ]);
    expect(await listed(globex)).toEqual([connection('Editor')]);
    expect(await globex.page.locator('body').innerText()).not.toContain('acme.example');
    await acme.page.getByRole('link', { name: 'Disconnect' }).click();
    await lookAt(acme.page, 'disconnect', 'Disconnect this app?');
    await acme.page.getByRole('link', { name: 'Cancel' }).click();
    await lookAt(acme.page, 'connected-apps', 'Connected apps');
    expect(await acme.ids()).toContain(1);
    await acme.page.getByRole('link', { name: 'Disconnect' }).click();
    await acme.page.getByRole('button', { name: 'Disconnect' }).click();
    await acme.page.getByText('No app is connected.').waitFor();
    await expect(acme.ids()).rejects.toThrow('Unauthorized');
    expect(await globex.ids()).toEqual([6, 7, 8]);
  });

  test('the board moves one card for a double click, and shows a pending or failed move at its card', async () => {
    const { client } = await signIn('admin@globex.example', {
      clientName: 'Chat',
      capabilities: VIEW_CAPABILITIES,
    });
    for (const title of ['First', 'Second'])
      await client.callTool({ name: 'create_card', arguments: { title } });
    const { page, frame, calls } = await showView(browser, client, 'show_board');
    const card = (title) => frame.getByRole('listitem').filter({ hasText: title });
    const arrow = (title) => frame.getByRole('button', { name: `Move ${title} to Doing` });

    // The first move has ended before the second click, so another card's arrow is under the pointer.
    const place = await arrow('First').boundingBox();
    await arrow('First').click();
    await frame.getByText('Moved “First” to Doing.').waitFor();
    expect(await arrow('Second').boundingBox()).toEqual(place);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    let fail;
    const failure = new Promise((resolve) => (fail = () => resolve({ content: [], isError: true })));
    vi.spyOn(client, 'callTool').mockReturnValueOnce(failure);
    await arrow('Open the new warehouse').press('Enter');
    await card('warehouse').getByText('Moving…').waitFor();
    await page.keyboard.press('Enter');
    expect(await card('Second').innerText()).not.toContain('Moving');
    await arrow('Second').click();
    await frame.getByText('Moved “Second” to Doing.').waitFor();
    expect(await card('warehouse').innerText()).toContain('Moving…');
    expect(calls).toHaveLength(3);

    fail();
    await card('warehouse').getByText('Could not move to Doing.').waitFor();
    await arrow('Open the new warehouse').click();
    await frame.getByText('Moved “Open the new warehouse” to Doing.').waitFor();
    expect(await card('warehouse').innerText()).not.toContain('Could not');
  });

  test('exports cards whose cells stay text, and keeps attachments within their tenant', async () => {
    const acme = await signIn('admin@acme.example', { clientName: 'Sheets' });
    const globex = await signIn('admin@globex.example', { clientName: 'Sheets' });
    const linkOf = async (user, name, args) => (await user.call(name, args)).content[0].uri;

    for (const title of ['=1+1', '@Zoë says "hi",\ntwice']) await acme.call('create_card', { title });
    const csv = Buffer.from(await (await fetch(await linkOf(acme, 'export_cards'))).arrayBuffer()).toString();
    expect(csv).toMatch(/^\uFEFF"id","title","status","priority"\r\n"1","Export invoices as CSV",/);
    expect(csv).toContain(`,"'=1+1","todo",""\r\n`);
    expect(csv).toContain(`,"'@Zoë says ""hi"",\ntwice","todo",""\r\n`);
    expect(csv).not.toContain('warehouse');

    const file = { name: '設計 (2).png', mimeType: 'image/png', buffer: Buffer.from([0x89, 0, 0xff]) };
    for (const [user, heading] of [
      [globex, 'The file was not accepted'],
      [acme, 'Your file has been uploaded'],
    ]) {
      await user.page.goto(await linkOf(user, 'attach_file', { id: 4 }));
      await user.page.getByLabel('One file, of at most 10 MiB').setInputFiles(file);
      await user.page.getByRole('button', { name: 'Upload', exact: true }).click();
      await user.page.getByRole('heading', { name: heading }).waitFor();
    }
    const attachmentsOf = async (user) =>
      (await user.call('list_attachments', { id: 4 })).structuredContent.attachments;
    expect(await attachmentsOf(acme)).toEqual([{ id: 1, name: file.name, type: 'image/png', size: 3 }]);
    expect(await attachmentsOf(globex)).toEqual([]);
    const download = await fetch(await linkOf(acme, 'download_attachment', { id: 1 }));
    expect(decodeURIComponent(download.headers.get('content-disposition'))).toContain(file.name);
    expect(Buffer.from(await download.arrayBuffer())).toEqual(file.buffer);
    expect((await fetch(await linkOf(globex, 'download_attachment', { id: 1 }))).status).toBe(404);
  });

  test('gives a long list in pages, and the board all of it', async () => {
    const { call, ids } = await signIn('admin@globex.example', { clientName: 'Importer' });
    const count = (await ids()).length + 200;
    const titles = Array.from({ length: 200 }, (_, index) => `Card ${index} `.padEnd(200, '.'));
    await call('import_cards', { titles });
    const first = await call('list_cards');
    const second = await call('read_more', { cursor: first._meta['mcp-mount/nextCursor'] });
    const { cards } = (await call('show_board')).structuredContent;
    expect(cards).toHaveLength(count);
    expect([...first.structuredContent.cards, ...second.structuredContent.cards]).toEqual(cards);
  });

  test("the receiver prints its own tenant's moves", async () => {
    const receiver = startProgram(process.execPath, ['--import', 'tsx', 'examples/tracker/receiver.ts'], {
      cwd: ROOT,
      env: { ...process.env, ...ports },
    });
    const [acme, globex] = [await browser.newPage(), await browser.newPage()];
    await acme.goto((await receiver.waitFor(/Sign in at (.+)\n/))[1]);
    await logIn(acme, 'admin@acme.example');
    await acme.getByRole('button', { name: 'Allow', exact: true }).click();
    await receiver.waitFor(/Waiting for cards/);
    await globex.goto(origin);
    await logIn(globex, 'admin@globex.example');

    const move = (page, id) => page.request.patch(`${origin}/api/cards/${id}`, { data: { status: 'done' } });
    expect([(await move(globex, 6)).ok(), (await move(acme, 4)).ok()]).toEqual([true, true]);
    await receiver.waitFor(/"id":4.*\n/);
    expect(receiver.output.match(/^card\.moved.*/gm)).toEqual([MOVED]);
  });

  test('its home page says how to connect, and Back shows nothing after a log-out', async () => {
    const page = await browser.newPage();
    await page.goto(origin);
    await logIn(page, 'admin@acme.example', 'wrong');
    await lookAt(page, 'login', 'Log in to Tracker');
    expect(await page.getByLabel('Email').inputValue()).toBe('admin@acme.example');
    await logIn(page, 'admin@acme.example');
    await lookAt(page, 'home', 'Tracker');
    expect(await page.locator('code').first().innerText()).toBe(`${origin}/mcp`);

    for (const path of ['/api/cards', '/connected-apps', '/']) await page.goto(origin + path);
    await page.getByRole('button', { name: 'Log out' }).click();
    await page.waitForURL('**/login');
    for (const text of ['Log in to Tracker', 'Log in to Tracker', 'Log in first.']) {
      await page.goBack();
      expect(await page.locator('body').innerText()).toContain(text);
    }
  });

  test('lets no one in without the password, and returns only to its own pages', async () => {
    const post = (next, password) =>
      fetch(`${origin}/login?${new URLSearchParams({ next })}`, {
        method: 'POST',
        body: new URLSearchParams({ email: 'admin@acme.example', password }),
        redirect: 'manual',
      });
    expect((await fetch(`${origin}/api/cards`)).status).toBe(401);
    const wrong = await post('/', 'wrong');
    expect([wrong.status, wrong.headers.get('set-cookie')]).toEqual([401, null]);
    for (const next of ['https://other.example', '//other.example', '/\\other.example', '/\t/other.example'])
      expect((await post(next, 'demo')).headers.get('location')).toBe('/');
  });

  test.runIf(programPath('postgres'))(
    'with DATABASE_URL, keeps its cards, sign-ins and links through a restart',
    { timeout: 240_000 },
    async () => {
      const { url } = await startPostgres();
      await tracker.stop();
      await start(url);
      const acme = await signIn('admin@acme.example', { clientName: 'Reader' });
      await acme.call('create_card', { title: 'Outlive a restart' });
      const before = await acme.ids();
      expect(before).toHaveLength(6);
      const [{ uri }] = (await acme.call('attach_file', { id: 1 })).content;

      await tracker.stop();
      await start(url);
      expect(await acme.ids()).toEqual(before);
      const body = new FormData();
      body.append('file', new Blob(['Hello']), 'notes.txt');
      expect((await (await fetch(uri, { method: 'POST', body })).json()).structuredContent.size).toBe(5);
    },
  );
});
