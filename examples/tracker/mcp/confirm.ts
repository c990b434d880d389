import { ToolError, type Middleware } from 'mcp-mount';
import { z } from 'zod';
import { audit } from '../app/audit.js';
import { callerOf } from './login.js';

/** A tool counts as destructive unless it says otherwise, so a new one cannot be forgotten. */
export const confirmAndAudit: Middleware = async (ctx, next) => {
  const hints = ctx.tool?.annotations;
  if (!ctx.tool || hints?.readOnlyHint || hints?.destructiveHint === false) return next();

  const action = `${ctx.tool.name} ${JSON.stringify(ctx.requestContext.params.arguments ?? {})}`;
  const answer = await ctx.elicit(`Run ${action}?`, z.object({ confirm: z.boolean() }));
  const confirmed = answer.action === 'accept' && answer.data.confirm;

  const { subject, tenant } = callerOf(ctx);
  await ctx.step('audit', () => audit(tenant, { subject, action, confirmed }));
  if (!confirmed) throw new ToolError('The user did not confirm.');
  return next();
};
