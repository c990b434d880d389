import type { JsonObject } from '../support/json.js';

/** Options that an extension adds to tools. They are read when a tool is defined, before it has a server. */
export interface ToolOption<Value> {
  readonly names: readonly string[];
  /** Runs for a tool that has one of these options, and throws for a mistake. */
  read(options: JsonObject, label: string): Value;
  /** Whether a client must see the tool in `tools/list` to use it. Default: no. */
  needsListing?(value: Value): boolean;
}

export const TOOL_OPTIONS: ToolOption<unknown>[] = [];

/** Lets every tool of this process take the options. `tool.option(option)` gives what was read. */
export function addToolOption<Value>(option: ToolOption<Value>): ToolOption<Value> {
  TOOL_OPTIONS.push(option);
  return option;
}

/** Whether any of a tool's options keeps it in `tools/list`, where search would otherwise stand in for it. */
export function needsListing(tool: { option(option: ToolOption<unknown>): unknown }): boolean {
  return TOOL_OPTIONS.some((option) => {
    const value = tool.option(option);
    return value !== undefined && option.needsListing?.(value);
  });
}
