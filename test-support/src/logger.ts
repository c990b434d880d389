/** A pino-shaped logger that keeps its lines. */
export function recordingLogger() {
  const lines = [];
  const record = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return {
    lines,
    debug: record('debug'),
    info: record('info'),
    warn: record('warn'),
    error: record('error'),
  };
}
