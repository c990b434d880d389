import { uiOf } from '#apps';
import {
  checkOptionNames,
  createExtension,
  defineTool,
  frameOf,
  holderKey,
  ToolError,
  toolResult,
  wholeNumber,
  type CallToolResult,
  type Context,
  type Entry,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type Frame,
  type Tool,
  type ToolResult,
} from '#core';
import { claimOf, mayRead } from './access.js';
import { withCursor, withLoss } from './notes.js';
import { PageStore } from './page-store.js';
import { paginate, resultOf } from './paginate.js';
import { addPagingServer } from './servers.js';
import { charsOf } from './text-pages.js';

/** The options of `resultPages`. */
export interface ResultPagesOptions {
  /** Default: 40,000. The most characters of text in one page, besides the note that names the next. */
  maxChars?: number;
}

const TTL_MS = 10 * 60 * 1000;

const READ_MORE = {
  title: 'Read more of a result',
  description:
    'Gives the next page of a long result of another tool, without running that tool again. ' +
    'Call it only if you need more than the pages that you have.',
  input: {
    type: 'object',
    properties: {
      cursor: { type: 'string', description: 'The cursor in the note at the end of the last page.' },
    },
    required: ['cursor'],
  },
  annotations: { readOnlyHint: true, destructiveHint: false, openWorldHint: false },
  // The tool that made the result decides which scopes are needed.
  scopes: [],
};

/** The `read_more` of every server, since one may include another that has its own. */
const readers = new WeakSet<Tool>();

function attach(host: ExtensionHost, maxChars: number): ExtensionHooks {
  const { catalog } = host;
  const store = new PageStore(host.replicas);

  async function firstPage(result: CallToolResult, tool: Entry<Tool>, frame: Frame): Promise<CallToolResult> {
    const { auth, exchange, resultTtlMs } = frame.call;
    const output = result.isError ? undefined : tool.item.output;
    const accepts = (value: unknown): boolean => !output || output.accepts(value, frame.needsObjectOutput);
    const { outline, first, pages } = paginate(result, maxChars, accepts);
    const head = { ...claimOf(tool, catalog.viewOf(frame), frame), ...outline };
    try {
      const cursor = await store.keep(head, pages, holderKey(auth), TTL_MS + resultTtlMs);
      return withCursor(first, outline, pages[0]!, cursor);
    } catch (err) {
      // The tool has done its work, so the call must not fail.
      exchange.log.warn({ err, tool: tool.name }, 'Could not keep the rest of a long result, so it was cut.');
      return withLoss(first, outline, pages[0]!);
    }
  }

  async function readMore({ cursor }: { cursor: string }, ctx: Context): Promise<ToolResult> {
    const frame = frameOf(ctx);
    const found = await store.find(cursor);
    if (!found || !(await mayRead(found.head, catalog.viewOf(frame), frame))) {
      throw new ToolError(
        'This cursor is unknown or has expired. Copy it exactly from the last page. If you did, ask for the ' +
          'data anew, but do not repeat a call that changes something.',
      );
    }
    const { head, page, next } = found;
    const result = resultOf(head, page);
    return toolResult(next ? withCursor(result, head, page, next) : result);
  }

  const reader = defineTool('read_more', READ_MORE, readMore as never) as unknown as Tool;
  reader.isFollowUp = true;
  readers.add(reader);
  catalog.register(reader);
  addPagingServer(host);

  return {
    listsTool: ({ item }) => item === reader || !readers.has(item),
    finishToolCall(result, tool, frame) {
      const staysWhole =
        charsOf(result.content) <= maxChars || tool.item === reader || uiOf(tool.item).isForView;
      return staysWhole ? result : firstPage(result, tool, frame);
    },
  };
}

/**
 * Keeps long results from flooding the model: a tool gives only the first page of one, and the model gets the
 * others, if it wants them, from the tool `read_more`.
 */
export function resultPages(options: ResultPagesOptions = {}): Extension {
  checkOptionNames('resultPages', options, ['maxChars']);
  // A page must have room for a surrogate pair.
  const maxChars = wholeNumber('resultPages: maxChars', options.maxChars, 40_000, 2);
  return createExtension((host) => attach(host, maxChars));
}
