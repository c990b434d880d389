import { addToolOption, isObject, type ClientCapabilities, type JsonObject, type Resource } from '#core';
import { resourceOf, VIEW_TYPE, withUi, type View } from './view.js';

const APPS_EXTENSION = 'io.modelcontextprotocol/ui';

type Caller = 'model' | 'app';

declare module '#core' {
  interface ExtensionToolOptions {
    /** Shows the result in clients that have MCP Apps, and is served with the tool. Default: none. */
    view?: View;
    /** Who may call the tool: the model, this server's views (`'app'`), or both, which is the default. */
    visibility?: readonly Caller[];
  }
}

interface ToolUi {
  readonly resource: Resource | undefined;
  readonly visibility: readonly Caller[] | undefined;
}

function read({ view, visibility }: JsonObject, label: string): ToolUi {
  const resource = resourceOf(view);
  if (view !== undefined && !resource) throw new TypeError(`${label}: view must be what defineView gives.`);
  if (visibility !== undefined && !isVisibility(visibility)) {
    throw new TypeError(`${label}: visibility must be ['model'], ['app'] or ['model', 'app'].`);
  }
  return { resource, visibility };
}

function isVisibility(value: unknown): value is Caller[] {
  return (
    Array.isArray(value) && value.length > 0 && value.every((each) => each === 'model' || each === 'app')
  );
}

function showsViews({ extensions }: ClientCapabilities): boolean {
  const settings = extensions?.[APPS_EXTENSION];
  if (!isObject(settings)) return false;
  const { mimeTypes } = settings;
  const isViewType = (type: unknown): boolean =>
    typeof type === 'string' && type.replaceAll(' ', '') === VIEW_TYPE;
  return !Array.isArray(mimeTypes) || mimeTypes.some(isViewType);
}

addToolOption<ToolUi>({
  names: ['view', 'visibility'],
  capabilities: { [APPS_EXTENSION]: {} },
  read,
  meta: ({ resource, visibility }, own) => withUi(own, { resourceUri: resource?.name, visibility }),
  resources: ({ resource }) => (resource ? [resource] : []),
  // A client without the extension does not know `visibility`, and would offer the tool to its model.
  // It may still call the tool, since some hosts show views without declaring the extension.
  clientTest: ({ visibility }) => (visibility?.includes('model') === false ? showsViews : undefined),
});
