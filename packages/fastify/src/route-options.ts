import { checkOptionNames } from '#core';
import type { RouteShorthandOptions } from 'fastify';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Set on the routes of `mcpPlugin` that clients must reach before they have a credential. */
    mcpPublic?: boolean;
  }
}

const NAMES = [
  'config',
  'constraints',
  'onRequest',
  'preParsing',
  'preValidation',
  'preHandler',
  'preSerialization',
  'onSend',
  'onResponse',
  'onError',
  'onTimeout',
  'onRequestAbort',
] as const;

/** What an app can add to the endpoint's routes. */
export type McpRouteOptions = Pick<RouteShorthandOptions, (typeof NAMES)[number]>;

export function readRouteOptions(options: McpRouteOptions = {}): McpRouteOptions {
  checkOptionNames('routeOptions', options, NAMES);
  return options;
}

/** Plugins push their own hooks onto a route's arrays, so each route needs arrays of its own. */
export function copyOf(options: McpRouteOptions): McpRouteOptions {
  return Object.fromEntries(
    Object.entries(options).map(([name, value]) => [name, Array.isArray(value) ? [...value] : value]),
  );
}
