import { isDeepStrictEqual } from 'node:util';
import type { Frame } from '../call/frame.js';
import { readContent } from '../protocol/content.js';
import { encodeJson } from '../protocol/encode.js';
import { UsageError } from '../protocol/errors.js';
import type { CallToolResult, ContentBlock } from '../protocol/types.js';
import type { OutputSchema } from '../schema/output.js';
import { isObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';

const RESULT_MEMBERS = ['content', 'structuredContent', 'isError', '_meta'];

/** A whole result, marked so that it is never mistaken for a tool's `output` value. Made by `toolResult`. */
export class ToolResult {
  readonly #result: Partial<CallToolResult>;

  constructor(result: Partial<CallToolResult>) {
    this.#result = result;
  }

  /** What was given to `toolResult`. */
  get result(): Partial<CallToolResult> {
    return this.#result;
  }
}

/** Returns a whole `CallToolResult` from a tool. Without `content`, the structured content is mirrored as text. */
export function toolResult(result: Partial<CallToolResult>): ToolResult {
  if (!isObject(result)) {
    throw new UsageError('toolResult takes an object, as in { content, structuredContent, isError }.');
  }
  const { isError = false, _meta = {} } = result;
  // Clients refuse the whole reply over either.
  if (typeof isError !== 'boolean' || !isObject(_meta)) {
    throw new UsageError('toolResult takes true or false as isError, and an object as _meta.');
  }
  return new ToolResult(result);
}

/** What a package's handler returns to make the result itself, which is then sent as it is. */
export class ResultBuilder {
  readonly build: (tool: ToolFacts, frame: Frame) => MaybePromise<CallToolResult>;

  constructor(build: ResultBuilder['build']) {
    this.build = build;
  }
}

/** What the result of a tool depends on. */
interface ToolFacts {
  readonly label: string;
  readonly output: OutputSchema | undefined;
}

/** Turns what a tool's handler returned into its result. */
export function toCallResult(value: unknown, tool: ToolFacts, frame: Frame): MaybePromise<CallToolResult> {
  if (value instanceof ToolResult) return fromWhole(value.result, tool, frame);
  if (value instanceof ResultBuilder) return value.build(tool, frame);
  // Fastify's routes may return an error. Taken for the output value, it could pass as a success.
  if (value instanceof Error) throw value;
  const { label, output } = tool;
  if (output) {
    const whole = asWholeResult(value, output, label);
    return whole
      ? fromWhole(toolResult(whole).result, tool, frame)
      : withOutput({ structuredContent: value }, output, label, frame);
  }
  if (typeof value === 'string') return { content: [{ type: 'text', text: value }] };
  if (value == null) return { content: [] };
  const content = readContent(value, label);
  if (content) return { content };
  throw new UsageError(
    `${label} returned neither a string nor an array of content blocks. To return data, give the tool an ` +
      'output schema. To return a whole result, as in the official SDK, write toolResult({ content }).',
  );
}

/**
 * The result that a handler has written out, as for the official SDK, in members that its output schema lacks.
 * Taken for the output value, an error would lose those and could pass as a success.
 */
function asWholeResult(
  value: unknown,
  output: OutputSchema,
  label: string,
): Partial<CallToolResult> | undefined {
  if (!isObject(value)) return undefined;
  const { content, structuredContent, isError } = value;
  const hasBlocks = Array.isArray(content) && content.every((block) => isObject(block) && 'type' in block);
  if (!hasBlocks && !isError && structuredContent === undefined) return undefined;
  const isUndeclared = (name: string): boolean => value[name] !== undefined && !output.hasField(name);
  if (Object.keys(value).every((name) => RESULT_MEMBERS.includes(name)))
    return ['content', 'structuredContent', 'isError'].some(isUndeclared) ? value : undefined;
  // With other members it is a record of the app's, unless it also says plainly that it is an error.
  if (isError !== true || !isUndeclared('isError')) return undefined;
  if (hasBlocks) return { content, isError };
  if (Object.keys(value).some((name) => output.hasField(name))) return undefined;
  throw new UsageError(
    `${label} returned isError without content blocks. Throw a ToolError with the message.`,
  );
}

function fromWhole(
  given: Partial<CallToolResult>,
  { label, output }: ToolFacts,
  frame: Frame,
): MaybePromise<CallToolResult> {
  const content = given.content === undefined ? undefined : readContent(given.content, label);
  if (given.content !== undefined && !content) {
    throw new UsageError(`${label} gave toolResult a content that is not an array of content blocks.`);
  }
  const result = { ...given, content };
  const needsCheck = !result.isError || result.structuredContent !== undefined;
  return output && needsCheck ? withOutput(result, output, label, frame) : unchecked(result, frame);
}

function unchecked(result: Partial<CallToolResult>, frame: Frame): CallToolResult {
  const { content = [], structuredContent } = result;
  if (structuredContent === undefined) return { ...result, content };
  return withStructured(result, structuredContent, frame.needsObjectOutput && !isObject(structuredContent));
}

function withOutput(
  result: Partial<CallToolResult>,
  output: OutputSchema,
  label: string,
  frame: Frame,
): MaybePromise<CallToolResult> {
  return andThen(output.check(result.structuredContent), (checked) => {
    if (checked.problem !== undefined) {
      if (result.isError) return asText(result);
      throw new Error(`${label} returned a value that its output schema refuses. ${checked.problem}`);
    }
    const content = result.content?.map((block) =>
      withoutUndeclared(block, result.structuredContent, checked.value),
    );
    return withStructured(
      content ? { ...result, content } : result,
      checked.value,
      frame.needsObjectOutput && !output.isObject,
    );
  });
}

/** An error may carry data of another shape. The official client 1.x would throw for that as `structuredContent`. */
function asText({ structuredContent, content, ...rest }: Partial<CallToolResult>): CallToolResult {
  return { ...rest, content: content ?? [{ type: 'text', text: encodeJson(structuredContent) }] };
}

/** A text that repeats the value as JSON is written anew from the checked value, so that it shows no more than that. */
function withoutUndeclared(block: ContentBlock, given: unknown, checked: unknown): ContentBlock {
  if (block.type !== 'text' || !/^\s*[[{]/.test(block.text)) return block;
  try {
    const shown: unknown = JSON.parse(block.text);
    const equals = (value: unknown): boolean => isDeepStrictEqual(shown, JSON.parse(JSON.stringify(value)));
    return !equals(checked) && equals(given) ? { ...block, text: encodeJson(checked) } : block;
  } catch {
    return block;
  }
}

function withStructured(result: Partial<CallToolResult>, value: unknown, isWrapped: boolean): CallToolResult {
  const structuredContent = isWrapped ? { result: value } : value;
  const content = result.content ?? [{ type: 'text', text: encodeJson(structuredContent) }];
  return { ...result, content, structuredContent };
}
