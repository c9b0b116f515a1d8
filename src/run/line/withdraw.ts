import { DecisionError } from '../../core/errors';
import { say } from '../../core/prompts';
import { outcomeRunIdOf } from '../../log/outstanding';
import type { Services } from '../services';
import { cancel } from './cancel';
import { type Asker, findRun, sideRunsOf } from './find';
import { settleOvertaken, sideRunIdFor } from './side-runs';
import { storeDecisions } from './stored-decisions';

/** Ends a side run or a scheduled turn. Gives false if it is too late, and the agent will hear the outcome. */
export async function withdraw(services: Services, runId: string): Promise<boolean> {
  const { store } = services;
  const record = await store.getRun(runId);
  if (!record || !(await cancel(services, runId))) return false;
  if (!record.parent) return true;
  await settleOvertaken(store, record.parent.runId);
  return (await store.getRun(outcomeRunIdOf(runId))) === undefined;
}

/** Cancels a run, and withdraws its calls that are set aside. Says whether that ended anything. */
export async function cancelWithCalls(services: Services, runId: string, asker?: Asker): Promise<boolean> {
  const isCancelled = await cancel(services, runId, asker);
  const record = await services.store.getRun(runId);
  const sides = record ? await sideRunsOf(services.store, record) : [];
  const withdrawn = await Promise.all(sides.map((side) => withdraw(services, side.runId)));
  return isCancelled || withdrawn.includes(true);
}

/** Withdraws one call. One that its run is paused for is rejected, and a worker or `resume` then continues the run. */
export async function withdrawCall(services: Services, runId: string, callId: string, asker: Asker): Promise<boolean> {
  const record = await findRun(services.store, runId, asker);
  const sideRunId = sideRunIdFor(record, callId);
  if (sideRunId) return withdraw(services, sideRunId);
  if (![...record.approvals, ...(record.questions ?? [])].some((call) => call.callId === callId)) return false;
  try {
    await storeDecisions(services, undefined, record, { reject: [{ callId, reason: say.withdrawnByApp }] });
    return true;
  } catch (error) {
    if (error instanceof DecisionError) return false;
    throw error;
  }
}
