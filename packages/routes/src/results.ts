import { STATUS_CODES } from 'node:http';
import {
  encodeJson,
  ResultBuilder,
  toCallResult,
  toolResult,
  ToolError,
  ToolResult,
  type ContentBlock,
  type Context,
} from '#core';
import { cutReply, cutText } from './cut-reply.js';
import { errorMessagesOf } from './error-body.js';
import { isJsonType } from './media-types.js';
import type { RouteToolOptions } from './options.js';
import { isText, parseJson, quoteLongIntegers, textOf, typeOf } from './reply-body.js';
import { toJson } from './text.js';
import type { RouteReply } from './transports/transport.js';

const MEDIA_TYPE = /^(image|audio)\/(?!svg)[\w.+-]+/i;
const PAGING_LINK = /;\s*rel\s*=\s*"?[^";,]*\b(?:next|prev|previous|first|last)\b/i;
const LARGEST_MEDIA = 5 * 1024 * 1024;
/** For a reply that is needed whole, although little of it may be shown: to check, reshape, count or page it. */
const LARGEST_WHOLE = 16 * 1024 * 1024;
/** The most that one character of a string takes in UTF-8, rounded up for a byte order mark and a cut character. */
const BYTES_PER_CHAR = 4;
/** How much of a 5xx reply goes into the log. */
const LOGGED_CHARS = 2000;
const DOWNLOAD_ADVICE =
  "To hand out a file, the server's developer can serve it from a GET route, and give its tool download: true.";

function statusLine({ status }: RouteReply): string {
  return `${status} ${STATUS_CODES[status] ?? ''}`.trim();
}

/** The headers that tell the model where to go on, or when. */
function guidanceOf(reply: RouteReply): string[] {
  const [link, location, retryAfter] = ['link', 'location', 'retry-after'].map((name) => reply.header(name));
  const isRedirect = reply.status >= 300 && reply.status < 400;
  return [
    location && (isRedirect ? `The redirect to ${location} was not followed.` : `Location: ${location}`),
    link && PAGING_LINK.test(link) && `Link: ${link}`,
    retryAfter && `Retry-After: ${retryAfter}`,
  ].filter((line): line is string => Boolean(line));
}

/** A block for each text that is not empty. */
function textBlocks(...texts: readonly (string | undefined)[]): ContentBlock[] {
  return texts.flatMap((text) => (text ? [{ type: 'text', text }] : []));
}

/** The status, the guidance and any further line as one block. */
function summaryOf(reply: RouteReply, last?: string): ContentBlock[] {
  return textBlocks([statusLine(reply), ...guidanceOf(reply), last].filter(Boolean).join('\n'));
}

/** It says that the route has done its work, so that the model does not repeat a write. */
function cannotShow(reply: RouteReply, fault: string, advice = ''): ToolResult {
  const text = `${statusLine(reply)}. The request has succeeded, but its reply ${fault} and cannot be shown. ${advice}`;
  return toolResult({ content: textBlocks([text.trim(), ...guidanceOf(reply)].join('\n')), isError: true });
}

/** It says that the route has run, so that the model does not repeat a write. */
export function noRoomFor(reply: RouteReply): ToolError {
  return new ToolError(
    `${statusLine(reply)}. The request has run, but the server has no room for its reply in its memory budget. ` +
      'To read less, use a filter or a smaller page.',
  );
}

/** Turns the replies of one route into its tool's results. */
export class Results {
  readonly #label: string;
  readonly #maxChars: number;
  readonly #hasOutput: boolean;
  readonly #reshape: RouteToolOptions['result'];

  /** `maxChars` is `Infinity` where a long result is paged in place of being cut. */
  constructor(label: string, maxChars: number, options: Pick<RouteToolOptions, 'output' | 'result'>) {
    this.#label = label;
    this.#maxChars = maxChars;
    this.#hasOutput = options.output !== undefined;
    this.#reshape = options.result;
  }

