import type { Row } from '../cases.js';
import type { Figure, Spread } from '../measure/turns.js';
import type { Library } from '../servers/types.js';

export const NAMES: Record<Library, string> = {
  floor: 'Floor',
  ours: 'mcp-mount',
  official: 'Official SDK',
  tmcp: 'tmcp',
};
export const COLUMNS = Object.keys(NAMES) as Library[];

function threeDigits(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

function multiple(ratio: number): string {
  return ratio < 10 ? ratio.toFixed(2) : threeDigits(ratio);
}

export function times(ratio: number): string {
  return `${multiple(ratio)}×`;
}

export function hasPeers({ figures }: Row): boolean {
  return figures.official !== undefined;
}

function withSpread({ median, quartiles }: Spread, digits: (value: number) => string, unit: string): string {
  return digits(median) + unit + (quartiles ? ` (${quartiles.map(digits).join('–')})` : '');
}

/** A ratio where there is a floor, and otherwise an amount. */
function cost({ value, ratio }: Figure, { unit }: Row): string {
  return ratio ? withSpread(ratio, multiple, '×') : withSpread(value, threeDigits, ` ${unit}`);
}

function amount({ value }: Figure, { unit }: Row): string {
  return `${threeDigits(value.median)} ${unit}`;
}

function verdict({ target, unit, figures: { ours } }: Row): string {
  if (!target || !ours) return '';
  const [limit, isMet] =
    'ratio' in target
      ? [`${target.ratio}×`, ours.ratio!.median <= target.ratio]
      : [`${target.value} ${unit}`, ours.value.median <= target.value];
  return `${limit}: ${isMet ? 'met' : '**missed**'}`;
}

type Column = readonly [heading: string, cell: (row: Row) => string];

function column(library: Library, describe: (figure: Figure, row: Row) => string): Column {
  return [NAMES[library], (row) => (row.figures[library] ? describe(row.figures[library], row) : '')];
}

function table(rows: readonly Row[], columns: readonly Column[]): string {
  const head = ['Work', ...columns.map(([heading]) => heading)];
  const lines = rows.map((row) => [row.work, ...columns.map(([, cell]) => cell(row))]);
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const LIBRARIES = COLUMNS.filter((library) => library !== 'floor');

function costColumns(rows: readonly Row[]): Column[] {
  const columns = COLUMNS.filter((library) => rows.some(({ figures }) => figures[library]));
  return columns.map((library) => column(library, library === 'floor' ? amount : cost));
}

export function costTable(rows: readonly Row[]): string {
  return table(rows, costColumns(rows));
}

/** For those who tune: the costs, and whether each is within its target. */
export function targetTable(rows: readonly Row[]): string {
  return table(rows, [...costColumns(rows), ['Target', verdict]]);
}

export function headlineTable(rows: readonly Row[]): string {
  return table(
    rows,
    LIBRARIES.map((library) => column(library, ({ ratio }) => times(ratio!.median))),
  );
}

export function paceTable(rows: readonly Row[]): string {
  const pace = (figure: Figure): string =>
    `${threeDigits(figure.pace!.perSecond)}/s, ${threeDigits(figure.pace!.p99Ms)} ms`;
  return table(
    rows.filter(({ figures }) => figures.ours?.pace),
    COLUMNS.map((library) => column(library, pace)),
  );
}
