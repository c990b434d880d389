// What the other packages import as `#core`. Users see only what `packages/main` exports.
export * from './index.js';

// For hosts: HTTP frameworks, stdio and the test client.
export { Connection } from './connection/connection.js';
export type { Sink } from './connection/outbox.js';
export type { RawHeaders } from './call/headers.js';
export { REQUEST_LINE, type RequestLine } from './call/observing/request-log.js';
export { isLegacyVersion, LEGACY_VERSIONS, Meta, MODERN_VERSION } from './eras/versions.js';
export { HttpEndpoint } from './http/endpoint.js';
export { JSON_REPLY_TYPE } from './http/media-types.js';
export { NO_PARAMS, pathOf, type RouteParams } from './http/path-pattern.js';
export {
  isAtBareRoot,
  RouteTable,
  type HttpRoute,
  type PublicHttpRoute,
  type RouteMatch,
} from './http/routes.js';
export type { BodyFailure, EventSink, HttpTransaction } from './http/transaction.js';
export { runtimeOf } from './server/mcp-server.js';
export type { Listener } from './subscriptions/hub.js';

// For packages that check or issue tokens.
export { ATTACH, type AttachedAuth, type AuthHost, type AuthProvider } from './http/auth-provider.js';
export { hasFields, type StoredField } from './call/stored-caller.js';
export { isHostRefusal } from './http/authenticator.js';
export { reportFault } from './http/token-faults.js';

// For backends.
export { CONNECT, type BackendConnection, type BackendUser } from './backend/backend.js';
export { MemoryBackend } from './backend/memory-backend.js';
export { readBackendOptions, type BackendOptions, type BackendSettings } from './backend/options.js';
export type { Job, JobHandler, JobOutcome, Queue, QueueWorker } from './backend/queue.js';
export { Replicas, type Broadcast } from './backend/replicas.js';
export { Sealer } from './backend/sealer.js';
export { SharedSecret } from './backend/shared-secret.js';
export {
  NoRoomError,
  type Counter,
  type Fields,
  type FieldValues,
  type Holding,
  type Store,
  type Update,
} from './backend/store.js';
export { Budget, budget } from './protocol/budget.js';
export { holderKey } from './protocol/auth.js';
export { sizeOf } from './support/size-of.js';

// For extensions, and for packages that make tools and resources.
export { readCacheHints, UNCACHED } from './catalog/cache-hints.js';
export { Resource } from './catalog/resource.js';
export type { Entry, Section } from './catalog/section.js';
export { checkAtStart } from './catalog/start-checks.js';
export type { Tool } from './catalog/tool.js';
export { addToolOption, needsListing } from './catalog/tool-option.js';
export { OutputValue, toCallResult, ToolResult } from './catalog/tool-result.js';
export type { ExtensionToolOptions } from './catalog/types.js';
export type { CatalogView } from './catalog/view.js';
export { callOf, frameOf } from './call/context.js';
export { Cacheable, type MethodResult } from './call/method-result.js';
export { originOf, type ClientOrigin } from './call/origin.js';
export { addBuiltIn, type BuiltInExtension, type ExtensionServerOptions } from './extensions/built-in.js';
export { createExtension, type ExtensionHooks, type ExtensionHost } from './extensions/extension.js';
export type { PublicPlace, PublicRoute } from './extensions/public-route.js';
export { serveEntry } from './methods/included.js';
export { entriesFor, Listing } from './methods/listing.js';
export { upgradeKeywords } from './schema/draft-07.js';
export { prepareInput } from './schema/input.js';
export { prepareOutput } from './schema/output.js';
export { makePortable } from './schema/portable.js';
export { References } from './schema/references.js';
export { listOf, mapChildren, objectOf, omit, rewrite } from './schema/walk.js';

// For extensions that run calls of their own.
export { Journal, type StoredJournal } from './call/asking/journal.js';
export { checkAnswer } from './call/asking/questions.js';
export type { Call, SpanId } from './call/call.js';
export type { Asked, BackgroundRun, BackgroundWork, RunEnd } from './methods/background.js';
export { type Exchange } from './call/exchange.js';
export { type Method } from './call/method.js';
export type { ClientFacts } from './call/peer.js';
export type { Frame } from './call/frame.js';
export { storedCallerOf, type StoredCaller } from './call/stored-caller.js';
export { type Catalog } from './catalog/catalog.js';
export { type ToolOption } from './catalog/tool-option.js';
export { type SourceKeys } from './catalog/view.js';
export { type Watch } from './extensions/extension.js';
export { callerKey, isOwner, hasScopes } from './protocol/auth.js';
export { requireCapabilities } from './protocol/capabilities.js';
export { type InputRequest } from './protocol/input-types.js';
export { LIMITS } from './protocol/limits.js';
export { Notice } from './protocol/notice.js';
export { objectParam, stringParam } from './protocol/params.js';
export { type InputSchema } from './schema/input.js';
export { shapeOf, type Shape } from './schema/shape.js';
export { type ArgumentRules, type Checked } from './schema/types.js';
export { fitsFairly } from './support/fair-share.js';
export { InFlight } from './support/in-flight.js';
export { copyJson } from './support/json.js';
export { startTimer, waitAtMost } from './support/timers.js';

// For extensions that check data, and stream it to an audience.
export { Streaming } from './call/method-result.js';
export { type Peer } from './call/peer.js';
export { readAudience, type Audience, type CallerGroup } from './protocol/audience.js';
export { encodeResult } from './protocol/encode.js';
export { type OutputSchema } from './schema/output.js';
export { type Parsed, type Unparsed } from './schema/types.js';
export { Subscription } from './subscriptions/subscription.js';
export { markHandled } from './support/maybe-promise.js';
export { visitPaced } from './support/paced.js';
export { withDeadline } from './support/timers.js';

// For the command line's check of a deployment.
export { refusedNames } from './catalog/provider-names.js';
export { ENDED } from './eras/legacy/call-response.js';
export { METADATA_PATH } from './http/resource-metadata.js';
export { allowedValues } from './schema/walk.js';

// The protocol's shapes and errors.
export { readScopes, toAuth, toId } from './protocol/auth.js';
export { encodeJson } from './protocol/encode.js';
export { ErrorCode, invalidParams, unavailable, UsageError } from './protocol/errors.js';
export { SUBSCRIPTION_ID } from './protocol/notice.js';
export { checkOptionTypes } from './protocol/option-types.js';
export { uriParam } from './protocol/params.js';
export type { Claims, HostRequest } from './protocol/register.js';
export type { ListedTool, ResourceContents } from './protocol/types.js';
export { normalUri } from './protocol/uri.js';

// Helpers.
export { backOff } from './support/backoff.js';
export { digest, randomId } from './support/digest.js';
export type { Usage } from './support/fair-share.js';
export { deepFreeze, isObject, isStringArray, quote, type JsonObject } from './support/json.js';
export { stderrLogger } from './support/logger.js';
export { isPromise } from './support/maybe-promise.js';
export { checkOptionNames, wholeNumber } from './support/options.js';
export { piecesOf } from './support/pieces.js';
export { isSameUrl } from './support/url.js';
