export { createBookshop as createServer } from '@mcp-mount/examples/bookshop/server';
