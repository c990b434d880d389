/** An escape, or a character that clients escape because a URI cannot hold it. */
const SPELLING = /%[\dA-Fa-f]{2}|[^\w!#$&'()*+,./:;=?@~-]/gu;

/** The URI as clients write it: `docs://x/café` becomes `docs://x/caf%C3%A9`. Equal results name one resource. */
export function normalUri(uri: string): string {
  return uri.replace(SPELLING, (text) =>
    (text.length === 3 ? text : Buffer.from(text).toString('hex').replace(/../g, '%$&')).toUpperCase(),
  );
}
