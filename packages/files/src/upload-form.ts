import { pipeline } from 'node:stream/promises';
import busboy from 'busboy';
import { Problem } from './problems.js';
import type { UploadedFile } from './transfers.js';
import { formatBytes } from './units.js';

/** Room in a form for its boundaries, and for the headers of the file's part. */
const FRAMING_BYTES = 4096;

/** Reads the one file of a posted form as it arrives. Other fields are skipped, so the sender can set no argument. */
export class UploadForm {
  /** Why the file's content has thrown, if it has. */
  problem: Problem | undefined;
  readonly #request: Request;
  readonly #field: string;
  readonly #maxBytes: number;

  constructor(request: Request, field: string, maxBytes: number) {
    this.#request = request;
    this.#field = field;
    this.#maxBytes = maxBytes;
  }

  /** Resolves as soon as the file begins. */
  async file(): Promise<UploadedFile | Problem> {
    const { headers, body } = this.#request;
    const longest = this.#maxBytes + FRAMING_BYTES;
    if (Number(headers.get('content-length')) > longest) return this.#tooLarge();
    try {
      const parser = busboy({
        headers: { 'content-type': headers.get('content-type') ?? '' },
        defParamCharset: 'utf8',
        limits: { fields: 0 },
      });
      const parsed = pipeline(this.#upTo(longest, body!), parser);
      return await this.#firstFile(parser, parsed);
    } catch (error) {
      return this.#problemOf(error);
    }
  }

  #firstFile(parser: busboy.Busboy, parsed: Promise<void>): Promise<UploadedFile> {
    let count = 0;
    return new Promise((resolve, reject) => {
      const ended = parsed.then(() => {
        if (count !== 1) throw this.#notOneFile();
      });
      ended.catch(reject);
      // The pipeline reports each error. The parser may repeat one, which would otherwise end the process.
      parser.on('error', () => {});
      parser.on('file', (field, stream, { filename, mimeType }) => {
        stream.on('error', () => {});
        if (++count > 1) stream.resume();
        else if (field !== this.#field || !filename) reject(this.#notOneFile());
        else resolve({ name: filename, type: mimeType, content: this.#content(stream, ended) });
      });
    });
  }

  /** Ends only after the whole form, so that no route takes a file for complete that is then refused. */
  async *#content(stream: AsyncIterable<Uint8Array>, ended: Promise<void>): AsyncGenerator<Uint8Array> {
    try {
      yield* this.#upTo(this.#maxBytes, stream);
      await ended;
    } catch (error) {
      throw (this.problem = this.#problemOf(error));
    }
  }

  async *#upTo(limit: number, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let length = 0;
    for await (const chunk of chunks) {
      if ((length += chunk.length) > limit) throw this.#tooLarge();
      yield chunk;
    }
  }

  #problemOf(error: unknown): Problem {
    return error instanceof Problem ? error : this.#notOneFile();
  }

  #tooLarge(): Problem {
    return new Problem('tooLarge', `The limit is ${formatBytes(this.#maxBytes)}.`);
  }

  #notOneFile(): Problem {
    return new Problem('notOneFile', `Send it as multipart/form-data, in the field "${this.#field}".`);
  }
}
