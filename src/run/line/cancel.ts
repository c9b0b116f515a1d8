import type { RunErrorCode } from '../../core/events';
import { ending } from '../../log/ending';
import type { Journal } from '../../log/journal';
import { outsideLeases } from '../../log/lease';
import { entryIn } from '../../log/poller';
import type { RunRecord } from '../../log/run-record';
import type { LogHead } from '../../log/store';
import type { Services } from '../services';
import { type Asker, belongsTo, findRun } from './find';
import { withLease } from './turn';

/** Stops a run wherever it is, and resolves once it has ended. Gives false if it came to another end first. */
export async function cancel(services: Services, runId: string, asker: Asker = {}): Promise<boolean> {
  const { store, live } = services;
  const here = live.get(runId).filter((run) => belongsTo(run, asker));
  await Promise.all(here.map((run) => run.cancel()));
  const stored = await store.getRun(runId);
  // A run without a session is in no store until it pauses.
  if (here.length && !stored) return here.every(({ logged }) => !logged || logged.failure === 'cancelled');
  const found = stored && belongsTo(stored, asker) ? stored : await findRun(store, runId, asker);
  if (found.end === undefined) {
    await store.markRuns([runId], 'cancelled');
    await outsideLeases(() => endRun(services, found, 'cancelled'));
  }
  return (await store.getRun(runId))?.failure === 'cancelled';
}

/**
 * Ends a session's run that is under way or paused, and the messages that wait behind it, wherever they are. Turns that no
 * user sent stay in line, and calls that are set aside stay open. Gives the runs that it ended.
 */
export async function stop(services: Services, logId: string): Promise<RunRecord[]> {
  const { store, live } = services;
  const line = await store.listRuns({ logId, status: ['reserved', 'queued', 'running', 'paused'] });
  const isScheduled = ({ status, dueAt }: RunRecord): boolean => dueAt !== undefined && status !== 'paused';
  const runs = line.filter((record) => !isScheduled(record) && !record.isOvertaken);
  if (!runs.length) return runs;
  // All at once, so that the end of one lets none of the others begin.
  await store.markRuns(
    runs.map(({ runId }) => runId),
    'cancelled',
  );
  const end = async (record: RunRecord): Promise<void> => {
    await Promise.all(live.get(record.runId).map((run) => run.cancel()));
    await outsideLeases(() => endRun(services, record, 'cancelled'));
  };
  await Promise.all(runs.map(end));
  return runs;
}

/** Fails a stored run, once nobody is working on it. One that has ended or been deleted is left as it is. */
export async function endRun(services: Services, { runId }: RunRecord, failure: RunErrorCode): Promise<void> {
  for (;;) {
    const record = await services.store.getRun(runId);
    if (!record || record.end !== undefined) return;
    if (record.status === 'reserved' || record.status === 'queued') await failUnstarted(services, record, failure);
    else {
      const isInLine = (head: LogHead): boolean => entryIn(head, runId) !== undefined;
      // A run that was overtaken meanwhile is still in line, but the log's newest run is then another.
      const end = async (journal: Journal, current: RunRecord): Promise<unknown> =>
        current.end === undefined && journal.append(ending(journal.conversation, failure));
      await withLease(services, record, end, isInLine);
    }
  }
}

/** Fails a run that has no events, unless it has begun meanwhile. This needs no lease, which the run ahead may hold. */
export async function failUnstarted(services: Services, found: RunRecord, failure: RunErrorCode): Promise<void> {
  const { store, poller, tenant } = services;
  // Input that a user has been shown is kept. Input that a guardrail has blocked, or not yet checked, is erased.
  const erased = failure === 'guardrail' || found.title === undefined ? { request: undefined, title: undefined } : {};
  const record: RunRecord = { ...found, ...erased, status: 'failed', failure, end: found.start, dueAt: undefined };
  await store.commit({ runs: [{ record, from: found.status }] });
  poller.wake({ tenantId: tenant?.id, logId: found.logId });
}
