import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { launchBrowser } from '@mcp-mount/test-support/browser';
import { beforeSuite } from '@mcp-mount/test-support/cleanup';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import {
  bundleForBrowser,
  serveOrigin,
  showView,
  VIEW_CAPABILITIES,
} from '@mcp-mount/test-support/view-host';
import { createServer } from './server.js';

const SCRIPT = new URL('sales-view.js', import.meta.url);

test('the script that runs here is the one in the guide', () => {
  const guide = readFileSync(new URL('../../../docs/mcp-apps.md', import.meta.url), 'utf8');
  expect(guide).toContain(readFileSync(SCRIPT, 'utf8'));
});

describe.skipIf(!programPath('chromium'))('in Chromium, behind the official bridge', () => {
  let browser, html;
  beforeSuite(async () => {
    browser = await launchBrowser();
    const script = await bundleForBrowser(SCRIPT);
    html = `<!doctype html><output></output><button>Next</button><script type="module">${script}</script>`;
  });

  async function show(era, frame) {
    const { url } = await FASTIFY.start({ server: createServer({ html, frame }) });
    return showView(browser, await connectOfficial(url, { era, capabilities: VIEW_CAPABILITIES }), 'sales');
  }

  test.each(ERAS)('a view shows the result, and a click calls an app-only tool: %s', async (era) => {
    const { frame, calls } = await show(era, {});
    await frame.getByText('Emma, Dune').waitFor();
    await frame.getByRole('button').click();
    await frame.getByText('Ulysses').waitFor();
    expect(calls).toEqual([{ name: 'next_page', arguments: { page: 1 } }]);
  });

  test('a view reaches the origins that it declares, and no other', async () => {
    const answer = (_request, response) =>
      response.writeHead(200, { 'access-control-allow-origin': '*' }).end();
    const origins = [await serveOrigin(answer), await serveOrigin(answer)];
    const { frame } = await show(ERAS[0], { csp: { connectDomains: [origins[0]] } });
    const outcomes = await frame
      .locator('body')
      .evaluate(
        (_body, urls) => Promise.allSettled(urls.map(async (url) => (await fetch(url)).status)),
        origins,
      );
    expect(outcomes).toMatchObject([{ value: 200 }, { status: 'rejected' }]);
  });
});
