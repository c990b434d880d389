import {
  checkOptionNames,
  createExtension,
  digest,
  isObject,
  originOf,
  toId,
  UsageError,
  wholeNumber,
  type Context,
  type Entry,
  type Extension,
  type ExtensionHost,
  type Frame,
  type Tool,
} from '#core';
import { Counters } from './counters.js';

/** The options of `rateLimit`. */
export interface RateLimitOptions {
  /** How many tool calls pass in one window. With `Infinity`, the call is not counted. */
  limit: number | ((ctx: Context) => number | PromiseLike<number>);
  /** Default: 60,000. A window begins with its first call. */
  windowMs?: number;
  /** Calls with one key share a count. Default, and where it gives nothing: the tenant and subject, or else the address. */
  key?: (ctx: Context) => RateLimitKey | PromiseLike<RateLimitKey>;
}

type RateLimitKey = string | number | null | undefined;

/** The window of each limit that a server has. Two with the same window are told apart by their order. */
const windowsOf = new WeakMap<ExtensionHost, number[]>();

const isLimit = (value: unknown): value is number => typeof value === 'number' && value >= 0;

/** Whose count a call adds to. Each kind has its own name, so that a key cannot pass for a user or an address. */
function payerOf({ call }: Frame, key: RateLimitKey): unknown[] {
  if (key === undefined || key === null || key === '') {
    const { auth, exchange } = call;
    return auth ? ['user', auth.tenant, auth.subject] : ['address', originOf(exchange).address];
  }
  const id = toId(key);
  if (id === undefined) throw new UsageError('rateLimit: key must give text, a number or nothing.');
  return ['key', id];
}

function refusal(limit: number, windowMs: number, waitMs: number): string {
  const wait = Math.max(Math.ceil(waitMs / 1000), 1);
  return (
    `Rate limit reached (${limit} per ${windowMs / 1000} s). The tool has not run. ` +
    `Try again in ${wait} ${wait === 1 ? 'second' : 'seconds'}.`
  );
}

/** Limits the tool calls that clients start, in fixed windows, across the replicas that share a backend. */
export function rateLimit(options: RateLimitOptions): Extension {
  if (isObject(options)) checkOptionNames('rateLimit', options, ['limit', 'windowMs', 'key']);
  if (!isLimit(options?.limit) && typeof options?.limit !== 'function') {
    throw new TypeError('rateLimit needs a limit of 0 or more, or a function that gives one: { limit: 60 }.');
  }
  const { limit, key } = options;
  const windowMs = wholeNumber('rateLimit: windowMs', options.windowMs, 60_000);
  if (key !== undefined && typeof key !== 'function') {
    throw new TypeError('rateLimit: key must be a function, as in (ctx) => ctx.auth?.tenant.');
  }

  return createExtension((host) => {
    const earlier = windowsOf.get(host) ?? [];
    windowsOf.set(host, [...earlier, windowMs]);
    const prefix = `limit:${windowMs}:${earlier.filter((each) => each === windowMs).length}:`;
    const counters = new Counters(host, windowMs);

    return {
      async admitToolCall(frame) {
        if ((frame.tool as Entry<Tool> | undefined)?.item.isFollowUp) return;
        const allowed = typeof limit === 'function' ? await limit(frame.context) : limit;
        if (!isLimit(allowed)) throw new UsageError('rateLimit: limit must give a number of 0 or more.');
        if (allowed === Infinity) return;
        const payer = payerOf(frame, key && (await key(frame.context)));
        const { count, expiresInMs } = await counters.increment(prefix + digest(payer));
        if (count > allowed) throw frame.refuse('rate_limited', refusal(allowed, windowMs, expiresInMs));
      },
    };
  });
}
