import { inspect } from 'node:util';

/** A JSON object whose members have not been checked. */
export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isStringArray(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === 'string');
}

/** A deep copy of parsed JSON, at a small part of the cost of `structuredClone`. */
export function copyJson<Json>(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson) as Json;
  const copy = { ...value } as JsonObject;
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyJson(copy[key]);
  return copy as Json;
}

export function deepFreeze<Value>(value: Value): Value {
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}

/** Quotes a client's text for an error message: escaped, and cut short. */
export function quote(value: unknown): string {
  let text: string;
  try {
    text = JSON.stringify(value) ?? 'nothing';
  } catch {
    // A BigInt or a cycle in the app's value must not hide the error that names it.
    text = inspect(value, { breakLength: Infinity });
  }
  return text.length > 120 ? `${text.slice(0, 120)}…` : text;
}
