import type { Audience } from '../protocol/notice.js';
import type { CallerTest } from './hub.js';

/** An audience as it travels between replicas. */
export interface SentAudience {
  readonly tenant?: string | undefined;
  readonly subject?: string | undefined;
}

const NAMES_NOBODY =
  'A notify method was given an object with neither "tenant" nor "subject", so every subscriber is told. ' +
  'To tell only some, give { tenant, subject }.';

/**
 * Gives nothing for an audience that names nobody, which stands for everyone. A notify method that is used as a
 * callback gets stray arguments, such as a row, so what may be a misspelt audience only gets a warning.
 */
export function readAudience(
  given: Audience | undefined,
  warn: (message: string) => void,
): SentAudience | undefined {
  const isPlain = given != null && Object.getPrototypeOf(given) === Object.prototype;
  const keys = isPlain ? Object.keys(given) : [];
  if (keys.length > 0 && !keys.includes('tenant') && !keys.includes('subject')) warn(NAMES_NOBODY);
  const [tenant, subject] = [given?.tenant?.toString(), given?.subject?.toString()];
  return tenant === undefined && subject === undefined ? undefined : { tenant, subject };
}

export function memberTest({ tenant, subject }: SentAudience): CallerTest {
  return (auth) =>
    (tenant === undefined || auth?.tenant === tenant) && (subject === undefined || auth?.subject === subject);
}
