/** One listener serves all followers of a signal, since Node warns of more than ten. */
const followersOf = new WeakMap<AbortSignal, AbortController[]>();

/**
 * Gives a signal that aborts with the first of these. Node never frees one from `AbortSignal.any` that has a
 * listener and is not aborted, whereas this one is freed with its sources.
 */
export function followSignals(...sources: AbortSignal[]): AbortSignal {
  const controller = new AbortController();
  for (const source of sources) {
    if (source.aborted) controller.abort(source.reason);
    else (followersOf.get(source) ?? watch(source)).push(controller);
  }
  return controller.signal;
}

function watch(source: AbortSignal): AbortController[] {
  const followers: AbortController[] = [];
  followersOf.set(source, followers);
  source.addEventListener('abort', () => {
    for (const follower of followers) follower.abort(source.reason);
  });
  return followers;
}
