/** Thrown through a handler to end its round. The round's flag, not this throw, decides the outcome. */
export class Suspension extends Error {
  override name = 'Suspension';

  constructor() {
    // Taking a stack is most of what a throw costs, and this one would show only our own frames.
    const { stackTraceLimit } = Error;
    Reflect.set(Error, 'stackTraceLimit', 0);
    super(
      'This round ended to ask the client a question; the handler will run again with the answer. ' +
        'In a catch block, rethrow when isSuspension(error).',
    );
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}

/** True for the throw that ends a round under `replay`, which is no failure: do not log it or undo work for it. */
export function isSuspension(error: unknown): boolean {
  return error instanceof Suspension;
}
