import { pipeline } from 'node:stream/promises';
import busboy from 'busboy';
import { Problem } from './problems.js';
import type { UploadedFile } from './transfers.js';
import { formatBytes } from './units.js';

/** Room in a form for its boundaries, and for the headers of the file's part. */
const FRAMING_BYTES = 4096;

export interface FormFile extends UploadedFile {
  /** Why its content has thrown, if it has. */
  problem?: Problem;
}

type Chunks = AsyncIterable<Uint8Array>;

/**
 * Reads the one file of a posted form, and resolves as soon as that begins. Other fields are skipped, so the sender
 * can set no argument.
 */
export function readFormFile(
  { headers, body }: Request,
  field: string,
  maxBytes: number,
): Promise<FormFile | Problem> {
  const tooLarge = new Problem('tooLarge', `The limit is ${formatBytes(maxBytes)}.`);
  const notOneFile = new Problem('notOneFile', `Send it as multipart/form-data, in the field "${field}".`);
  const problemOf = (error: unknown): Problem => (error === tooLarge ? tooLarge : notOneFile);

  async function* upTo(limit: number, chunks: Chunks): Chunks {
    let length = 0;
    for await (const chunk of chunks) {
      if ((length += chunk.length) > limit) throw tooLarge;
      yield chunk;
    }
  }

  return new Promise<FormFile>((resolve, reject) => {
    if (Number(headers.get('content-length')) > maxBytes + FRAMING_BYTES) throw tooLarge;
    const parser = busboy({
      headers: { 'content-type': headers.get('content-type') ?? '' },
      defParamCharset: 'utf8',
      limits: { fields: 0 },
    });
    let count = 0;
    const ended = pipeline(upTo(maxBytes + FRAMING_BYTES, body!), parser).then(() => {
      if (count !== 1) throw notOneFile;
    });
    ended.catch(reject);
    // The pipeline reports each error. The parser may repeat one, which would otherwise end the process.
    parser.on('error', () => {});
    parser.on('file', (name, stream, { filename, mimeType }) => {
      stream.on('error', () => {});
      if (++count > 1) return void stream.resume();
      if (name !== field || !filename) return reject(notOneFile);
      const file: FormFile = { name: filename, type: mimeType, content: content() };
      resolve(file);

      /** Ends only after the whole form, so that no route takes a file for complete that is then refused. */
      async function* content(): Chunks {
        try {
          yield* upTo(maxBytes, stream);
          await ended;
        } catch (error) {
          throw (file.problem = problemOf(error));
        }
      }
    });
  }).catch(problemOf);
}
