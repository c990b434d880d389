// Tools that give a link to their route: the options `download` and `upload`.
import { unescape } from 'node:querystring';
import { PassThrough } from 'node:stream';
import {
  frameOf,
  prepareOutput,
  quote,
  toCallResult,
  type Context,
  type Definition,
  type JsonObject,
} from '#core';
import { defineTransferTool, type Download, type RouteAnswer, type Upload } from '#files/transfers';
import type { Placed } from './arguments.js';
import { withFile } from './forms.js';
import type { RouteToolOptions } from './options.js';
import type { LinkedSchema, Route } from './route.js';
import { fieldsOf } from './schemas/fields.js';
import { SAFE_METHODS, type RouteReply, type RouteRequest } from './transports/transport.js';

/** The steps of a route tool's call. */
export interface RouteCall {
  place(args: JsonObject, ctx: Context): Promise<Placed>;
  send(
    parts: Pick<RouteRequest, 'path' | 'query' | 'headers' | 'payload' | 'pipeTo'>,
    ctx: Context,
  ): Promise<RouteReply>;
  /** Gives what a handler would return. */
  read(reply: RouteReply, ctx: Context): unknown;
}

/** Throws for options that do not fit the route, and gives the route as the tool's arguments describe it. */
export function routeForFiles(
  owner: string,
  route: Route,
  options: RouteToolOptions,
  ownInput: LinkedSchema | undefined,
): Route {
  const { download = false, upload, output, result } = options;
  const mistake = (advice: string): TypeError => new TypeError(`${owner}: ${advice}`);
  if (typeof download !== 'boolean') throw mistake('download must be true or false.');
  if (download && route.method !== 'GET') throw mistake('download is for a GET route. Leave it out.');
  if (download && (output ?? result) !== undefined)
    throw mistake("download gives a link in place of the route's reply, so leave output and result out.");
  if (upload === undefined) return route;
  if (typeof upload !== 'string' || upload === '')
    throw mistake("upload must name the route's file field, as in upload: 'file'.");
  if (SAFE_METHODS.includes(route.method))
    throw mistake('upload is for a route that takes a multipart body.');
  if (ownInput && fieldsOf(ownInput).properties.has(upload))
    throw mistake(`the file ${quote(upload)} comes through the link, so leave it out of input.`);

  const { properties, required, others } = fieldsOf(route.body?.schema ?? { properties: {} });
  const schema = {
    type: 'object',
    properties: Object.fromEntries([...properties].filter(([name]) => name !== upload)),
    required: [...required].filter((name) => name !== upload),
    ...others,
  };
  return { ...route, body: { ...route.body, mediaType: 'multipart/form-data', schema, isRequired: true } };
}

/** `output` describes the answer to an upload, and not the link, so it is checked there and is not published. */
export function fileTool(
  name: string,
  { output, ...options }: RouteToolOptions,
  field: string | undefined,
  call: RouteCall,
): Definition<'tool'> {
  const label = `Tool ${quote(name)}`;
  const source = { label, output: output && prepareOutput(output, label) };
  const answerOf = async (reply: RouteReply, ctx: Context): Promise<RouteAnswer> => ({
    status: reply.status,
    result: await toCallResult(await call.read(reply, ctx), source, frameOf(ctx)),
  });

  /** The path's last segment, if that has an extension. */
  const fileNameOf = ({ path }: Placed): string => unescape(/[^/]+\.\w+$/.exec(path.text)?.[0] ?? name);

  const download: Download = {
    kind: 'download',
    check: async (args, ctx) => fileNameOf(await call.place(args, ctx)),
    async open(args, ctx) {
      const placed = await call.place(args, ctx);
      return new Promise((resolve, reject) => {
        let content: PassThrough | undefined;
        function pipeTo(header: RouteReply['header']): PassThrough {
          content = new PassThrough().on('error', reject);
          resolve({ name: fileNameOf(placed), header, content });
          return content;
        }
        call
          .send({ ...placed, pipeTo }, ctx)
          .then(async (reply) => (content ? content.end() : resolve(await answerOf(reply, ctx))))
          .catch((error: Error) => (content ? content.destroy(error) : reject(error)));
      });
    },
  };
  if (field === undefined) return defineTransferTool(name, options, download);

  const upload: Upload = {
    kind: 'upload',
    field,
    check: call.place,
    async send(args, file, ctx) {
      const placed = await call.place(args, ctx);
      return answerOf(
        await call.send({ ...placed, payload: withFile(placed.payload!, field, file) }, ctx),
        ctx,
      );
    },
  };
  return defineTransferTool(name, options, upload);
}
