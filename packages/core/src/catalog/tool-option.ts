import type { ClientCapabilities } from '../protocol/types.js';
import type { JsonObject } from '../support/json.js';
import type { Resource } from './resource.js';

export type ClientTest = (capabilities: ClientCapabilities) => boolean;

/** Options that an extension adds to tools. They are read when a tool is defined, before it has a server. */
export interface ToolOption<Value> {
  readonly names: readonly string[];
  /** Advertised under `capabilities.extensions` by a server that has such a tool, or a source that may give one. */
  readonly capabilities?: Readonly<Record<string, JsonObject>>;
  /** Runs for a tool that has one of these options, and throws for a mistake. */
  read(options: JsonObject, label: string): Value;
  /** Whether a client must see the tool in `tools/list` to use it. Default: no. */
  needsListing?(value: Value): boolean;
  /** Gives the `_meta` of the tool's list entry, from the one that it has so far. */
  meta?(value: Value, own: JsonObject | undefined): JsonObject;
  /** Resources with fixed URIs that are served wherever the tool is, to whoever may use it. Tools may share one. */
  resources?(value: Value): readonly Resource[];
  /** The tool is left out of the list of a client that fails this test. That client can still call it. */
  clientTest?(value: Value): ClientTest | undefined;
}

export const TOOL_OPTIONS: ToolOption<unknown>[] = [];

/** Lets every tool of this process take the options. `tool.option(option)` gives what was read. */
export function addToolOption<Value>(option: ToolOption<Value>): ToolOption<Value> {
  TOOL_OPTIONS.push(option);
  return option;
}
