// Runs in the browser, as the page of a chat client. The test provides `callTool` and `readResource`.
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge';

/** Resolves once the view has started and has been sent the result. */
globalThis.show = async ({ sandboxUrl, html, args, result }) => {
  const frame = document.body.appendChild(document.createElement('iframe'));
  frame.sandbox = 'allow-scripts allow-same-origin allow-forms';
  const theme = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const bridge = new AppBridge(
    null,
    { name: 'test-host', version: '1.0.0' },
    { serverTools: {}, serverResources: {} },
    { hostContext: { theme, displayMode: 'inline' } },
  );
  bridge.oncalltool = (params) => globalThis.callTool(params);
  bridge.onreadresource = (params) => globalThis.readResource(params);
  bridge.onupdatemodelcontext = async () => ({});
  bridge.addEventListener('sandboxready', () => void bridge.sendSandboxResourceReady({ html }));
  const started = new Promise((resolve) => bridge.addEventListener('initialized', resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.src = sandboxUrl;
  await started;
  await bridge.sendToolInput({ arguments: args });
  await bridge.sendToolResult(result);
};
