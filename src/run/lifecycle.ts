import { setImmediate as nextTurn } from 'node:timers/promises';
import { Left } from '../core/cancellation';
import { decide, pending } from '../log/decide';
import { ending } from '../log/ending';
import { duplicateRun } from '../log/journal';
import { type ActiveAgent, verifyTeam } from './active-agent';
import { withModel } from './line/origin';
import { newRecord } from './line/request';
import { drive } from './loop';
import { ofRun, resultOf, runErrorOf, soFarOf } from './outcome';
import { RunError, type RunResult } from './result';
import type { Run } from './run';
import { blameFor } from './steps/bad-requests';

/**
 * Runs `work` as this process's part of a run, and releases everything afterwards.
 * @param isStored Whether `work` is going to open the run's journal.
 */
export async function holding<T>(run: Run, isStored: boolean, work: () => Promise<T>): Promise<T> {
  run.services.live.add(run);
  try {
    verifyTeam(run.services, run.setup.entry, run.setup.model);
    if (!isStored) return await run.workspace.within(undefined, work);
    return await run.journal.lease.enclose(() => run.workspace.within(undefined, work));
  } catch (error) {
    // Before a run has begun there is nothing to end, and most errors go to the caller as they are.
    if (error instanceof RunError ? error.run : !run.cancellation.aborted && !(error instanceof Left)) throw error;
    throw ofRun(runErrorOf(run, error), run);
  } finally {
    await run.close();
  }
}

/** Drives a run that has begun, and logs how it ends. Throws with the code `interrupted` if it is left for another process. */
export async function driveToEnd(run: Run, agent: ActiveAgent): Promise<RunResult<unknown>> {
  const { journal } = run;
  const { main } = journal.conversation;
  try {
    run.listeners.openFeed();
    if (run.setup.onAccepted) {
      run.setup.onAccepted();
      // Give the caller a chance to follow the run before the model starts to stream.
      await nextTurn();
    }
    await drive(run, main, agent);
    await run.flush(true);
    const { kind } = decide(main);
    if (kind === 'pause') await pause(run);
    else if (kind !== 'stop') {
      // This saves a reply that was deferred.
      await journal.append([]);
      run.cancellation.abort(new Left());
      run.cancellation.throwIfAborted();
    }
  } catch (thrown) {
    const error = runErrorOf(run, thrown);
    // A worker tries again once the store is back.
    const isLeft = journal.broken || (run.setup.shouldYield && error.code === 'store');
    if (!isLeft && run.logged?.status === 'running') {
      const message = run.services.options.debug ? error.message : undefined;
      const blame = blameFor(error, !run.logged.start.cause && !run.logged.calls.length && !main.progress.turns);
      const end = async (): Promise<void> =>
        run.write(() => ending(journal.conversation, error.code, { message, ...blame }));
      await end().catch((failure: unknown) => run.report(failure));
    }
    throw ofRun(error, run);
  }
  return resultOf(soFarOf(run), run.answer);
}

/** A run without a session comes into the store only now, with all that it has done. */
async function pause(run: Run): Promise<void> {
  const { journal, workspace, setup, runId } = run;
  const { main } = journal.conversation;
  const arriving = !journal.isOpen;
  if (arriving) {
    const { services, entry, log } = setup;
    await run.flush();
    await workspace.checkNotErased();
    await journal.tryOpen({ create: true }, () => true);
    if (!journal.isOpen) throw duplicateRun(runId);
    run.logId = log.id;
    const record = newRecord(runId, entry.name, log, withModel(setup.origin, services, entry, setup.model));
    journal.continueRun({ ...record, createdAt: run.logged!.start.at }, false);
    await workspace.artifacts.moveToStore();
  }
  const tempKeys = workspace.tempKeys();
  const paused = journal.conversation.locate(main, {
    type: 'run_paused',
    ...pending(main),
    tempKeys: tempKeys.length ? tempKeys : undefined,
  });
  await journal.append([paused], arriving ? workspace.cells.change(workspace.cells.unsaved()) : undefined);
}
