const SECTIONS = [
  'Faults',
  'Done',
  'Requests that failed',
  'Steps',
  'Effects',
  'Heap, MB',
  'Logged',
] as const;
const VIOLATIONS_SHOWN = 20;

type Section = (typeof SECTIONS)[number];

/** What a run has counted, and the promises that it found broken. */
export class Ledger {
  readonly violations: string[] = [];
  /** The `id` argument of each task that failed as interrupted. */
  readonly interrupted: Set<string> = new Set();
  readonly #counts = new Map(SECTIONS.map((section) => [section, new Map<string, number>()]));

  count(section: Section, name: string, amount: number = 1): void {
    const counts = this.#counts.get(section)!;
    counts.set(name, (counts.get(name) ?? 0) + amount);
  }

  expect(what: string, actual: unknown, expected: unknown): void {
    if (actual !== expected)
      this.violations.push(`${what}: expected ${String(expected)}, got ${String(actual)}`);
  }

  toString(): string {
    const lines = [...this.#counts].flatMap(([section, counts]) => [
      `\n${section}`,
      ...[...counts.keys()].sort().map((name) => `${String(counts.get(name)).padStart(8)}  ${name}`),
    ]);
    return [
      ...lines,
      `\nViolations: ${this.violations.length}`,
      ...this.violations.slice(0, VIOLATIONS_SHOWN),
    ].join('\n');
  }
}
