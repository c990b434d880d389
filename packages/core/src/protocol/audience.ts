import { isObject } from '../support/json.js';
import { toId, type Auth } from './auth.js';

/**
 * Who gets a notice: all tenants, one tenant, or one user. A `subject` without a `tenant` matches only a caller
 * who has none.
 */
export type Audience =
  | 'everyone'
  | { readonly tenant: string | number; readonly subject?: string }
  | { readonly tenant?: string | number | null | undefined; readonly subject: string };

/** The callers of one tenant, or with `null` those who have none. A `subject` narrows them to one user. */
export interface CallerGroup {
  readonly tenant: string | null;
  readonly subject?: string;
}

function badAudience(fault: string): TypeError {
  return new TypeError(`The audience ${fault}. Give { tenant }, { tenant, subject } or 'everyone'.`);
}

/** Gives `undefined` for everyone. Throws for anything unclear, since a mistake must never widen an audience. */
export function readAudience(given: Audience | undefined, byDefault?: CallerGroup): CallerGroup | undefined {
  if (given === undefined) return byDefault;
  if (given === 'everyone') return undefined;
  if (!isObject(given)) throw badAudience('is not an object');
  const unknown = Object.keys(given).find((key) => key !== 'tenant' && key !== 'subject');
  if (unknown !== undefined) throw badAudience(`has the unknown key "${unknown}"`);

  const tenant = toId(given.tenant);
  if (tenant === undefined && given.tenant != null)
    throw badAudience('has a tenant that is not text or a number');
  if (!('subject' in given)) {
    if (tenant === undefined) throw badAudience('names no tenant and no subject');
    return { tenant };
  }
  const subject = toId(given.subject);
  if (!subject) throw badAudience('has a subject that is empty or not text');
  return { tenant: tenant ?? null, subject };
}

export function isInGroup(auth: Auth | null, { tenant, subject }: CallerGroup): boolean {
  return (auth?.tenant ?? null) === tenant && (subject === undefined || auth?.subject === subject);
}