  /** How many bytes of a reply of this media type are of use. */
  readonly byteLimit = (type: string): number => {
    if (MEDIA_TYPE.test(type)) return LARGEST_MEDIA;
    if (this.#maxChars === Infinity) return LARGEST_WHOLE;
    const isNeededWhole = this.#hasOutput || this.#reshape || isJsonType(type);
    return Math.max((this.#maxChars + 1) * BYTES_PER_CHAR, isNeededWhole ? LARGEST_WHOLE : 0);
  };

  /** Gives what a handler would return. A 5xx throws, so that it is masked and logged like any other fault. */
  of(reply: RouteReply, ctx: Context): unknown {
    const { status, body, isWhole } = reply;
    if (status >= 500)
      throw new Error(
        `${this.#label} answered ${statusLine(reply)}: ${textOf(reply).slice(0, LOGGED_CHARS)}`,
      );
    if (status >= 300) {
      const text = this.#hasOutput ? errorMessagesOf(reply) : textOf(reply);
      return toolResult({ content: summaryOf(reply, cutText(text, this.#maxChars, isWhole)), isError: true });
    }
    if (body.length === 0)
      return this.#hasOutput ? cannotShow(reply, 'is empty') : toolResult({ content: summaryOf(reply) });

    const type = typeOf(reply);
    const [mimeType, kind] = MEDIA_TYPE.exec(type.toLowerCase()) ?? [];
    if (mimeType && isWhole && !this.#hasOutput) {
      const block = { type: kind as 'image', data: body.toString('base64'), mimeType };
      return toolResult({ content: [block, ...textBlocks(guidanceOf(reply).join('\n'))] });
    }
    if (mimeType || !isText(reply)) {
      const size = `${isWhole ? '' : 'more than '}${body.length} bytes`;
      return cannotShow(reply, `is ${type || 'binary'} of ${size}`, DOWNLOAD_ADVICE);
    }
    if (this.#hasOutput || this.#reshape) return this.#filtered(reply, ctx);
    return this.#shown(reply, textOf(reply), isJsonType(type));
  }

  /** Nothing of a JSON body reaches the model but what `result` and the output schema let through. */
  async #filtered(reply: RouteReply, ctx: Context): Promise<unknown> {
    if (!reply.isWhole) return cannotShow(reply, `has more than ${reply.body.length} bytes`, DOWNLOAD_ADVICE);
    const text = textOf(reply);
    const body = parseJson(quoteLongIntegers(text));
    if (body === undefined) {
      if (!this.#hasOutput && !isJsonType(typeOf(reply))) return this.#shown(reply, text, false);
      throw new Error(
        `${this.#label} answered ${statusLine(reply)} without JSON, which its tool's output or result needs. ` +
          'Have the route answer with JSON, or leave that option out.',
      );
    }
    const value: unknown = this.#reshape ? await this.#reshape(body, ctx) : body;
    if (value instanceof ToolResult) return value;
    if (this.#hasOutput) return this.#checked(reply, value);
    if (value === undefined) return toolResult({ content: summaryOf(reply) });
    return typeof value === 'string'
      ? this.#shown(reply, value, false)
      : this.#shown(reply, toJson(value), true);
  }

  /** The text is made from the checked value. That value is cut with it, if clients would still accept it then. */
  #checked(reply: RouteReply, value: unknown): ResultBuilder {
    return new ResultBuilder(async (tool, frame) => {
      const whole = await toCallResult(toolResult({ structuredContent: value, content: [] }), tool, frame);
      const { text, note } = cutReply(encodeJson(whole.structuredContent), this.#maxChars);
      const content = textBlocks(text, guidanceOf(reply).join('\n'), note);
      const cut = note && parseJson(text);
      const isAccepted = note && tool.output?.accepts(cut, frame.needsObjectOutput);
      return { content, structuredContent: isAccepted ? cut : whole.structuredContent };
    });
  }

  #shown(reply: RouteReply, whole: string, isJson: boolean): ToolResult {
    const { text, isIntact, note } = cutReply(whole, this.#maxChars, reply.isWhole);
    const content = textBlocks(text, guidanceOf(reply).join('\n'), note);
    // An integer that a number would round is left to the text, which has it exactly.
    const structuredContent =
      isJson && isIntact && quoteLongIntegers(text) === text ? parseJson(text) : undefined;
    return toolResult(structuredContent == null ? { content } : { content, structuredContent });
  }
}
