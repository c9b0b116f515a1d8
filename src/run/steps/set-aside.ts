import { say } from '../../core/prompts';
import type { Awaitable } from '../../core/types';
import { callDigest, MAX_OUTSTANDING, referenceOf, whyNoMoreTurns } from '../../log/outstanding';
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

export function startInBackground({ run, thread }: ActiveAgent, call: Call, { tool, args }: Admitted): Awaitable<void> {
  const request = requestFor(call.callId, tool.definition, tool.definition.shape.view(args));
  return run.append(thread, settingAside(call, [request], true));
}

/** Refuses a new call that is set aside already, or that might be set aside when there is no room. */
export function refusalOf(
  agent: ActiveAgent,
  call: CallRecord,
  { tool, args }: Admitted,
): Awaitable<Failed | undefined> {
  const { conversation } = agent.run.journal;
  const { outstanding } = conversation;
  const { definition } = tool;
  const isBackground = runsInBackground(agent, call, definition);
  const isNew = !call.approval && !call.started && call.callId !== conversation.run!.start.side?.callId;
  const digestOfCall = (): string => callDigest(requestFor(call.callId, definition, definition.shape.view(args)));
  if (isNew && agent.run.setup.parent && definition.behaviour.needsApproval)
    return refuseIfWaiting(agent.run, digestOfCall());
  if (!isNew || !(isBackground || outstanding.length)) return undefined;

  if (outstanding.some(({ calls }) => calls)) {
    const own = digestOfCall();
    const same = outstanding.find(({ calls }) =>
      calls?.some(({ digest, expiresAt = Infinity }) => digest === own && expiresAt > Date.now()),
    );
    if (same) return failed('repeated', say.alreadyOutstanding(referenceOf(same.runId)));
  }
  const isFull = definition.behaviour.needsApproval && outstanding.length >= MAX_OUTSTANDING;
  const why = isBackground || isFull ? whyNoMoreTurns(outstanding.length, conversation.run!.start.streak) : undefined;
  return why === undefined ? undefined : failed('limit', why);
}

/** A side run is not told what its session sets aside, so it asks the store. */
async function refuseIfWaiting(run: Run, digest: string): Promise<Failed | undefined> {
  const { logId } = run.setup.parent!;
  const paused = await run.read((store) => store.listRuns({ logId, status: ['paused'], withSideRuns: true }));
  const same = paused.find(({ approvals }) =>
    approvals.some((one) => callDigest(one) === digest && (one.expiresAt ?? Infinity) > Date.now()),
  );
  return same && failed('repeated', say.alreadyOutstanding(referenceOf(same.runId)));
}
