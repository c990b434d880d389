export { createBookshop as createServer } from '../../../../examples/bookshop/server.js';
