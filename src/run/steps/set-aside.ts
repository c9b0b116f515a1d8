import type { Approval, Outstanding } from '../../core/events';
import { say } from '../../core/prompts';
import type { Awaitable } from '../../core/types';
import { callDigest, MAX_OUTSTANDING, referenceOf, withRequests } from '../../log/outstanding';
import { settingAside } from '../../log/overtaking';
import type { Call, CallRecord } from '../../log/thread';
import { requestFor } from '../../tool/approval';
import type { ToolDefinition } from '../../tool/definition';
import type { Admitted } from '../../tool/host';
import { type Failed, failed } from '../../tool/outcome';
import type { ActiveAgent } from '../active-agent';
import type { Run } from '../run';

/* The loop's part in setting calls aside: starting background calls, and refusing repeats and calls over the limits. */

/** A delegate and a script need the result to go on, and a run with no session has no later turn to bring it. */
export function runsInBackground({ run, thread }: ActiveAgent, call: CallRecord, tool: ToolDefinition): boolean {
  const isInConversation = !thread.delegateCallId && run.sessionId !== undefined && !run.logged!.start.side;
  return tool.behaviour.background === true && isInConversation && !call.started;
}

export function startInBackground({ run, thread }: ActiveAgent, call: Call, admitted: Admitted): Awaitable<void> {
  return run.append(thread, settingAside(call, [requestOf(call, admitted)], true));
}

/** Refuses a new call that is set aside already, or that might be set aside when there is no room. */
export function refusalOf(agent: ActiveAgent, call: CallRecord, admitted: Admitted): Awaitable<Failed | undefined> {
  const { run } = agent;
  const { outstanding } = run.journal.conversation;
  const { side } = run.logged!.start;
  const { definition } = admitted.tool;
  const { needsApproval } = definition.behaviour;
  if (call.approval || call.started || call.callId === side?.callId) return undefined;
  if (side && needsApproval) return waitingInSession(run).then((waiting) => repeatIn(waiting, call, admitted));

  const mayBeSetAside =
    runsInBackground(agent, call, definition) || (needsApproval && outstanding.length >= MAX_OUTSTANDING);
  const why = mayBeSetAside ? run.whyNoMoreTurns(0) : undefined;
  return repeatIn(outstanding, call, admitted) ?? (why === undefined ? undefined : failed('limit', why));
}

function repeatIn(outstanding: readonly Outstanding[], call: CallRecord, admitted: Admitted): Failed | undefined {
  if (!outstanding.some(({ calls }) => calls)) return undefined;
  const own = callDigest(requestOf(call, admitted));
  const same = outstanding.find(({ calls }) =>
    calls?.some(({ digest, expiresAt = Infinity }) => digest === own && expiresAt > Date.now()),
  );
  return same && failed('repeated', say.alreadyOutstanding(referenceOf(same.runId)));
}

/** A side run is not told what its session sets aside, so it asks the store. */
async function waitingInSession(run: Run): Promise<Outstanding[]> {
  const { logId } = run.setup.parent!;
  const paused = await run.read((store) => store.listRuns({ logId, status: ['paused'], withSideRuns: true }));
  return paused.map(({ runId, approvals }) => withRequests({ runId, summary: '' }, approvals));
}

function requestOf({ callId }: CallRecord, { tool: { definition }, args }: Admitted): Approval {
  return requestFor(callId, definition, definition.shape.view(args));
}
