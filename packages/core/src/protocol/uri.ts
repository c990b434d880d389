/** An escape, or characters that clients escape because a URI cannot hold them. */
const SPELLING = /(%[\dA-Fa-f]{2})|%|[^\w!#$%&'()*+,./:;=?@~-]+/g;

/** The URI as clients write it: `docs://x/café` becomes `docs://x/caf%C3%A9`. Equal results name one resource. */
export function normalUri(uri: string): string {
  return uri.replace(
    SPELLING,
    (text, escape?: string) => escape?.toUpperCase() ?? encodeURIComponent(Buffer.from(text).toString()),
  );
}
