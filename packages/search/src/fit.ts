import type { ListedTool } from '#core';

/** The most characters in a result's JSON, which is about 10,000 tokens. */
const MOST_CHARS = 40_000;
const SUMMARY_CHARS = 160;
const NOTE =
  'Some matches are shown in short, to save room. Before you run one that has no inputSchema here, ' +
  'search for its name alone, which gives all of it.';

/** What `search_tools` answers. */
export interface Matches {
  readonly tools: readonly object[];
  readonly note?: string;
}

function sizeOf(value: object): number {
  return JSON.stringify(value).length;
}

/** Ever longer forms of a tool's entry: its name, with the start of its description, with its input, and whole. */
function formsOf(tool: ListedTool): object[] {
  const { outputSchema: _outputSchema, icons: _icons, ...callable } = tool;
  const named = { name: tool.name, annotations: { readOnlyHint: tool.annotations?.readOnlyHint === true } };
  const description = tool.description?.slice(0, SUMMARY_CHARS).replace(/[\ud800-\udbff]$/, '');
  return [named, { ...named, description }, callable, tool];
}

/**
 * Names every match, and tells as much of each as there is room for, the best first. A tool whose name is the query
 * is whole even if it alone is too long, since nothing else would give its schema.
 */
export function fitMatches(matches: readonly ListedTool[], query: string): Matches {
  if (sizeOf({ tools: matches }) <= MOST_CHARS) return { tools: matches };
  const forms = matches.map(formsOf);
  const tools = forms.map(([named]) => named!);
  if (matches[0]!.name === query.trim()) tools[0] = matches[0]!;
  let room = MOST_CHARS - sizeOf({ tools, note: NOTE });
  for (let level = 1; level < forms[0]!.length; level++) {
    forms.forEach((each, index) => {
      const growth = sizeOf(each[level]!) - sizeOf(tools[index]!);
      if (tools[index] === matches[index] || growth > room) return;
      tools[index] = each[level]!;
      room -= growth;
    });
  }
  return tools.every((tool, index) => tool === matches[index]) ? { tools } : { tools, note: NOTE };
}
