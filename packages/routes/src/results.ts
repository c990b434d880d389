import { STATUS_CODES } from 'node:http';
import { OutputValue, toolResult, type ContentBlock, type ToolResult } from '#core';
import { isJsonType } from './media-types.js';
import { isText, parseJson, quoteLongIntegers, textOf, typeOf } from './reply-body.js';
import type { Reply } from './transports/transport.js';

const MEDIA_TYPE = /^(image|audio)\/(?!svg)[\w.+-]+/i;
const PAGING_LINK = /;\s*rel\s*=\s*"?[^";,]*\b(?:next|prev|previous|first|last)\b/i;
const LARGEST_MEDIA = 5 * 1024 * 1024;
/** An output schema needs the whole reply, of which it may keep very little. */
const LARGEST_CHECKED = 16 * 1024 * 1024;
/** The most that one character of a string takes in UTF-8, rounded up for a byte order mark and a cut character. */
const BYTES_PER_CHAR = 4;
/** How much of a 5xx reply goes into the log. */
const LOGGED_CHARS = 2000;

function statusLine({ status }: Reply): string {
  return `${status} ${STATUS_CODES[status] ?? ''}`.trim();
}

/** The headers that tell the model where to go on, or when. */
function guidanceOf(reply: Reply): string[] {
  const [link, location, retryAfter] = ['link', 'location', 'retry-after'].map((name) => reply.header(name));
  const isRedirect = reply.status >= 300 && reply.status < 400;
  return [
    location && (isRedirect ? `The redirect to ${location} was not followed.` : `Location: ${location}`),
    link && PAGING_LINK.test(link) && `Link: ${link}`,
    retryAfter && `Retry-After: ${retryAfter}`,
  ].filter((line): line is string => Boolean(line));
}

/** No block for no lines. */
function textBlocks(lines: readonly string[]): ContentBlock[] {
  return lines.length === 0 ? [] : [{ type: 'text', text: lines.join('\n') }];
}

/** Turns the replies of one route into its tool's results. */
export class Results {
  readonly #label: string;
  readonly #maxChars: number;
  readonly #hasOutput: boolean;

  constructor(label: string, maxChars: number, hasOutput: boolean) {
    this.#label = label;
    this.#maxChars = maxChars;
    this.#hasOutput = hasOutput;
  }

  /** How many bytes of a reply of this media type are of use. */
  readonly byteLimit = (type: string): number => {
    if (MEDIA_TYPE.test(type)) return LARGEST_MEDIA;
    return Math.max((this.#maxChars + 1) * BYTES_PER_CHAR, this.#hasOutput ? LARGEST_CHECKED : 0);
  };

  /** A 5xx throws, so that it is masked and logged like any other fault. */
  of(reply: Reply): ToolResult | OutputValue {
    if (reply.status >= 500)
      throw new Error(
        `${this.#label} answered ${statusLine(reply)}: ${textOf(reply).slice(0, LOGGED_CHARS)}`,
      );
    const guidance = guidanceOf(reply);
    if (reply.status >= 300) {
      const lines = [statusLine(reply), ...guidance, this.#fit(textOf(reply), reply.isWhole)];
      return toolResult({ content: textBlocks(lines.filter(Boolean)), isError: true });
    }
    if (this.#hasOutput) return this.#checked(reply, guidance);
    if (reply.body.length === 0) return toolResult({ content: textBlocks([statusLine(reply), ...guidance]) });
    const { block, structuredContent } = this.#read(reply);
    const content = [block, ...textBlocks(guidance)];
    return toolResult(structuredContent == null ? { content } : { content, structuredContent });
  }

  /** Nothing of the body reaches the model but what the output schema lets through. */
  #checked(reply: Reply, guidance: readonly string[]): ToolResult | OutputValue {
    const { body, isWhole } = reply;
    if (!isWhole || body.length === 0) {
      const fault = isWhole ? 'is empty' : `has more than ${body.length} bytes`;
      const text = `${statusLine(reply)}. The request has succeeded, but its reply ${fault} and cannot be shown.`;
      return toolResult({ content: textBlocks([text, ...guidance]), isError: true });
    }
    const value = parseJson(quoteLongIntegers(textOf(reply)));
    if (value === undefined) {
      throw new Error(
        `${this.#label} answered ${statusLine(reply)} without JSON, so its tool's output schema has nothing to check. ` +
          'Have the route answer with JSON, or leave output out.',
      );
    }
    return new OutputValue(value, (json) => [...textBlocks([this.#fit(json)]), ...textBlocks(guidance)]);
  }

  #read(reply: Reply): { block: ContentBlock; structuredContent?: unknown } {
    const { body, isWhole } = reply;
    const type = typeOf(reply);
    const [mimeType, kind] = MEDIA_TYPE.exec(type.toLowerCase()) ?? [];
    if (mimeType && isWhole)
      return { block: { type: kind as 'image', data: body.toString('base64'), mimeType } };
    if (mimeType || !isText(reply)) {
      const size = `${isWhole ? '' : 'more than '}${body.length} bytes`;
      const text = `${statusLine(reply)}. The reply is ${type || 'binary'} of ${size}, which cannot be shown.`;
      return { block: { type: 'text', text } };
    }
    const whole = textOf(reply);
    const text = this.#fit(whole, isWhole);
    // An integer that a number would round is left to the text, which has it exactly.
    const isStructured = text === whole && isJsonType(type) && quoteLongIntegers(text) === text;
    return { block: { type: 'text', text }, structuredContent: isStructured ? parseJson(text) : undefined };
  }

  /** Cuts a text that is too long, and says so. */
  #fit(text: string, isWhole = true): string {
    const maxChars = this.#maxChars;
    if (isWhole && text.length <= maxChars) return text;
    const kept = text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, '');
    return `${kept}\n\n[The reply was cut here, after ${maxChars} characters. Ask for less, with a filter or a smaller page.]`;
  }
}
