import { UsageError } from './errors.js';

export interface Binary {
  readonly base64: string;
  /** The type that a `data:` URL named. */
  readonly mimeType?: string | undefined;
}

const STANDARD_BASE64 = /^[A-Za-z\d+/]*={0,2}$/;
const DATA_URL_HEADER = /^data:([^,;]+)?(;[^,]*)?,/i;

/** Reads bytes, base64 in either alphabet, or a `data:` URL. Other text throws, and other values give `undefined`. */
export function readBinary(value: unknown, owner: string): Binary | undefined {
  if (typeof value !== 'string') {
    const bytes = bytesOf(value);
    return bytes && { base64: toBase64(bytes) };
  }
  if (value.length % 4 === 0 && STANDARD_BASE64.test(value)) return { base64: value };

  const [header = '', mimeType, parameters = ''] = DATA_URL_HEADER.exec(value) ?? [];
  const body = value.slice(header.length);
  if (header && !/;base64$/i.test(parameters)) return { base64: toBase64(percentDecode(body)), mimeType };
  const digits = (header ? percentDecode(body).toString() : body).replace(/\s/g, '').replace(/={1,2}$/, '');
  if (digits.length % 4 !== 1 && /^(?:[A-Za-z\d+/]*|[\w-]*)$/.test(digits)) {
    return { base64: toBase64(Buffer.from(digits, 'base64')), mimeType };
  }
  throw new UsageError(
    `${owner} gave binary data that is not base64. Give the bytes, base64 text or a data: URL. ` +
      'To point at a file or a web address, use a resource_link block.',
  );
}

export function bytesOf(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : undefined;
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64');
}

/** An escape stands for one byte, and any other character for its UTF-8. */
function percentDecode(text: string): Buffer {
  const bytes = Buffer.from(text).toString('latin1');
  return Buffer.from(
    bytes.replace(/%([\da-f]{2})/gi, (_escape, hex: string) => String.fromCodePoint(parseInt(hex, 16))),
    'latin1',
  );
}
