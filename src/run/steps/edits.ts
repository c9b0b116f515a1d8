import type { Call, Thread } from '../../log/thread';
import { openCalls } from '../../log/decide';
import { termsOfEdit } from '../../tool/approval';
import { ruleContext } from '../../tool/call';
import { activate } from '../active-agent';
import type { Run } from '../run';
import { RunHost } from './host';

/**
 * Logs what the approval rule says of each call that an approver has just edited. Such a call may still have to wait
 * for others, and it lapses if the rule says something else by then.
 */
export async function pinEdits(run: Run, thread: Thread): Promise<void> {
  for (const call of openCalls(thread)) {
    if (call.child) await pinEdits(run, call.child);
    else if (call.unedited && !call.pinned && !call.started) await pin(run, thread, call);
  }
}

async function pin(run: Run, thread: Thread, call: Call): Promise<void> {
  const host = new RunHost(await activate(run, thread));
  const tool = host.find(call.toolName);
  if (!tool?.definition.behaviour.needsApproval) return;
  // A rule that throws is asked again when the call's turn comes, and fails the call then.
  const terms = await run.cancellation.race(termsOfEdit(tool, call, ruleContext(host, call)).catch(() => undefined));
  if (terms) await run.append(thread, { type: 'edit_pinned', callId: call.callId, ...terms });
}
