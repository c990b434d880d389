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
