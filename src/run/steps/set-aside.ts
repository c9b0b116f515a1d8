import { ToolError } from '../../core/errors';
import { say } from '../../core/prompts';
import type { Awaitable } from '../../core/types';
import {
  callDigest,
  describe,
  MAX_OUTSTANDING,
  referenceOf,
  whyNoMoreTurns,
  WITHDRAW_TOOL,
} from '../../log/outstanding';
import { settingAside } from '../../log/overtaking';
import type { Call, CallRecord } from '../../log/thread';
import { requestFor } from '../../tool/approval';
import { builtIn } from '../../tool/built-in';
import type { ToolDefinition } from '../../tool/definition';
import type { Admitted } from '../../tool/host';
import { type Failed, failed } from '../../tool/outcome';
import type { ActiveAgent } from '../active-agent';
import { endOf } from '../line/outstanding';
import { withdraw } from '../line/withdraw';
import type { Run } from '../run';

/* Work that outlasts its turn, as the loop meets it: background calls, the limits, and the tool that withdraws. */

/** A delegate and a script need the result to go on, and a run with no session has no later turn to bring it. */
export function runsInBackground({ run, thread }: ActiveAgent, call: CallRecord, tool: ToolDefinition): boolean {
  const isInConversation = !thread.delegateCallId && run.sessionId !== undefined && !run.logged!.start.side;
  return tool.behaviour.background === true && isInConversation && !call.started;
}

export function startInBackground({ run, thread }: ActiveAgent, call: Call, { tool, args }: Admitted): Awaitable<void> {
  const request = requestFor(call.callId, tool.definition, tool.definition.shape.view(args));
  return run.append(thread, settingAside(call, [request], true));
}

/** Refuses a new call that is set aside already, or that might be set aside when there is no room. */
export function refusalOf(agent: ActiveAgent, call: CallRecord, { tool, args }: Admitted): Failed | undefined {
  const { conversation } = agent.run.journal;
  const { outstanding } = conversation;
  const { definition } = tool;
  const isBackground = runsInBackground(agent, call, definition);
  const isNew = !call.approval && !call.started && call.callId !== conversation.run!.start.side?.callId;
  if (!isNew || !(isBackground || outstanding.length)) return undefined;

  if (outstanding.some(({ calls }) => calls)) {
    const own = callDigest(requestFor(call.callId, definition, definition.shape.view(args)));
    const same = outstanding.find(({ calls }) =>
      calls?.some(({ digest, expiresAt = Infinity }) => digest === own && expiresAt > Date.now()),
    );
    if (same) return failed('repeated', say.alreadyOutstanding(referenceOf(same.runId)));
  }
  const isFull = definition.behaviour.needsApproval && outstanding.length >= MAX_OUTSTANDING;
  const why = isBackground || isFull ? whyNoMoreTurns(outstanding.length, conversation.run!.start.streak) : undefined;
  return why === undefined ? undefined : failed('limit', why);
}

let withdrawer: ToolDefinition | undefined;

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
      return endOf(store, entry, (await store.getRun(entry.runId))!);
    },
  ));
}
