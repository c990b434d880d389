function canonical(url: string): string {
  return (URL.canParse(url) ? new URL(url).href : url).replace(/\/$/, '');
}

/** Clients send a URL as it was typed: with capitals in the host, a default port, or a last slash. */
export function isSameUrl(one: string, other: string): boolean {
  return canonical(one) === canonical(other);
}
