import { confirmQuestion } from '../call/asking/questions.js';
import type { Frame } from '../call/frame.js';
import type { Tool } from '../catalog/tool.js';
import { ErrorCode, McpError, UsageError } from '../protocol/errors.js';
import { quote } from '../support/json.js';

/** Puts a tool's `confirm` question to the user, if it gives one. Throws unless they accept. */
export async function confirm(tool: Tool, frame: Frame): Promise<void> {
  const message = await tool.confirm!(frame.args, frame.context);
  if (!message) return;
  if (typeof message !== 'string') {
    throw new UsageError(`${tool.label}: confirm must give the question as a string, or nothing for none.`);
  }
  const notRun = `The tool ${quote(frame.root.request.params.name)} has not run`;
  let isAccepted: boolean;
  try {
    isAccepted = await frame.call.asking.ask('confirm', frame, () => confirmQuestion(message));
  } catch (error) {
    if (!(error instanceof McpError)) throw error;
    const reason =
      error.code === ErrorCode.MissingCapability
        ? 'Its client cannot show a form, since it does not declare the elicitation capability.'
        : error.message;
    throw frame.refuse(
      'declined',
      `${notRun}, because it needs a confirmation and the user could not be asked. ${reason}`,
    );
  }
  if (!isAccepted) throw frame.refuse('declined', `${notRun}, because the user did not confirm it.`);
}
