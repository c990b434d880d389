import { quote, refusedNames, type ListedTool } from '#core';
import { plural, type Report } from './report.js';

/** OpenAI's API takes no more tools in one request. */
const MAX_TOOLS = 128;
/** About 25,000 tokens, which a client may put into every conversation. */
const MAX_CHARS = 100_000;
const MAX_NAMED = 50;
const HINTS = ['readOnlyHint', 'destructiveHint', 'openWorldHint'] as const;

const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';

/** What a tool lacks, each with why that matters and the option to add. */
function lacksOf({ description, title, annotations }: ListedTool): string[] {
  const lacks: string[] = [];
  if (!isText(description))
    lacks.push("no description, by which a model chooses a tool. Add description: '…'");
  if (!isText(title) && !isText(annotations?.title))
    lacks.push("no title, which Claude's directory asks for. Add title: '…'");
  const hints = HINTS.filter((hint) => typeof annotations?.[hint] !== 'boolean');
  if (hints.length > 0)
    lacks.push(
      `no ${hints.join(', ')}, which OpenAI's directory asks for. Set each to true or false in annotations`,
    );
  return lacks;
}

function checkLacks(tools: readonly ListedTool[], report: Report): void {
  const namesByLack = new Map<string, string[]>();
  for (const tool of tools) {
    for (const lack of lacksOf(tool)) {
      if (!namesByLack.has(lack)) namesByLack.set(lack, []);
      namesByLack.get(lack)!.push(quote(tool.name));
    }
  }
  for (const [lack, names] of namesByLack) {
    const rest = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
    const named = names.slice(0, MAX_NAMED).join(', ') + rest;
    report.warn(`${names.length === 1 ? `The tool ${named} has` : `The tools ${named} have`} ${lack}.`);
  }
}

function checkSize(tools: readonly ListedTool[], report: Report): void {
  const sizes = tools.map((tool) => ({ name: tool.name, chars: JSON.stringify(tool).length }));
  const total = sizes.reduce((sum, { chars }) => sum + chars, 0);
  if (tools.length <= MAX_TOOLS && total <= MAX_CHARS) return;
  const largest = sizes.sort((one, other) => other.chars - one.chars).slice(0, 3);
  report.warn(
    `The catalog is too large: ${plural(tools.length, 'tool')} in ${total} characters, where ${MAX_TOOLS} and ` +
      `${MAX_CHARS} are the most that we advise. The largest are ` +
      `${largest.map(({ name, chars }) => `${quote(name)} (${chars})`).join(', ')}. ` +
      'List fewer tools, give those a smaller input, or add extensions: [toolSearch()].',
  );
}

/** Warns of what models, providers and directories have trouble with. */
export function checkCatalog(tools: readonly ListedTool[], report: Report): void {
  checkLacks(tools, report);
  for (const { name, inputSchema } of tools) {
    const warning = refusedNames(name, inputSchema);
    if (warning) report.warn(warning);
  }
  checkSize(tools, report);
}
