import { type AgentDefinition, speakersOf, teamHasInputGuardrails, teamOf } from '../../agent/definition';
import { UnreachableError } from '../../core/errors';
import type { EventBody } from '../../core/events';
import { turnsIn } from '../../log/poller';
import { readLog } from '../../log/read';
import { findRewindPoint, RewindError } from '../../log/rewind';
import type { LogHead } from '../../log/store';
import type { CallRecord } from '../../log/thread';
import { checkPriced } from '../../model/prices';
import { checkContext } from '../../schema/rules';
import { activate, type ActiveAgent } from '../active-agent';
import { guardInput } from '../guard';
import type { Run } from '../run';
import type { RunRequest } from './request';

/* What may refuse a request before anything of it is written: its context, prices, tools and guardrails. */

/** Loads state, checks the context and builds the agent: all that can fail before anything is written. */
export async function prepare(run: Run, agentName: string): Promise<ActiveAgent> {
  await openContext(run);
  return activate(run, run.journal.conversation.main, agentName);
}

/**
 * Throws if a call that is approved cannot run now, because its agent cannot be built or its tool's server cannot be
 * reached. An approval is given only once, and going on would use it up.
 * @param decisions The events that are about to be logged.
 */
export async function checkApprovedCalls(active: ActiveAgent, decisions: readonly EventBody[]): Promise<void> {
  const { run, thread } = active;
  const isApproved = ({ callId, decision }: CallRecord): boolean =>
    decision?.approved ??
    decisions.some((event) => event.type === 'approval_decided' && event.callId === callId && event.approved);
  const agents = new Map<string | undefined, ActiveAgent>([[active.definition.name, active]]);
  const pinged = new Set<unknown>();
  for (const call of run.logged!.asked?.values() ?? []) {
    if (call.result || call.started || !isApproved(call) || !teamOf(run.setup.entry).has(call.agent!)) continue;
    if (!agents.has(call.agent)) agents.set(call.agent, await activate(run, thread, call.agent));
    const { toolbox, catalog, ctx } = agents.get(call.agent)!;
    const tool = catalog.find(call.toolName);
    if (toolbox.isIncomplete && !tool) throw unreachable(call);
    // The list of tools may have come from a cache, and then does not show that the server is up.
    if (!tool?.ping || pinged.has(tool.ping)) continue;
    pinged.add(tool.ping);
    await run.cancellation.race(tool.ping(ctx).catch((cause: unknown) => Promise.reject(unreachable(call, { cause }))));
  }
}

function unreachable({ toolName }: CallRecord, options?: ErrorOptions): UnreachableError {
  const message = `${toolName} has not run, because its server cannot be reached now. Try again later.`;
  return new UnreachableError(message, options);
}

async function openContext(run: Run): Promise<void> {
  run.cancellation.throwIfAborted();
  await run.workspace.open(run.context, run.fields);
  run.workspace.markLost(run.logged?.tempKeys);
  await checkContext(run.context);
}

/** Checks a request that must wait for its turn, so that what is refused or blocked is never stored. */
export async function checkBeforeQueueing(run: Run, request: RunRequest, head: LogHead): Promise<RunRequest> {
  const { entry, log } = run.setup;
  const { seq } = head;
  const { rewind } = request;
  if (rewind && turnsIn(head).some((one) => one.runId !== run.runId && one.status !== 'running' && !one.isScheduled))
    throw new RewindError('Other messages are waiting on this session, and the edit would drop them unseen.');
  if (rewind) await run.read((store) => findRewindPoint(store, log, rewind));
  if (request.costBudget) checkAllPriced(run);
  if (!teamHasInputGuardrails(entry)) {
    await checkContext(run.context);
    return request;
  }
  await openContext(run);
  // If the session has moved to yet another agent by the run's turn, that one's guardrails are asked then.
  const [last] = seq && entry.handoffs.length ? await run.read((store) => readLog(store, log.id, seq - 1, seq)) : [];
  const checked = await guardRequest(run, request, reachable(entry, last?.agent));
  await run.flush();
  return checked;
}

/** The request once it has passed the input guardrails of the first agent and of the active one, each once. */
export async function guardRequest(run: Run, request: RunRequest, active: AgentDefinition): Promise<RunRequest> {
  const { input, guardedBy = [] } = request;
  const agents = [run.setup.entry, active].filter(({ name }) => !guardedBy.includes(name));
  try {
    return {
      ...request,
      input: await guardInput(run, input, ...agents),
      guardedBy: [...guardedBy, ...agents.map(({ name }) => name)],
    };
  } catch (error) {
    await run.flush();
    throw error;
  }
}

export function checkAllPriced(run: Run): void {
  const { services, setup } = run;
  const { prices, history } = services.options;
  for (const member of teamOf(setup.entry).values()) checkPriced(run.modelOf(member), prices);
  if (history?.model) checkPriced(services.model(history.model), prices);
}

/** The agent of this name if handoffs lead to it, and otherwise the first. */
export function reachable(entry: AgentDefinition, name = entry.name): AgentDefinition {
  if (entry.name === name) return entry;
  return speakersOf(entry).find((agent) => agent.name === name) ?? entry;
}
