import { parse } from 'yaml';

/** In a file of its own, so that the parser is loaded only for YAML. An alias is shared and never expanded. */
export function parseYaml(text: string): unknown {
  return parse(text.replace(/\r\n?/g, '\n'), { merge: true, maxAliasCount: -1, logLevel: 'error' });
}
