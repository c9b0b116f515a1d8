import { type AgentDefinition, teamOf, toolsOfTeam } from '../../agent/definition';
import { DecisionError } from '../../core/errors';
import { memo } from '../../core/memo';
import { outcomeRunIdOf, sideRunIdOf } from '../../log/outstanding';
import { isActive, type RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import type { ToolDefinition } from '../../tool/definition';
import { delegateTools } from '../built-in-tools';
import type { Decisions } from '../options';
import { checkDecisions } from './decisions';
import { sideRunsOf } from './find';

/* Callers know a call that is set aside by the run that made it. These functions find the side run that has it now. */

/** The side run that has this call, which may be deep inside a delegate or a script. */
export function sideRunIdFor({ setAside = [] }: RunRecord, callId: unknown): string | undefined {
  const owner = setAside.find((one) => `${callId as string}.`.startsWith(`${one.callId}.`));
  return owner && sideRunIdOf(owner.callId);
}

/** Whether every tool of this name in the team passes the test. A server's tools are not known before a run, and fail it. */
function allNamed(
  entry: AgentDefinition | undefined,
  toolName: string,
  test: (tool: ToolDefinition) => unknown,
): boolean {
  const tools = entry ? toolsAndDelegatesOf(entry).filter(({ name }) => name === toolName) : [];
  return tools.length > 0 && tools.every(test);
}

const toolsAndDelegatesOf = memo((entry: AgentDefinition): ToolDefinition[] => [
  ...toolsOfTeam(entry),
  ...[...teamOf(entry).values()].flatMap(delegateTools),
]);

/**
 * The nearest side run that this one must wait for, so that the calls of a reply keep their order after they are set aside.
 * A call that still waits for a person holds up no other.
 * @param entry Without it, no two calls may overlap.
 */
export async function sideRunAhead(
  store: Store,
  entry: AgentDefinition | undefined,
  { parent }: RunRecord,
): Promise<RunRecord | undefined> {
  if (!parent) return undefined;
  const { setAside = [] } = (await store.getRun(parent.runId)) ?? {};
  const place = setAside.findIndex(({ callId }) => callId === parent.callId);
  if (place < 1) return undefined;
  const mayOverlap = (toolName: string): boolean =>
    allNamed(entry, toolName, ({ behaviour }) => behaviour.readOnly || behaviour.concurrent);
  for (const { callId, toolName, isBackground } of setAside.slice(0, place).reverse()) {
    if (isBackground || allNamed(entry, toolName, ({ behaviour }) => behaviour.background)) continue;
    if (mayOverlap(toolName) && mayOverlap(setAside[place]!.toolName)) continue;
    const side = await store.getRun(sideRunIdOf(callId));
    if (side?.status === 'running') return side;
  }
  return undefined;
}

/** A run, with those of a caller's decisions that are about its calls. */
export interface Part<Asked> {
  readonly record: RunRecord;
  readonly decisions: Asked;
}

/**
 * Divides decisions between a run and its side runs. If none is given, an overtaken run is replaced by all of its side
 * runs.
 */
export async function splitDecisions<Asked extends Decisions>(
  store: Store,
  found: RunRecord,
  decisions: Asked,
): Promise<Part<Asked>[]> {
  if (!found.setAside) return [{ record: found, decisions }];
  checkDecisions(decisions);
  const { approve = [], reject = [], answers = {} } = decisions;
  const ownerOf = (given: unknown): string => sideRunIdFor(found, callIdOf(given)) ?? found.runId;
  // A background call was approved before it was set aside.
  const approverOf = (given: unknown): string =>
    found.setAside!.some((one) => one.isBackground && one.callId === callIdOf(given)) ? found.runId : ownerOf(given);
  const named = new Set([...approve.map(approverOf), ...reject.map(ownerOf), ...Object.keys(answers).map(ownerOf)]);
  if (found.isOvertaken && named.has(found.runId))
    throw new DecisionError('unknown', `Run ${found.runId} has been overtaken, and that call does not wait any more.`);
  const sides = await sideRunsOf(store, found);
  const byDefault = found.isOvertaken ? sides : [found];
  const runs = named.size ? [found, ...sides].filter(({ runId }) => named.has(runId)) : byDefault;
  return runs.map((record) => ({
    record,
    decisions: {
      ...decisions,
      approve: approve.filter((one) => approverOf(one) === record.runId),
      reject: reject.filter((one) => ownerOf(one) === record.runId),
      answers: Object.fromEntries(Object.entries(answers).filter(([callId]) => ownerOf(callId) === record.runId)),
    },
  }));
}

function callIdOf(given: unknown): unknown {
  return typeof given === 'string' ? given : (given as { callId?: unknown } | undefined)?.callId;
}

/**
 * The run to wait for in place of an overtaken one: an active side run, or once all have ended, the last outcome turn.
 */
export async function successorOf(store: Store, overtaken: RunRecord): Promise<RunRecord | undefined> {
  const sides = await sideRunsOf(store, overtaken);
  if (sides.some(({ end }) => end === undefined)) return sides.find(({ status }) => isActive(status));
  const turns = await Promise.all(sides.map(({ runId }) => store.getRun(outcomeRunIdOf(runId))));
  return turns.findLast((turn) => turn !== undefined);
}

/** Ends a run that was overtaken, once none of its calls is open. It has failed only if all were withdrawn. */
export async function settleOvertaken(store: Store, runId: string): Promise<void> {
  const record = await store.getRun(runId);
  if (!record?.isOvertaken || record.status !== 'paused') return;
  const sides = await sideRunsOf(store, record);
  if (sides.some(({ end }) => end === undefined)) return;
  const isWithdrawn = sides.every(({ failure }) => failure === 'cancelled');
  const end = isWithdrawn ? ({ status: 'failed', failure: 'cancelled' } as const) : ({ status: 'done' } as const);
  await store.commit({ runs: [{ record: { ...record, ...end }, from: 'paused' }] });
}
