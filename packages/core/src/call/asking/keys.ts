import { UsageError } from '../../protocol/errors.js';
import { digest } from '../../support/digest.js';
import { quote } from '../../support/json.js';
import type { Frame } from '../frame.js';
import type { Question } from './questions.js';

type Kind = 'question' | 'step' | 'call';

/** Gives the questions, steps and nested calls of one run their keys. Stored journals hold these, so they never change. */
export class Keys {
  readonly #used = new Set<string>();
  /** By the stem of a numbered key, the last number that it was given. */
  #counts: Map<string, number> | undefined;

  ofQuestion({ key, request }: Question<unknown>, { keyPrefix }: Frame): string {
    if (key == null) return this.#next('question', keyPrefix + digest(request));
    return this.#claim('question', keyPrefix + checkName('question', key));
  }

  ofStep(name: unknown, { keyPrefix }: Frame): string {
    return this.#claim('step', keyPrefix + checkName('step', name));
  }

  /** A step that has thrown may be tried again. */
  releaseStep(key: string): void {
    this.#used.delete(`step:${key}`);
  }

  /** Calls within a step count apart, since a later round skips them. */
  ofCall(callDigest: string, { keyPrefix }: Frame, withinStep?: string): string {
    return this.#next('call', `call-${digest([keyPrefix, withinStep ?? null, callDigest])}`);
  }

  #next(kind: Kind, stem: string): string {
    let occurrence = (this.#counts?.get(stem) ?? 0) + 1;
    while (this.#used.has(`${kind}:${stem}-${occurrence}`)) occurrence++;
    (this.#counts ??= new Map()).set(stem, occurrence);
    return this.#claim(kind, `${stem}-${occurrence}`);
  }

  #claim(kind: Kind, key: string): string {
    if (this.#used.has(`${kind}:${key}`)) {
      throw new UsageError(`Duplicate ${kind} key ${quote(key)}. Give each ${kind} of a call its own key.`);
    }
    this.#used.add(`${kind}:${key}`);
    return key;
  }
}

function checkName(kind: Kind, name: unknown): string {
  if (typeof name === 'string' && name !== '') return name;
  throw new UsageError(`A ${kind}'s key must be a string that is not empty, but is ${quote(name)}.`);
}
