import type { Audience } from '../protocol/notice.js';
import { quote } from '../support/json.js';
import type { CallerTest } from './hub.js';

/** An audience as it travels between replicas. */
export interface SentAudience {
  readonly tenant?: string | undefined;
  readonly subject?: string | undefined;
}

const NAMES_NOBODY =
  'A notify method was given an object with neither "tenant" nor "subject", so every subscriber is told. ' +
  'To tell only some, give { tenant, subject }.';

/** The member that a key stands for, such as `tenant` for `tenantId`. */
function memberMeantBy(key: string): keyof Audience | undefined {
  if (/^te[na]+n?t/i.test(key)) return 'tenant';
  return /^sub(?:j|$)/i.test(key) ? 'subject' : undefined;
}

/**
 * Gives nothing for an audience that names nobody, which stands for everyone. A notify method that is used as a
 * callback gets stray arguments, such as a row. So this throws only if every key is meant as a member.
 */
export function readAudience(
  given: Audience | undefined,
  warn: (message: string) => void,
): SentAudience | undefined {
  const isPlain = given != null && Object.getPrototypeOf(given) === Object.prototype;
  const keys = isPlain ? Object.keys(given) : [];
  const misspelt = keys.every(memberMeantBy) && keys.find((key) => !keys.includes(memberMeantBy(key)!));
  if (misspelt) {
    throw new TypeError(`An audience has no member ${quote(misspelt)}. Write "${memberMeantBy(misspelt)!}".`);
  }
  if (keys.length > 0 && !keys.includes('tenant') && !keys.includes('subject')) warn(NAMES_NOBODY);
  const [tenant, subject] = [given?.tenant?.toString(), given?.subject?.toString()];
  return tenant === undefined && subject === undefined ? undefined : { tenant, subject };
}

export function memberTest({ tenant, subject }: SentAudience): CallerTest {
  return (auth) =>
    (tenant === undefined || auth?.tenant === tenant) && (subject === undefined || auth?.subject === subject);
}
