import { Cancellation } from '../../core/cancellation';
import { Journal } from '../../log/journal';
import { isOrphan, isVacant, type LogView, turnsIn } from '../../log/poller';
import type { RunRecord } from '../../log/run-record';
import type { LogHead } from '../../log/store';
import type { Run } from '../run';
import type { Services } from '../services';
import { findRun, logOfRecord } from './find';

/* Waiting for a log's lease, and for a run's turn in its line. */

/** `leave`: there is nothing to wait for any more. */
type Verdict = 'take' | 'wait' | 'leave';

/** How the wait ended. `tookOver`: the lease was that of a process that has died. */
export type Arrival = 'opened' | 'tookOver' | 'left';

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
  if (!head || judge(head) === 'leave') return 'left';
  lease.checkNotNested(head);
  const watch = services.poller.watch(lease.address);
  try {
    for (;;) {
      const view = await cancellation.race(until ? until.race(watch.next()) : watch.next());
      until?.throwIfAborted();
      cancellation.throwIfAborted();
      const verdict = view ? judge(view) : 'leave';
      if (verdict === 'leave') return 'left';
      if (verdict === 'wait' || !isVacant(view!, view!.lease, view!.holder)) continue;
      const takeOver = view!.lease === 'lapsed' ? view!.holder : undefined;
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
export type Help = (view: LogView, waiter?: string) => boolean;

interface Turn {
  readonly help?: Help;
  /** Leave as soon as another process has the run, or its log, rather than wait for it. */
  readonly defers?: boolean;
}

/**
 * Opens a stored run's journal. A run that has begun needs only the lease. A queued run also waits for the runs ahead,
 * unless they are deserted: they have no process, and no worker has taken them. It then goes first. A deserted run that
 * had begun is superseded, and queued ones stay in line.
 */
export function waitForTurn(run: Run, found: RunRecord, { help, defers }: Turn = {}): Promise<Arrival> {
  const { services, runId } = run;
  /** The runs that may be passed, for as long as the log has this many events. */
  let passed = { seq: -1, runIds: new Set<string>() };
  run.logId = (found.parent ?? found).logId;

  function judge(head: LogHead | LogView): Verdict {
    const view = 'dead' in head ? head : undefined;
    const own = head.line.find((entry) => entry.runId === runId);
    if (defers && view && (!own || view.lease === 'held')) return 'leave';
    if (found.status !== 'queued') return 'take';
    if (own?.status !== 'queued') return 'leave';
    // A cancelled run need not wait: it fails as soon as it tries to begin.
    if (own.cancelled) return 'take';
    const isOthers = own.claim !== 'free' && own.claimant !== run.claim?.holder;
    if (isOthers && own.claim === 'held') return defers ? 'leave' : 'wait';
    if (view) passed = { seq: view.seq, runIds: passable(view) };
    if (own.isEarly || (isOthers && !(passed.seq === head.seq && passed.runIds.has(runId)))) return 'wait';
    const turns = turnsIn(head);
    const ahead = turns.slice(0, turns.indexOf(own));
    return ahead.every((entry) => passed.seq === head.seq && passed.runIds.has(entry.runId)) ? 'take' : 'wait';
  }

  /** The runs that this one may go ahead of. It includes this run once its previous claimant counts as dead. */
  function passable(view: LogView): Set<string> {
    const isHelped = help?.(view, runId);
    const mayPass = view.isDeserted && !isHelped;
    const orphans = view.line.filter((entry) => isOrphan(view, entry));
    return new Set(orphans.filter((one) => one.runId === runId || (mayPass && !one.managed)).map((one) => one.runId));
  }

  const until = found.status === 'queued' ? services.jobs.closing : undefined;
  return waitForLease(services, run.journal, { judge, until });
}

/**
 * Takes a run's lease to write to its log, without running its agent.
 * @param isNeeded Asked while waiting for the lease. If it gives false, nothing is done.
 */
export async function amend(
  services: Services,
  found: RunRecord,
  change: (journal: Journal, record: RunRecord) => Promise<unknown>,
  isNeeded: (head: LogHead) => boolean = () => true,
): Promise<void> {
  const journal = new Journal(logOfRecord(found), services, new Cancellation());
  try {
    await waitForLease(services, journal, {
      judge: (head) => (isNeeded(head) ? 'take' : 'leave'),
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
