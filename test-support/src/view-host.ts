import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { whenFinished } from './cleanup.js';
import { CAPABILITIES } from './messages.js';

export const VIEW_TYPE = 'text/html;profile=mcp-app';
/** What a client that shows views declares. */
export const VIEW_CAPABILITIES = {
  ...CAPABILITIES,
  extensions: { 'io.modelcontextprotocol/ui': { mimeTypes: [VIEW_TYPE] } },
};

const HOST_PAGE = `<!doctype html><title>Host</title>
<style>body { margin: 0 } iframe { display: block; width: 100%; height: 100vh; border: 0 }</style>
<body><script type="module" src="/host.js"></script>`;

/** Stands between the host and the view, on an origin of its own. The view inherits its policy. */
const SANDBOX_PAGE = `<!doctype html><title>Sandbox</title>
<style>body { margin: 0 } iframe { display: block; width: 100%; height: 100vh; border: 0 }</style>
<body><iframe sandbox="allow-scripts allow-forms"></iframe><script>
  const view = document.querySelector('iframe');
  addEventListener('message', ({ source, data }) => {
    if (source === view.contentWindow) parent.postMessage(data, '*');
    else if (data.method === 'ui/notifications/sandbox-resource-ready') view.srcdoc = data.params.html;
    else view.contentWindow.postMessage(data, '*');
  });
  parent.postMessage({ jsonrpc: '2.0', method: 'ui/notifications/sandbox-proxy-ready', params: {} }, '*');
</script>`;

/** The policy that the specification has a host build from a view's `csp`. */
function policyOf({
  connectDomains = [],
  resourceDomains = [],
  frameDomains = [],
  baseUriDomains = [],
} = {}) {
  const sources = (origins, otherwise = '') => origins.join(' ') || otherwise;
  const assets = sources(resourceDomains);
  return [
    "default-src 'none'",
    `script-src 'self' 'unsafe-inline' ${assets}`,
    `style-src 'self' 'unsafe-inline' ${assets}`,
    `img-src 'self' data: ${assets}`,
    `font-src 'self' ${assets}`,
    `media-src 'self' data: ${assets}`,
    `connect-src ${sources(connectDomains, "'none'")}`,
    `frame-src ${sources(frameDomains, "'none'")}`,
    `base-uri ${sources(baseUriDomains, "'self'")}`,
    "object-src 'none'",
  ].join('; ');
}

/** Serves on a port of its own until the test ends, and gives the origin. */
export async function serveOrigin(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A module and all that it imports, as one script for a browser. */
export async function bundleForBrowser(url) {
  const { output } = await build({
    input: fileURLToPath(url),
    platform: 'browser',
    write: false,
    output: { codeSplitting: false },
  });
  return output[0].code;
}

let hostScript;

/**
 * Does what a chat client does: calls a tool through an official client, and shows its view behind the
 * official bridge. `frame` locates what is in the view, and `calls` gains each tool call that the view makes.
 */
export async function showView(browser, client, name, args = {}, pageOptions = {}) {
  const { tools } = await client.listTools();
  const uiOf = (toolName) => tools.find((tool) => tool.name === toolName)?._meta?.ui;
  const { contents } = await client.readResource({ uri: uiOf(name).resourceUri });
  const [{ text: html, mimeType, _meta }] = contents;
  if (mimeType !== VIEW_TYPE) throw new Error(`The view has the type ${mimeType}.`);
  const result = await client.callTool({ name, arguments: args });

  const script = await (hostScript ??= bundleForBrowser(new URL('view-host-page.js', import.meta.url)));
  const hostUrl = await serveOrigin(({ url }, response) => {
    const [type, body] = url === '/host.js' ? ['text/javascript', script] : ['text/html', HOST_PAGE];
    response.writeHead(200, { 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  const sandboxUrl = await serveOrigin((_request, response) => {
    const headers = { 'content-type': 'text/html', 'content-security-policy': policyOf(_meta?.ui?.csp) };
    response.writeHead(200, headers).end(SANDBOX_PAGE);
  });

  const page = await browser.newPage(pageOptions);
  whenFinished(() => page.close());
  const calls = [];
  await page.exposeFunction('readResource', ({ uri }) => client.readResource({ uri }));
  await page.exposeFunction('callTool', (params) => {
    if (uiOf(params.name)?.visibility?.includes('app') === false)
      throw new Error('That tool is not for views.');
    calls.push({ name: params.name, arguments: params.arguments });
    return client.callTool(calls.at(-1));
  });
  await page.goto(hostUrl);
  await page.evaluate((shown) => globalThis.show(shown), { sandboxUrl, html, args, result });
  return { page, frame: page.frameLocator('iframe').frameLocator('iframe'), result, calls };
}
