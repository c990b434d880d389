// What other extensions import as `#apps`. Unlike the entry, it gives tools no options.
import { objectOf, type ListedTool, type Tool } from '#core';

/** What a tool's `_meta` says of MCP Apps, whether our options or its author wrote that. */
interface Ui {
  /** A view shows its result or calls it. That view needs the tool listed, and its result whole. */
  readonly isForView: boolean;
  /** Meant for views, and not for the model. */
  readonly isAppOnly: boolean;
}

const known = new WeakMap<Tool, Ui>();

export function uiOf(tool: Tool): Ui {
  if (!known.has(tool)) {
    const { _meta } = JSON.parse(tool.listing) as ListedTool;
    const { resourceUri = _meta?.['ui/resourceUri'], visibility } = objectOf(_meta?.ui);
    const isAppOnly = Array.isArray(visibility) && !visibility.includes('model');
    known.set(tool, { isForView: isAppOnly || resourceUri !== undefined, isAppOnly });
  }
  return known.get(tool)!;
}
