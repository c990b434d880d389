import {
  checkOptionNames,
  isObject,
  quote,
  Resource,
  resourceContents,
  UsageError,
  type Context,
  type ResourceOptions,
} from '#core';
import { readFrameOptions, FRAME_OPTIONS, type FrameOptions } from './frame-options.js';

export const VIEW_TYPE = 'text/html;profile=mcp-app';

const RESOURCE_OPTIONS = ['name', 'title', 'description', 'icons', 'cache', '_meta'] as const;

/** The options of `defineView`. Who may read a view follows from its tools. */
export interface ViewOptions extends FrameOptions, Pick<ResourceOptions, (typeof RESOURCE_OPTIONS)[number]> {}

declare const IS_VIEW: unique symbol;

/** An HTML page that shows a tool's result. Give it to tools as their `view`. */
export interface View {
  readonly uri: string;
  readonly [IS_VIEW]: true;
}

type Html = string | Uint8Array;

const resources = new WeakMap<object, Resource>();

/** The resource that serves a view, or `undefined` if the value is not a view. */
export function resourceOf(view: unknown): Resource | undefined {
  return resources.get(view as object);
}

/** Makes a view. `render` gives a whole HTML document each time that a client reads it. */
export function defineView<Lifespan = unknown>(
  uri: `ui://${string}` | (string & {}),
  options: ViewOptions,
  render: (ctx: Context<Lifespan>) => Html | PromiseLike<Html>,
): View {
  const label = `View ${quote(uri)}`;
  if (typeof uri !== 'string' || !/^ui:\/\/[^\s{}]+$/.test(uri)) {
    throw new TypeError(`${label}: give a fixed URI that begins with ui://, as in ui://shop/chart.`);
  }
  if (!isObject(options as unknown) || typeof render !== 'function') {
    throw new TypeError(`${label}: give an options object and then a function that gives the HTML.`);
  }
  checkOptionNames(label, options, [...FRAME_OPTIONS, ...RESOURCE_OPTIONS]);
  const { name, title, description, icons, cache } = options;
  const _meta = withUi(options._meta, readFrameOptions(options, label));

  async function read(_variables: unknown, ctx: Context): Promise<unknown> {
    const html: unknown = await render(ctx as Context<Lifespan>);
    const content = html instanceof Uint8Array ? new TextDecoder().decode(html) : html;
    if (typeof content !== 'string') throw new UsageError(`${label} must give its HTML as a string.`);
    // Clients take the policy from the contents, and may never list the resource.
    return resourceContents([{ content, _meta }]);
  }

  const view = Object.freeze({ uri }) as View;
  const listed = { name, title, description, icons, cache, _meta, mimeType: VIEW_TYPE };
  resources.set(view, new Resource(uri, listed, read));
  return view;
}

/** The user's own `_meta`, with these members added under `ui`. */
export function withUi(own: ViewOptions['_meta'], ui: object): NonNullable<ViewOptions['_meta']> {
  const given = Object.entries(ui).filter(([, value]) => value !== undefined);
  return { ...own, ui: { ...(isObject(own?.ui) && own.ui), ...Object.fromEntries(given) } };
}
