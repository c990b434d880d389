import type { Context, Schema, ToolOptions } from '#core';

/** Options that `routeTools`, `defineRouteTool` and `openApiTools` share. A tool's own value overrides the common one. */
export interface RequestOptions {
  /** Headers for the request to the route, which carries none of the client's. One without a value is left out. */
  headers?: (
    ctx: Context,
  ) => Record<string, string | null | undefined> | Promise<Record<string, string | null | undefined>>;
  /** Default: 100,000. A longer reply is cut, with a note that says so. With `resultPages` there is no default. */
  maxResultChars?: number;
}

/** What one route's tool may be given: a tool's own options, and those of its request. */
export interface RouteToolOptions extends Omit<ToolOptions<Schema, Schema>, 'confirm'>, RequestOptions {
  /** Gives a question, or nothing for none. The route runs only once the user has accepted it. */
  confirm?(args: Record<string, unknown>, ctx: Context): ReturnType<NonNullable<ToolOptions['confirm']>>;
  /** Default: the operation's id, or else its method and path. */
  name?: string;
  /** Makes the tool's value from the JSON of a 2xx reply, before `output` checks it. It may be async. */
  result?(body: unknown, ctx: Context): unknown;
  /** Default: none. The headers that become arguments, under these names. */
  headerArguments?: readonly string[];
  /** For a GET route: the tool gives a link that streams the route's reply. The server needs `files()`. */
  download?: boolean;
  /** For a multipart route: the tool gives a link that takes one file, for this field. The server needs `files()`. */
  upload?: string;
}

/** A Fastify instance, an Express app, or another function that serves Node's request and response. */
export type App = { routing: unknown; ready: unknown } | ((request: never, response: never) => unknown);
