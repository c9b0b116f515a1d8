import type { EventBody } from '../../core/events';
import { isWaiting } from '../../log/decide';
import type { Call } from '../../log/thread';
import { type Admission, admit, callTool } from '../../tool/call';
import type { Host } from '../../tool/host';
import type { ActiveAgent } from '../active-agent';
import type { RunHost } from './host';
import { ParallelCalls } from './parallel-calls';
import { runsInBackground, startInBackground } from './set-aside';

const MAX_CONCURRENT_CALLS = 16;

/** Runs a reply's open calls in order, up to the first that must wait. Adjacent calls run in parallel if they may. */
export async function callTools(agent: ActiveAgent, calls: readonly Call[], host: RunHost): Promise<void> {
  const { run, catalog } = agent;
  const limit = run.services.options.maxConcurrentCalls ?? MAX_CONCURRENT_CALLS;
  let running: ParallelCalls | undefined;
  try {
    for (let index = 0; index < calls.length && !host.blocked; index++) {
      const call = calls[index]!;
      const { readOnly, concurrent } = catalog.find(call.toolName)?.behaviour ?? {};
      const overlaps = calls.length > 1 && (readOnly || concurrent);
      const room = overlaps ? limit - 1 : 0;
      if (running && running.size > room) await running.shrinkTo(room);
      if (running?.halted || host.blocked || (index > 0 && run.shouldYield())) break;
      const resting = run.rest();
      if (resting) await resting;
      run.cancellation.throwIfAborted();
      if (!running?.size) await run.workspace.refresh();

      const admission = isWaiting(call) ? undefined : await admit(host, call);
      if (!admission || admission.kind === 'waiting') {
        await running?.end();
        if (!host.blocked) await askForApprovals(agent, host, admission, calls.slice(index + 1));
        break;
      }
      if (admission.kind === 'admitted' && runsInBackground(agent, call, admission.tool.definition)) {
        await startInBackground(agent, call, admission);
        continue;
      }
      const work = callTool(host, call, admission);
      if (overlaps) (running ??= new ParallelCalls()).add(work, call);
      else if ((await work).kind === 'waiting') break;
    }
  } finally {
    await running?.end();
  }
  if (host.blocked) throw host.blocked.error;
}

/** Asks about the later calls too, so that a person can decide them all at once. */
async function askForApprovals(
  { run, thread, catalog }: ActiveAgent,
  host: Host,
  first: Admission | undefined,
  later: readonly Call[],
): Promise<void> {
  const admissions = [first];
  for (const call of later) {
    if (catalog.find(call.toolName)?.behaviour.needsApproval && !call.approval)
      admissions.push(await admit(host, call));
  }
  const requests = admissions.flatMap((one) => (one?.kind === 'waiting' && one.on === 'approval' ? one.request : []));
  await run.append(thread, ...requests.map((request): EventBody => ({ type: 'approval_requested', ...request })));
}
