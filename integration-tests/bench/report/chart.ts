import type { Row } from '../cases.js';
import type { Library } from '../servers/types.js';
import { COLUMNS, hasPeers, NAMES, times } from './table.js';

const COLOURS: Record<Library, string> = {
  floor: '#57606a',
  ours: '#0969da',
  official: '#afb8c1',
  tmcp: '#afb8c1',
};
const PANEL = { width: 440, height: 124 };
const MARGIN = 20;
const HEADING = 56;
const NAME_WIDTH = 84;
const LONGEST_BAR = 216;
const TITLE = 'Cost beside a bare route. Shorter is better, and each panel has its own scale.';

function panel({ work, figures }: Row, index: number): string {
  const columns = COLUMNS.filter((column) => figures[column]);
  const largest = Math.max(...columns.map((column) => figures[column]!.ratio!.median));
  const bars = columns.map((column, line) => {
    const ratio = figures[column]!.ratio!.median;
    const width = Math.max(1, Math.round((ratio / largest) * LONGEST_BAR));
    return (
      `<g transform="translate(0 ${22 + line * 21})"${column === 'ours' ? ' font-weight="600"' : ''}>` +
      `<text>${NAMES[column]}</text>` +
      `<rect x="${NAME_WIDTH}" y="-12" width="${width}" height="15" fill="${COLOURS[column]}"/>` +
      `<text x="${NAME_WIDTH + width + 6}">${times(ratio)}</text></g>`
    );
  });
  const [x, y] = [MARGIN + (index % 2) * PANEL.width, HEADING + Math.floor(index / 2) * PANEL.height];
  const heading = `<text font-size="13" font-weight="600">${work.replaceAll('`', '')}</text>`;
  return [`<g transform="translate(${x} ${y})">`, heading, ...bars, '</g>'].join('\n');
}

/** An SVG with a panel of bars for each row that has a peer. */
export function chart(rows: readonly Row[]): string {
  const panels = rows.filter(hasPeers).map(panel);
  const [width, height] = [MARGIN + 2 * PANEL.width, HEADING + Math.ceil(panels.length / 2) * PANEL.height];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<title>${TITLE}</title>`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    `<text x="${MARGIN}" y="26" font-size="14">${TITLE}</text>`,
    ...panels,
    '</svg>\n',
  ].join('\n');
}
