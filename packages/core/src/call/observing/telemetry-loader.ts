import type { RefusalKind } from '../../protocol/errors.js';
import type { MaybePromise } from '../../support/maybe-promise.js';
import type { Exchange } from '../exchange.js';

export type Telemetry = typeof import('./telemetry.js');

/** Where every 1.x copy of `@opentelemetry/api` keeps the providers that an SDK has registered. */
const PROVIDERS = Symbol.for('opentelemetry.js.api.1');
const globals = globalThis as { [PROVIDERS]?: { trace?: unknown; metrics?: unknown } };

let telemetry: MaybePromise<Telemetry> | undefined;

/** Asks without loading the API, so that a process without an SDK does not pay for it at start-up. */
export function hasTelemetrySdk(): boolean {
  const providers = globals[PROVIDERS];
  return providers !== undefined && (providers.trace !== undefined || providers.metrics !== undefined);
}

/** Only the first calls have to wait. */
export function loadTelemetry(): MaybePromise<Telemetry> {
  return (telemetry ??= import('./telemetry.js').then((loaded) => (telemetry = loaded)));
}

/** Counts a request that never became a call, if there is an SDK. Never throws. */
export function countRefusal({ log }: Exchange, kind: RefusalKind, status: number | undefined): void {
  if (!hasTelemetrySdk()) return;
  Promise.resolve(loadTelemetry())
    .then(({ observeRefusal }) => observeRefusal(kind, status))
    .catch((err: unknown) => log.warn({ err }, 'OpenTelemetry could not count a refused request.'));
}
