import { Cancellation } from '../../core/cancellation';
import { Journal } from '../../log/journal';
import { entryIn, isOrphan, isVacant, type LogView, turnsIn } from '../../log/poller';
import type { RunRecord } from '../../log/run-record';
import type { LineEntry, LogHead } from '../../log/store';
import type { Run } from '../run';
import type { Services } from '../services';
import { findRun, logOfRecord } from './find';

/* Waiting for a log's lease, and for a run's turn in its line. */

/**
 * How a wait ended:
 * - `opened`: the journal is open.
 * - `tookOver`: it is open, with the lease of a process that has died.
 * - `left`: there is nothing to wait for any more.
 * - `blocked`: going on would supersede a deserted run, and `neverSupersedes` is set.
 */
export type Arrival = 'opened' | 'tookOver' | 'left' | 'blocked';

type Verdict = 'take' | 'wait' | 'left' | 'blocked';

interface Waiting {
  /** Asked of each view of the log, and again of its head once the lease is granted. */
  judge(head: LogHead | LogView): Verdict;
  /** Ends the wait by throwing its reason. */
  readonly until?: Cancellation;
}

/** Opens a journal once nobody else holds its lease. Gives `left` if the log has been deleted. */
async function waitForLease(services: Services, journal: Journal, { judge, until }: Waiting): Promise<Arrival> {
  const { lease, cancellation } = journal;
  const isTurn = (head: LogHead): boolean => judge(head) === 'take';
  const head = await journal.tryOpen({}, isTurn);
  if (journal.isOpen) return 'opened';
  if (!head || judge(head) === 'left') return 'left';
  lease.checkNotNested(head);
  const isWorthWaking = (view: LogView): boolean => {
    const verdict = judge(view);
    return verdict === 'take' ? isVacant(view, view.lease, view.holder) : verdict !== 'wait';
  };
  const watch = services.poller.watch(lease.address);
  try {
    for (;;) {
      const next = watch.next(isWorthWaking);
      const view = await cancellation.race(until ? until.race(next) : next);
      until?.throwIfAborted();
      cancellation.throwIfAborted();
      if (!view) return 'left';
      const verdict = judge(view);
      if (verdict === 'left' || verdict === 'blocked') return verdict;
      const takeOver = view.lease === 'lapsed' ? view.holder : undefined;
      await journal.tryOpen({ takeOver }, isTurn);
      if (journal.isOpen) return takeOver === undefined ? 'opened' : 'tookOver';
    }
  } finally {
    watch.close();
  }
}

/**
 * Called after each poll. Gives true while some process is handling the first run in line, or a run ahead of `waiter`.
 */
export type Unblocker = (view: LogView, waiter?: string) => boolean;

export interface Turn {
  readonly unblock?: Unblocker;
  /** Leave as soon as another process has the run, or its log, rather than wait for it. */
  readonly leavesIfTaken?: boolean;
  /** Give up rather than supersede a deserted run, which the app may still resume. */
  readonly neverSupersedes?: boolean;
}

/**
 * Opens a stored run's journal. A run that has begun needs only the lease. A queued run also waits for the runs ahead,
 * unless they are deserted: they have no process, and no worker has taken them. It then goes first. A deserted run that
 * had begun is superseded, and queued ones stay in line.
 */
export function waitForTurn(
  run: Run,
  found: RunRecord,
  { unblock, leavesIfTaken, neverSupersedes }: Turn = {},
): Promise<Arrival> {
  const { services, runId } = run;
  /** The last view, and whether this run may go ahead of the orphans in it. */
  let last: { readonly view: LogView; readonly mayPass: boolean } | undefined;
  run.logId = (found.parent ?? found).logId;

  function judge(head: LogHead | LogView): Verdict {
    const view = 'dead' in head ? head : undefined;
    const own = entryIn(head, runId);
    if (leavesIfTaken && view && (!own || view.lease === 'held')) return 'left';
    if (found.status !== 'queued') return 'take';
    if (own?.status !== 'queued') return 'left';
    // A cancelled run need not wait: it fails as soon as it tries to begin.
    if (own.cancelled) return 'take';
    const isClaimedByOther = own.claim !== 'free' && own.claimant !== run.claim?.holder;
    if (isClaimedByOther && own.claim === 'held') return leavesIfTaken ? 'left' : 'wait';
    if (view && view !== last?.view) last = { view, mayPass: !unblock?.(view, runId) && view.isDeserted };
    if (own.isEarly || (isClaimedByOther && !wasOrphan(own, head))) return 'wait';
    const turns = turnsIn(head);
    const next = turns.find((one) => one === own || !last?.mayPass || one.managed || !wasOrphan(one, head));
    if (next !== own) return 'wait';
    return neverSupersedes && turns[0]!.status === 'running' ? 'blocked' : 'take';
  }

  /** Only a view tells who is dead, and it holds for as long as the log has no new event. */
  function wasOrphan(entry: LineEntry, head: LogHead): boolean {
    const seen = last?.view.seq === head.seq && entryIn(last.view, entry.runId);
    return seen ? isOrphan(last!.view, seen) : false;
  }

  const until = found.status === 'queued' ? services.jobs.closing : undefined;
  return waitForLease(services, run.journal, { judge, until });
}

/**
 * Takes a run's lease to write to its log, without running its agent.
 * @param isNeeded Asked while waiting for the lease. If it gives false, nothing is done.
 */
export async function withLease(
  services: Services,
  found: RunRecord,
  change: (journal: Journal, record: RunRecord) => Promise<unknown>,
  isNeeded: (head: LogHead) => boolean = () => true,
): Promise<void> {
  const journal = new Journal(logOfRecord(found), services, new Cancellation());
  try {
    await waitForLease(services, journal, {
      judge: (head) => (isNeeded(head) ? 'take' : 'left'),
      until: services.closed,
    });
    const record = await findRun(services.store, found.runId);
    if (!journal.isOpen) return;
    journal.continueRun(record);
    await change(journal, record);
  } finally {
    await journal.close();
  }
}
