import type { JsonObject } from '../support/json.js';

/** Options that an extension adds to tools. They are read when a tool is defined, before it has a server. */
export interface ToolOption<Value> {
  readonly names: readonly string[];
  /** Runs for a tool that has one of these options, and throws for a mistake. */
  read(options: JsonObject, label: string): Value;
}

export const TOOL_OPTIONS: ToolOption<unknown>[] = [];

/** Lets every tool of this process take the options. `tool.option(option)` gives what was read. */
export function addToolOption<Value>(option: ToolOption<Value>): ToolOption<Value> {
  TOOL_OPTIONS.push(option);
  return option;
}
