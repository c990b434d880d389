/** Rounded down, so that a stated limit holds. */
export function formatBytes(bytes: number): string {
  const units = ['bytes', 'KiB', 'MiB', 'GiB'];
  const power = units.findLastIndex((_unit, index) => bytes >= 1024 ** index);
  return `${Math.floor((10 * bytes) / 1024 ** power) / 10} ${units[power]}`;
}

export function formatDuration(ms: number): string {
  return ms < 120_000 ? `${ms / 1000} seconds` : `${Math.floor(ms / 60_000)} minutes`;
}
