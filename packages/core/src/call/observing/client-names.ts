/** What widely used clients call themselves. These do not count towards `MAX_OTHERS`. */
const WELL_KNOWN = new Set([
  'claude-ai',
  'claude-code',
  'codex-mcp-client',
  'cursor-vscode',
  'gemini-cli-mcp-client',
  'openai-mcp',
  'Visual Studio Code',
]);
const MAX_OTHERS = 10;
const PLAIN_NAME = /^[\w .@/()-]{1,64}$/;

/** The names of clients that may label a metric. A client chooses its own, so the set has a bound. */
export class ClientNames {
  readonly #others = new Set<string>();

  labelOf(name: string): string {
    if (WELL_KNOWN.has(name) || this.#others.has(name)) return name;
    if (this.#others.size >= MAX_OTHERS || !PLAIN_NAME.test(name)) return '_OTHER';
    this.#others.add(name);
    return name;
  }
}
