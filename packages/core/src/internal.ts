// What the other packages import as `#core`. Users see only what `index.ts` exports.
export * from './index.js';

// For hosts: HTTP frameworks, stdio and the test client.
export type { RawHeaders } from './call/headers.js';
export { REQUEST_LINE } from './call/observing/request-log.js';
export type { RequestLine } from './call/observing/request-log.js';
export { Connection } from './connection/connection.js';
export type { Sink } from './connection/outbox.js';
export { LEGACY_VERSIONS, Meta, MODERN_VERSION } from './eras/versions.js';
export { HttpEndpoint } from './http/endpoint.js';
export { JSON_REPLY_TYPE } from './http/media-types.js';
export { NO_PARAMS, pathOf } from './http/path-pattern.js';
export type { RouteParams } from './http/path-pattern.js';
export { isAtBareRoot, RouteTable } from './http/routes.js';
export type { HttpRoute, PublicHttpRoute, RouteMatch } from './http/routes.js';
export type { BodyFailure, EventSink, HttpTransaction } from './http/transaction.js';
export { runtimeOf } from './server/mcp-server.js';
export type { Listener } from './subscriptions/hub.js';

// For packages that check or issue tokens.
export { hasFields, storedCallerOf } from './call/stored-caller.js';
export type { StoredCaller, StoredField } from './call/stored-caller.js';
export { ATTACH } from './http/auth-provider.js';
export type { AttachedAuth, AuthHost, AuthProvider } from './http/auth-provider.js';
export { isHostRefusal, reportFault } from './http/authenticator.js';
export { isLocalHost } from './http/guard.js';

// For backends.
export { CONNECT } from './backend/backend.js';
export type { BackendConnection, BackendUser } from './backend/backend.js';
export { MemoryBackend } from './backend/memory-backend.js';
export { readBackendOptions } from './backend/options.js';
export type { BackendOptions, BackendSettings } from './backend/options.js';
export type { Job, JobOutcome, Queue, QueueWorker } from './backend/queue.js';
export { Replicas } from './backend/replicas.js';
export type { Broadcast } from './backend/replicas.js';
export { Sealer } from './backend/sealer.js';
export { SharedSecret } from './backend/shared-secret.js';
export { NoRoomError } from './backend/store.js';
export type { Counter, Fields, FieldValues, Store, Update } from './backend/store.js';
export { Budget, budget } from './protocol/budget.js';
export type { Charge } from './protocol/budget.js';

// For extensions, and for packages that make tools and resources.
export { withoutToken } from './call/bearer-token.js';
export { frameOf } from './call/context.js';
export { Cacheable, Streaming } from './call/method-result.js';
export type { MethodResult } from './call/method-result.js';
export { originOf } from './call/origin.js';
export type { ClientOrigin } from './call/origin.js';
export { readCacheHints, UNCACHED } from './catalog/cache-hints.js';
export type { Catalog } from './catalog/catalog.js';
export { Resource } from './catalog/resource.js';
export type { Entry, Section } from './catalog/section.js';
export { checkAtStart } from './catalog/start-checks.js';
export type { Tool } from './catalog/tool.js';
export { addToolOption } from './catalog/tool-option.js';
export type { ToolOption } from './catalog/tool-option.js';
export { ResultBuilder, toCallResult, ToolResult } from './catalog/tool-result.js';
export type { ExtensionToolOptions } from './catalog/types.js';
export type { CatalogView, SourceKeys } from './catalog/view.js';
export { addBuiltIn } from './extensions/built-in.js';
export type { BuiltInExtension, ExtensionServerOptions } from './extensions/built-in.js';
export { createExtension } from './extensions/extension.js';
export type { ExtensionHooks, ExtensionHost, Watch } from './extensions/extension.js';
export type { PublicPlace, PublicRoute } from './extensions/public-route.js';
export { serveEntry } from './methods/included.js';
export { entriesFor, Listing } from './methods/listing.js';

// For extensions that run calls of their own, or stream to an audience.
export { Journal } from './call/asking/journal.js';
export type { StoredJournal } from './call/asking/journal.js';
export { checkAnswer } from './call/asking/questions.js';
export type { Call, SpanId } from './call/call.js';
export type { Exchange } from './call/exchange.js';
export type { Frame } from './call/frame.js';
export type { Method } from './call/method.js';
export type { ClientFacts, Peer } from './call/peer.js';
export type { Asked, BackgroundRun, BackgroundWork, RunEnd } from './methods/background.js';
export { Subscription } from './subscriptions/subscription.js';

// For packages that read or check schemas.
export { upgradeKeywords } from './schema/draft-07.js';
export { prepareInput } from './schema/input.js';
export type { InputSchema } from './schema/input.js';
export { prepareOutput } from './schema/output.js';
export type { OutputSchema } from './schema/output.js';
export { makePortable } from './schema/portable.js';
export { References } from './schema/references.js';
export { refinementsOf } from './schema/refinements.js';
export { shapeOf } from './schema/shape.js';
export type { Shape } from './schema/shape.js';
export type { ArgumentRules, Checked, Parsed, Unparsed } from './schema/types.js';
export { allowedValues, IN_PLACE, listOf, mapChildren, objectOf, omit, rewrite } from './schema/walk.js';

// For the command line's check of a deployment.
export { refusedNames } from './catalog/provider-names.js';
export { ENDED } from './eras/legacy/call-response.js';
export { METADATA_PATH } from './http/resource-metadata.js';

// The protocol's shapes and errors.
export { readAudience } from './protocol/audience.js';
export type { Audience, CallerGroup } from './protocol/audience.js';
export { callerKey, hasScopes, holderKey, isOwner, readScopes, toAuth, toId } from './protocol/auth.js';
export { requireCapabilities } from './protocol/capabilities.js';
export { encodeJson, encodeResult } from './protocol/encode.js';
export { ErrorCode, invalidParams, unavailable, UsageError } from './protocol/errors.js';
export type { InputRequest } from './protocol/input-types.js';
export { LIMITS } from './protocol/limits.js';
export { Notice, SUBSCRIPTION_ID } from './protocol/notice.js';
export { checkOptionTypes } from './protocol/option-types.js';
export { objectParam, stringParam, uriParam } from './protocol/params.js';
export type { Claims, HostRequest } from './protocol/register.js';
export type { ListedTool, ResourceContents } from './protocol/types.js';
export { normalUri } from './protocol/uri.js';

// Helpers.
export { backOff } from './support/backoff.js';
export { digest, randomId } from './support/digest.js';
export { fitsFairly } from './support/fair-share.js';
export type { Usage } from './support/fair-share.js';
export { InFlight } from './support/in-flight.js';
export { copyJson, deepFreeze, isObject, isStringArray, quote } from './support/json.js';
export type { JsonObject } from './support/json.js';
export { stderrLogger } from './support/logger.js';
export { isPromise, markHandled } from './support/maybe-promise.js';
export { checkOptionNames, wholeNumber } from './support/options.js';
export { visitPaced } from './support/paced.js';
export { piecesOf } from './support/pieces.js';
export { sizeOf } from './support/size-of.js';
export { throttledWarnings } from './support/throttled-warnings.js';
export type { Warn } from './support/throttled-warnings.js';
export { startTimer, waitAtMost, withDeadline } from './support/timers.js';
export { isSameUrl } from './support/url.js';
