import type { JsonObject } from '../support/json.js';

/**
 * Where an app declares, once, the types of its `request` and of its callers' `claims`:
 * `declare module 'mcp-mount' { interface Register { request: FastifyRequest; claims: User } }`.
 */
export interface Register {}

/** The claims of a caller, or `Otherwise` in an app that has not registered them. */
export type Claims<Otherwise = Readonly<JsonObject>> = Register extends { claims: infer Type }
  ? Type
  : Otherwise;

/** The registered request, if a host whose own is `Own` can give it. */
export type HostRequest<Own = unknown> = Register extends { request: infer Type extends Own } ? Type : Own;

/** The request as a Context has it, which is `null` where there is no HTTP. */
export type ContextRequest = Register extends { request: infer Type } ? Type | null : unknown;
