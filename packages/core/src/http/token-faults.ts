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

const warnings = new WeakMap<object, string>();

/** Lets our own verifier, which has no logger, write a warning to the server's log. */
export function reportWarning(context: object, warning: string): void {
  warnings.set(context, warning);
}

export function reportedWarning(context: object): string | undefined {
  return warnings.get(context);
}

export const URL_TENANT = Symbol('the tenant of the URL');

/** Lets our own verifier see the `:tenant` segment of the request's URL. */
export function urlTenantOf(context: object): string | undefined {
  return (context as { [URL_TENANT]?: string })[URL_TENANT];
}
