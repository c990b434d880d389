import type { Row } from '../cases.js';
import type { Figure } from '../measure/turns.js';
import type { Library } from '../servers/types.js';

export const NAMES: Record<Library, string> = {
  floor: 'Floor',
  ours: 'mcp-mount',
  official: 'Official SDK',
  tmcp: 'tmcp',
};
export const COLUMNS = Object.keys(NAMES) as Library[];

export function threeDigits(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export function times(ratio: number): string {
  return `${ratio < 10 ? ratio.toFixed(2) : threeDigits(ratio)}×`;
}

function markdown(head: string[], lines: string[][]): string {
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function cells({ figures }: Row, describe: (figure: Figure, column: Library) => string): string[] {
  return COLUMNS.map((column) => (figures[column] ? describe(figures[column], column) : ''));
}

function verdict({ target, unit, figures: { ours } }: Row): string {
  if (!target || !ours) return '';
  const [limit, isMet] =
    'ratio' in target
      ? [`${target.ratio}×`, ours.ratio <= target.ratio]
      : [`${target.value} ${unit}`, ours.value <= target.value];
  return `${limit}: ${isMet ? 'met' : '**missed**'}`;
}

export function costTable(rows: readonly Row[]): string {
  const lines = rows.map((row) => [
    row.work,
    ...cells(row, ({ value, ratio }, column) => {
      const amount = `${threeDigits(value)} ${row.unit}`;
      return column === 'floor' || !row.figures.floor ? amount : `${times(ratio)} (${amount})`;
    }),
    verdict(row),
  ]);
  return markdown(['Work', ...Object.values(NAMES), 'Target'], lines);
}

export function paceTable(rows: readonly Row[]): string {
  const lines = rows
    .filter(({ figures }) => figures.ours?.perSecond)
    .map((row) => [
      row.work,
      ...cells(row, ({ perSecond, p99Ms }) => `${threeDigits(perSecond!)}/s, ${threeDigits(p99Ms!)} ms`),
    ]);
  return markdown(['Requests per second, p99', ...Object.values(NAMES)], lines);
}
