import type { Method } from '../call/method.js';
import type { Context } from '../call/types.js';
import { invalidParams, UsageError } from '../protocol/errors.js';
import { prepareInput } from '../schema/input.js';
import type { Parsed, Schema } from '../schema/types.js';
import { isObject, quote, type JsonObject } from '../support/json.js';
import { checkOptionNames } from '../support/options.js';
import { createExtension, type Extension } from './extension.js';

/** A JSON-RPC method of your own. */
export interface ExtensionMethod<Params = undefined> {
  /** The schema of the request's parameters. Default: none. */
  params?: Params;
  /** Gives the result, which is an object. `undefined` gives an empty one. */
  handler: (params: Parsed<Params>, ctx: Context) => object | void | PromiseLike<object | void>;
}

/** The options of `defineExtension`. */
export interface ExtensionOptions<Params = Record<string, undefined>> {
  /** A reversed domain name, a slash and a name, as in `com.example/echo`. */
  id: string;
  /** Advertised under the id. Default: `{}`. */
  settings?: JsonObject;
  methods?: { [Name in keyof Params]: ExtensionMethod<Params[Name]> };
}

/** The form of a key in `_meta`, whose prefix an extension's id must have. */
const ID = /^[a-z](?:[a-z\d-]*[a-z\d])?(?:\.[a-z](?:[a-z\d-]*[a-z\d])?)*\/[a-z\d](?:[\w.-]*[a-z\d])?$/i;
/** Methods that only travel to the client, or that need no reply. The eras guard those that they serve. */
const RESERVED = /^(?:rpc\.|notifications\/|(?:elicitation\/create|sampling\/createMessage|roots\/list)$)/;

/** Makes an extension for a server's `extensions`: an advertised id, and methods that run like any other. */
export function defineExtension<Params>(options: ExtensionOptions<Params>): Extension {
  if (typeof options?.id !== 'string' || !ID.test(options.id)) {
    throw new TypeError("An extension needs an id with a prefix, as in { id: 'com.example/echo' }.");
  }
  const { id, settings = {}, methods = {} } = options;
  const label = `Extension ${quote(id)}`;
  checkOptionNames(label, options, ['id', 'settings', 'methods']);
  if (!isObject(settings) || !isObject(methods)) {
    throw new TypeError(`${label}: settings and methods must be objects.`);
  }
  const served = Object.entries(methods).map(([name, method]): [string, Method] => [
    name,
    toMethod(`${label}, method ${quote(name)}`, name, method as ExtensionMethod<Schema>),
  ]);
  const capabilities = { [id]: JSON.parse(JSON.stringify(settings)) as JsonObject };
  return createExtension(() => ({ capabilities, methods: Object.fromEntries(served) }));
}

function toMethod(label: string, name: string, method: ExtensionMethod<Schema>): Method {
  if (RESERVED.test(name)) throw new TypeError(`${label}: that name is the protocol's. Use another.`);
  if (typeof method?.handler !== 'function') throw new TypeError(`${label}: give { params, handler }.`);
  checkOptionNames(label, method, ['params', 'handler']);
  const input = prepareInput(method.params, label);
  return {
    readsAnswers: true,
    async serve(frame) {
      const { _meta, ...params } = frame.call.request.params;
      const checked = await input.check(
        params,
        { lenientArguments: false, ignoreArguments: 'all' },
        frame.call,
      );
      if (checked.problem !== undefined)
        throw invalidParams(`Invalid params for ${name}. ${checked.problem}`);
      frame.args = checked.value;
      const result = (await method.handler(checked.value as never, frame.context)) ?? {};
      if (isObject(result)) return result;
      throw new UsageError(`${label} must return an object, as in { items }.`);
    },
  };
}
