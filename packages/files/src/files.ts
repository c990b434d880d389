import { checkOptionNames, createExtension, wholeNumber, type Extension } from '#core';
import { LINK_PATH, Links } from './links.js';
import { serveLink } from './serve.js';

/** The options of `files`. */
export interface FilesOptions {
  /** How long a link works. Default: 600,000, which is ten minutes. */
  ttlMs?: number;
  /** The largest file that an upload link takes. Default: 100 MiB. */
  maxUploadBytes?: number;
}

/** Serves the links of `downloadLink`, and of route tools with `download` or `upload`. The mount needs `publicUrl`. */
export function files(options: FilesOptions = {}): Extension {
  checkOptionNames('files', options, ['ttlMs', 'maxUploadBytes']);
  const settings = {
    ttlMs: wholeNumber('files: ttlMs', options.ttlMs, 10 * 60 * 1000),
    maxUploadBytes: wholeNumber('files: maxUploadBytes', options.maxUploadBytes, 100 * 1024 * 1024),
  };
  return createExtension((host) => {
    const links = new Links(host, settings);
    return {
      publicRoutes: [
        {
          path: `${LINK_PATH}/:link`,
          isSecret: true,
          streams: true,
          handle: (request, { params }) => serveLink(links, params.link!, request),
        },
      ],
    };
  });
}
