import { McpServer, type McpServerOptions } from 'mcp-mount';
import { skills } from 'mcp-mount/skills';
import { addForms } from './fixture/forms.js';
import { addPrompts } from './fixture/prompts.js';
import { addQuestions } from './fixture/questions.js';
import { addResources } from './fixture/resources.js';
import { addTasks } from './fixture/tasks.js';
import { addTools } from './fixture/tools.js';

const SKILLS = await skills({ directory: new URL('fixture/skills', import.meta.url) });

/** The server that the official conformance suite expects. Its scenarios dictate the names and texts. */
export function createServer(options?: Partial<McpServerOptions>): McpServer {
  const mcp = new McpServer({ name: 'mcp-mount-conformance', extensions: [SKILLS], ...options });
  for (const add of [addTools, addResources, addPrompts, addForms, addQuestions, addTasks]) add(mcp);
  return mcp;
}
