// A file of its own, so that the build makes a part that is loaded on first use.
export { CreateMessageResultWithToolsSchema } from '@modelcontextprotocol/core';
