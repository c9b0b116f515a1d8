import { Left } from '../../core/cancellation';
import { outcomeRunIdOf } from '../../log/outstanding';
import type { RunRecord } from '../../log/run-record';
import { waitForStore } from '../../log/store-timeout';
import { holding } from '../lifecycle';
import type { ModelOptions } from '../options';
import { storedResult } from '../outcome';
import { RunError, type RunResult } from '../result';
import { Run, type RunSetup } from '../run';
import { advanceCallsAhead, unblockerOf, whenTurnComes, takeUp } from './advance';
import { checkStillOpen } from './decisions';
import { findRun, logOfRecord } from './find';
import { modelFor } from './origin';
import { resume, type Resumption } from './resume';
import { type Part, sideRunAhead, splitDecisions } from './side-runs';
import { storeDecisions } from './stored-decisions';
import { lender } from './takeover';

/* Continuing a stored run for a caller of `resume`, who brings its context and waits for its result. */

type Caller = Pick<RunSetup, 'services' | 'entry' | 'context' | 'cancellation' | 'listener' | 'onAccepted'>;
type Asked = Resumption & ModelOptions;
type Result = RunResult<unknown>;

/** A decision on a call that is set aside leads to the turn with its outcome. The result is that of the last such turn. */
export async function resumeHere(caller: Caller, found: RunRecord, asked: Asked): Promise<Result> {
  const { services, entry } = caller;
  const { store } = services;
  const read = <T>(work: () => Promise<T>): Promise<T> => waitForStore(caller.cancellation, work);
  const parts = await read(() => splitDecisions(store, found, asked));
  const [first] = parts;
  if (parts.length === 1 && !first!.record.parent) {
    const result = await resumeOne(caller, first!);
    return result ?? resumeHere(caller, await read(() => findRun(store, found.runId, asked)), asked);
  }

  await read(() => Promise.all(parts.map((part) => checkStillOpen(store, entry, part))));
  // The caller may be told that its decisions are stored as soon as the first of these runs goes on. And a decision must
  // not expire while its call waits for an earlier one.
  const mustWait = parts.length > 1 || (first && (await read(() => sideRunAhead(store, entry, first.record))));
  if (mustWait) await read(() => storeDecisions(services, entry, found, asked));
  let result: Result | undefined;
  for (const part of parts) result = await finishPart(caller, part);
  // A run that was overtaken reports what all of its calls wait for.
  if (found.isOvertaken) result = undefined;
  for (const { record } of parts) {
    const turn = record.parent && (await read(() => store.getRun(outcomeRunIdOf(record.runId))));
    const { model, modelSettings } = asked;
    if (turn) result = await resumeHere(caller, turn, { model, modelSettings, hadFailed: turn.status === 'failed' });
  }
  // With no turn, every call waits again or was withdrawn.
  return result ?? read(async () => storedResult(services, entry, await findRun(store, (found.parent ?? found).runId)));
}

/** Takes one run as far as it goes. Gives its result, unless it is a side run that has ended. */
async function finishPart(caller: Caller, part: Part<Asked>): Promise<Result | undefined> {
  const { services } = caller;
  const { runId, parent, end } = part.record;
  if (!parent) return resumeOne(caller, part);
  if (end !== undefined) return undefined;
  await waitForCallsAhead(caller, part);
  try {
    const result = await resumeOne(caller, part);
    return result?.status === 'paused' ? result : undefined;
  } catch (error) {
    // The agent hears of a side run's failure as the outcome of its call.
    const hasOutcome = error instanceof RunError && (await services.store.getRun(outcomeRunIdOf(runId)));
    if (!hasOutcome || caller.cancellation.aborted) throw error;
    if (error.code !== 'cancelled') services.report(error, { runId: parent.runId, callId: parent.callId });
    return undefined;
  }
}

async function waitForCallsAhead(caller: Caller, { record, decisions }: Part<Asked>): Promise<void> {
  const { services, entry, cancellation } = caller;
  const continuer = lender({ ...caller, ...modelFor(services, record, decisions), origin: record.origin });
  if (await cancellation.race(advanceCallsAhead(services, entry, record, continuer))) return;
  const message = `Run ${record.parent!.runId} has an earlier call that could not be finished here. The decisions are stored, and a worker will go on with them.`;
  throw new RunError('interrupted', message, { cause: new Left() });
}

/** Gives nothing if the run has changed while it was waited for, so that the caller must read it again. */
function resumeOne(caller: Caller, { record, decisions }: Part<Asked>): Promise<Result | undefined> {
  const { services } = caller;
  const { runId, origin = {} } = record;
  // A run that has its answer needs no model.
  const models = record.status === 'done' ? {} : modelFor(services, record, decisions);
  const setup = { ...caller, ...models, runId, origin, parent: record.parent, log: logOfRecord(record) };
  const continuer = lender(setup);
  const onCaused: RunSetup['onCaused'] = (caused) => {
    // The caller goes on to that turn by itself.
    if (caused.runId !== outcomeRunIdOf(runId)) takeUp(services, caused, continuer);
  };
  const run = new Run({ ...setup, onCaused });
  const turn = { unblock: unblockerOf(services, record.logId, continuer), neverSupersedes: true };
  return holding(run, true, () =>
    whenTurnComes(run, record, turn, async (now) => (now.isOvertaken ? undefined : resume(run, now, decisions))),
  );
}
