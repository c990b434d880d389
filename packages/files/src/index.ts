export { downloadLink } from './download-link.js';
export { files, type FilesOptions } from './files.js';
