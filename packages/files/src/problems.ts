import type { RouteAnswer } from './transfers.js';

const NEW_LINK = 'Ask your assistant for a new link.';

const PROBLEMS = {
  expired: [404, 'This link has expired', `Links work only for a short time. ${NEW_LINK}`],
  used: [410, 'This link has already been used', `It takes one file. ${NEW_LINK}`],
  denied: [403, 'This link no longer works', `The account that it was made for has lost access. ${NEW_LINK}`],
  tooLarge: [413, 'The file is too large', 'Choose a smaller one.'],
  notOneFile: [400, 'This link takes exactly one file', 'Choose a file, and send it again.'],
  notGiven: [400, 'The file is not available', NEW_LINK],
  notTaken: [400, 'The file was not accepted', NEW_LINK],
  refused: [400, 'The request was refused', NEW_LINK],
  failed: [500, 'Something went wrong on our side', `The server's log says why. ${NEW_LINK}`],
  unavailable: [503, 'The server is not available', 'Wait a moment, and try again.'],
} satisfies Record<string, [status: number, title: string, advice: string]>;

/** Why a link was not served, in words for whoever followed it. */
export class Problem extends Error {
  readonly status: number;
  readonly detail: string | undefined;
  advice: string;

  /** `status` is for a refusal that has one of its own. */
  constructor(kind: keyof typeof PROBLEMS, detail?: string, status?: number) {
    const [usualStatus, title, advice] = PROBLEMS[kind];
    super(title);
    this.status = status ?? usualStatus;
    this.detail = detail;
    this.advice = advice;
  }

  /** Changes the advice for an upload that has used its link up. */
  afterSpending(): this {
    this.advice = NEW_LINK;
    return this;
  }
}

/** A route's refusal for a person to read: the message in its JSON, or else all of it. */
export function refusalOf(kind: 'notGiven' | 'notTaken', { status, result }: RouteAnswer): Problem {
  const text = result.content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
  // A redirect cannot be passed on, since its target is the route's and not the link's.
  return new Problem(kind, messageIn(text) ?? text, status >= 400 ? status : 502);
}

function messageIn(text: string): string | undefined {
  try {
    const { message, detail, error } = JSON.parse(text.slice(text.indexOf('{'))) as Record<string, unknown>;
    return [message, detail, error].find((each) => typeof each === 'string');
  } catch {
    return undefined;
  }
}
