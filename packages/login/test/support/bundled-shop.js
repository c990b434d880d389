import { createServer } from 'node:http';
import { McpServer } from 'mcp-mount';
import { appLogin } from 'mcp-mount/login';
import { nodeHandler } from 'mcp-mount/node';

const server = new McpServer({ name: 'Shop' });
server.tool('whoami', {}, (_args, ctx) => JSON.stringify(ctx.auth));
const auth = appLogin({ identify: () => ({ subject: 'ada' }), recheck: (user) => user, loginUrl: () => '/' });
const site = createServer(nodeHandler({ server, auth, publicUrl: 'http://127.0.0.1/mcp' }));
site.listen(0, '127.0.0.1', () => console.log(`Port ${site.address().port}`));
