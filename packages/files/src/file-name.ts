/** A header's parameter in any script, as RFC 8187 writes it. */
export function extendedValue(text: string): string {
  const escape = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  // A name that was cut inside a surrogate pair would make the encoder throw.
  const wellFormed = Buffer.from(text).toString();
  return `UTF-8''${encodeURIComponent(wellFormed).replace(/['()*]/g, escape)}`;
}

/** For `Content-Disposition`: a plain name for programs that know no other, and the exact one. */
export function nameParameters(name: string): string {
  const plain = name.replace(/[^\x20-\x7e]|["\\%/]/gu, '_');
  return `filename="${plain}"${plain === name ? '' : `; filename*=${extendedValue(name)}`}`;
}
