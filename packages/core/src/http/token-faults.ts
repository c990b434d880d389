/** By the context object that a verifier was given, which is fresh for each request. */
const faults = new WeakMap<object, string>();

/** Lets our own verifier say why it gives `null`. The client is told, so the words must not hold the token. */
export function reportFault(context: object, fault: string): null {
  faults.set(context, fault);
  return null;
}

export function reportedFault(context: object): string | undefined {
  return faults.get(context);
}
