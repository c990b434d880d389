/** The most that is handed to a connection at once. */
const PIECE_BYTES = 128 * 1024;

/** Splits bytes without copying them. */
export function* piecesOf(bytes: Uint8Array, onPiece?: () => void): Generator<Uint8Array, void> {
  for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
    onPiece?.();
    yield bytes.subarray(start, start + PIECE_BYTES);
  }
}
