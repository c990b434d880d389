import { printable } from '../printable.js';

export interface Finding {
  readonly level: 'error' | 'warning';
  readonly message: string;
}

/** Ends one step of the check. Its message names the cause and the mend. */
export class Failure extends Error {}

export function orFailure<Value>(step: Promise<Value>): Promise<Value | Failure> {
  return step.catch((error: unknown) => (error instanceof Failure ? error : Promise.reject(error)));
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Collects the findings, each of them once. */
export class Report {
  readonly #errors = new Set<string>();
  readonly #warnings = new Set<string>();

  get hasErrors(): boolean {
    return this.#errors.size > 0;
  }

  get findings(): Finding[] {
    return [
      ...[...this.#errors].map((message): Finding => ({ level: 'error', message })),
      ...[...this.#warnings].map((message): Finding => ({ level: 'warning', message })),
    ];
  }

  error(message: string): void {
    this.#errors.add(printable(message));
  }

  warn(message: string): void {
    this.#warnings.add(printable(message));
  }

  /** Gives a step's value, or records its `Failure` as an error and gives `undefined`. */
  async attempt<Value>(step: Promise<Value>): Promise<Value | undefined> {
    const outcome = await orFailure(step);
    if (!(outcome instanceof Failure)) return outcome;
    this.error(outcome.message);
    return undefined;
  }

  toText(): string {
    const lines = this.findings.map(({ level, message }) => `${level}: ${message}`);
    const total = `${plural(this.#errors.size, 'error')}, ${plural(this.#warnings.size, 'warning')}.`;
    return [...lines, total].join('\n\n');
  }
}
