// What the other packages import as `#core`. Users cannot reach it, so only `index.ts` is a promise.
export * from './index.js';

export {
  CONNECT,
  type BackendConnection,
  type BackendUser,
  type Fields,
  type Holding,
} from './backend/backend.js';
export { memoryBackend } from './backend/memory-backend.js';
export type { RawHeaders } from './context/headers.js';
export { piecesOf } from './support/pieces.js';
export { Connection } from './connection/connection.js';
export type { Sink } from './connection/outbox.js';
export { callOf } from './context/context.js';
export { originOf, type ClientOrigin } from './context/origin.js';
export { isLegacyVersion, LEGACY_VERSIONS, Meta, MODERN_VERSION } from './eras/versions.js';
export {
  ATTACH,
  type AttachedAuth,
  type AuthHost,
  type AuthProvider,
  type ProviderPlace,
} from './http/auth-provider.js';
export { HttpEndpoint } from './http/endpoint.js';
export { JSON_REPLY_TYPE } from './http/media-types.js';
export { NO_PARAMS, pathOf, type RouteParams } from './http/path-pattern.js';
export {
  isAtBareRoot,
  RouteTable,
  type HttpRoute,
  type PublicRoute,
  type RouteMatch,
} from './http/routes.js';
export { reportFault, reportWarning, urlTenantOf } from './http/token-faults.js';
export type { BodyFailure, EventSink, HttpTransaction } from './http/transaction.js';
export { toAuth } from './protocol/auth.js';
export { ErrorCode, unavailable } from './protocol/errors.js';
export { checkOptionTypes } from './protocol/option-types.js';
export { SUBSCRIPTION_ID } from './protocol/notice.js';
export type { Claims, HostRequest } from './protocol/register.js';
export type { ListedTool, ResourceContents } from './protocol/types.js';
export { makePortable } from './schema/portable.js';
export { listOf, mapChildren, objectOf, omit } from './schema/walk.js';
export { runtimeOf } from './server/mcp-server.js';
export { REQUEST_LINE, type RequestLine } from './dispatch/request-log.js';
export type { Listener } from './subscriptions/hub.js';
export { digest } from './support/digest.js';
export { isObject, quote, type JsonObject } from './support/json.js';
export { stderrLogger } from './support/logger.js';
export { isPromise } from './support/maybe-promise.js';
export type { Usage } from './support/fair-share.js';
export { checkOptionNames, wholeNumber } from './support/options.js';
export * from './tasks/store/task-store.js';

// For the packages that check or issue tokens.
export { isHostRefusal } from './http/authenticator.js';
export { deepFreeze } from './support/json.js';
export { isSameUrl } from './support/url.js';
export type { Entry, Section } from './catalog/section.js';
export type { CatalogView } from './catalog/view.js';
export { prepareInput } from './schema/input.js';
export { isStringArray } from './support/json.js';
export { addToolOption, needsListing, type ToolOption } from './catalog/tool-option.js';
export type { Tool } from './catalog/tool.js';
export type { Round } from './context/round.js';
export { createExtension, type ExtensionHooks, type ExtensionHost } from './extensions/extension.js';
export { entriesFor } from './methods/listing.js';
export type { Broadcast, Replicas } from './backend/replicas.js';
export type { Sealer } from './backend/sealer.js';
export { AsyncScope } from './support/async-scope.js';
export { randomId } from './support/digest.js';

// For views and skills.
export { readCacheHints, UNCACHED } from './catalog/cache-hints.js';
export { Resource } from './catalog/resource.js';
export type { ExtensionToolOptions } from './catalog/types.js';
export { Cacheable, type MethodResult } from './context/method-result.js';
export { serveEntry } from './methods/included.js';
export { Listing } from './methods/listing.js';
export { readScopes } from './protocol/auth.js';
export { invalidParams, UsageError } from './protocol/errors.js';
export { uriParam } from './protocol/params.js';
export { normalUri } from './protocol/uri.js';
