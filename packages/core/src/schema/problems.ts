import type { Checked, Issue, Verdict } from './types.js';

const MAX_ISSUES = 8;
const MAX_PATH_LENGTH = 120;
const MAX_MESSAGE_LENGTH = 300;
const MAX_UNION_DEPTH = 3;

export function toChecked(verdict: Verdict): Checked {
  return verdict.issues ? { problem: describeIssues(verdict.issues) } : { value: verdict.value };
}

/** The first few issues as one line, such as `limit: expected number; tags[2]: expected string`. */
export function describeIssues(issues: readonly Issue[]): string {
  const shown = Array.from(issues).slice(0, MAX_ISSUES);
  const lines = [...new Set(shown.map((issue) => describeIssue(issue, 0)))];
  if (issues.length > MAX_ISSUES) lines.push(`and ${issues.length - MAX_ISSUES} more`);
  return lines.join('; ');
}

export function pathOf(issue: Issue): PropertyKey[] {
  return Array.from(issue.path ?? [], (segment) => (typeof segment === 'object' ? segment.key : segment));
}

function describeIssue(issue: Issue, depth: number): string {
  const segments = pathOf(issue).map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`));
  const field = clip(segments.join('').replace(/^\./, ''), MAX_PATH_LENGTH);
  const expected = clip(expectation(issue, depth), MAX_MESSAGE_LENGTH);
  const message = issue.advice ? `${expected}. ${issue.advice}` : expected;
  return field ? `${field}: ${message}` : message;
}

/** For a union zod says only "Invalid input", and keeps what each option expects in `errors`. */
function expectation(issue: Issue & { errors?: unknown }, depth: number): string {
  if (issue.message === 'Invalid input' && Array.isArray(issue.errors) && depth < MAX_UNION_DEPTH) {
    const options = (issue.errors as Issue[][]).flatMap((issues) => issues.slice(0, 1));
    const described = new Set(options.map((option) => describeIssue(option, depth + 1)));
    if (described.size > 0) return [...described].join(', or ');
  }
  return issue.message.replace(/^Invalid input: /, '');
}

function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…` : text;
}
