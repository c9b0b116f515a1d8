import { ToolError } from '../core/errors';
import { say } from '../core/prompts';
import { describe, referenceOf, WITHDRAW_TOOL } from '../log/outstanding';
import { builtIn } from '../tool/built-in';
import type { ToolDefinition } from '../tool/definition';
import { endOf } from './line/outstanding';
import { withdraw } from './line/withdraw';
import type { Run } from './run';

let withdrawer: ToolDefinition | undefined;

/** The tool with which the model cancels a call that is set aside, or a scheduled turn. */
export function withdrawTool(): ToolDefinition {
  return (withdrawer ??= builtIn<{ id?: string }>(
    {
      name: WITHDRAW_TOOL,
      description: say.withdraw,
      origin: 'the built-in tool that withdraws',
      fields: [{ name: 'id', type: { kind: 'string' }, optional: true }],
    },
    async ({ id }, ctx) => {
      const { journal, services, store } = ctx.environment as Run;
      const { outstanding } = journal.conversation;
      const entry = outstanding.find(({ runId }) => referenceOf(runId) === id);
      if (!id) return say.listOutstanding(outstanding.map(describe));
      if (!entry) throw new ToolError(`${say.noSuchOutstanding} ${say.listOutstanding(outstanding.map(describe))}`);
      if (!(await withdraw(services, entry.runId))) throw new ToolError(say.tooLateToWithdraw);
      ctx.actions.noteWithdrawn(entry.runId);
      return endOf(store, entry, await store.getRun(entry.runId));
    },
  ));
}
