// What `packages/routes` imports as `#files/transfers`, to make a tool that gives a link to its route.
import type { Readable } from 'node:stream';
import {
  defineTool,
  frameOf,
  type CallToolResult,
  type ContentBlock,
  type Context,
  type Definition,
  type JsonObject,
  type Tool,
} from '#core';
import { downloadBlocks, uploadBlocks } from './blocks.js';
import { Links } from './links.js';

export { extendedValue } from './file-name.js';

export interface DownloadedFile {
  /** The name to save it under, unless its `content-disposition` gives one. */
  readonly name: string;
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  /** It fails if the file is broken off. */
  readonly content: Readable;
}

export interface UploadedFile {
  readonly name: string;
  readonly type: string;
  /** It throws instead of ending if the file must not be accepted. */
  readonly content: AsyncIterable<Uint8Array>;
}

/** A route's status, and its reply as a tool's result. */
export interface RouteAnswer {
  readonly status: number;
  readonly result: CallToolResult;
}

/** Each function that takes a Context calls the route, and stops when `ctx.signal` aborts. */
export interface Download {
  readonly kind: 'download';
  /** Gives the file's name, or throws for arguments that make no request. */
  check(args: JsonObject, ctx: Context): Promise<string>;
  /** Gives an answer if the route refuses. */
  open(args: JsonObject, ctx: Context): Promise<DownloadedFile | RouteAnswer>;
}

export interface Upload {
  readonly kind: 'upload';
  readonly field: string;
  /** Throws for arguments that make no request. */
  check(args: JsonObject, ctx: Context): Promise<unknown>;
  send(args: JsonObject, file: UploadedFile, ctx: Context): Promise<RouteAnswer>;
}

export type Transfer = Download | Upload;

const transfers = new WeakMap<object, Transfer>();

export function transferOf(tool: Tool): Transfer | undefined {
  return transfers.get(tool);
}

/** Makes a tool that gives a link. Its transfer runs when the link is used. */
export function defineTransferTool(name: string, options: object, transfer: Transfer): Definition<'tool'> {
  async function handler(args: JsonObject, ctx: Context): Promise<ContentBlock[]> {
    const links = Links.of(ctx);
    // Validation may have made values that are not JSON, so each use validates the client's own again.
    const target = { kind: transfer.kind, arguments: frameOf(ctx).request.params.arguments };
    if (transfer.kind === 'download') {
      const fileName = await transfer.check(args, ctx);
      return downloadBlocks(await links.create(ctx, target), fileName, links.settings);
    }
    await transfer.check(args, ctx);
    return uploadBlocks(await links.create(ctx, target), transfer.field, links.settings);
  }
  const tool = defineTool(name, options, handler as never);
  transfers.set(tool, transfer);
  return tool;
}
