import { type AgentDefinition, teamHasInputGuardrails } from '../../agent/definition';
import { ConfigError } from '../../core/errors';
import { duplicateRun, DuplicateRunError } from '../../log/journal';
import { Lease, LostLeaseError } from '../../log/lease';
import { entryIn, isVacant, turnsIn } from '../../log/poller';
import type { RunOrigin, RunRecord } from '../../log/run-record';
import type { LogHead } from '../../log/store';
import { driveToEnd, holding } from '../lifecycle';
import { runErrorOf } from '../outcome';
import type { RunResult } from '../result';
import { Run, type RunSetup } from '../run';
import type { Services } from '../services';
import { unblockerOf, takeUp } from './advance';
import { begin } from './begin';
import { failUnstarted } from './cancel';
import { checkBeforeQueueing } from './checks';
import { type Accepted, headOf } from './find';
import { withModel } from './origin';
import { newRecord, queued, type RunRequest } from './request';
import { type Continuer, lender } from './takeover';
import { waitForTurn } from './turn';

/* How a new run joins its session's line. */

const MAX_QUEUED = 100;

/** What a chat handler adds to a request. */
export interface ChatRequest {
  /** Stored with the run. */
  readonly origin: RunOrigin['chat'];
  /** Gives the waiting calls that this message declines. The others are set aside. */
  readonly declines?: () => Promise<readonly string[]>;
  /** Continues the chat's runs that have no process, in place of `lender`. */
  readonly continuer?: Continuer;
}

interface Joining {
  /** When the run is due. It is then left for a worker. */
  readonly at?: Date;
  /** The caller chose the run's id, so it may be taken. */
  readonly isNamed: boolean;
  readonly chat?: ChatRequest;
}

/** A new run in this process, from its request to its answer or its first pause. Gives nothing for one that is scheduled. */
export function start(setup: RunSetup, request: RunRequest, joining: Joining): Promise<RunResult<unknown> | undefined> {
  if (setup.log.sessionId !== undefined || setup.onAccepted) {
    const { services, entry, model } = setup;
    const origin = withModel(setup.origin, services, entry, model);
    const continuer = joining.chat?.continuer ?? lender({ ...setup, origin });
    const run = new Run({ ...setup, origin, onCaused: (caused) => takeUp(services, caused, continuer) });
    return holding(run, true, () => join(run, request, joining));
  }
  const run = new Run(setup);
  return holding(run, false, async () => {
    const { runId, services } = run;
    if (joining.isNamed && (services.live.get(runId)[0] !== run || (await run.read((store) => store.getRun(runId)))))
      throw duplicateRun(runId);
    return driveToEnd(run, await begin(run, request));
  });
}

/**
 * The run first reserves its place, with no content. That fixes its order, and lets a stop or a deletion reach it while
 * its guardrails run. If it is first in line, the same round trip takes the lease, and it begins without being queued.
 */
async function join(run: Run, asked: RunRequest, { at, chat }: Joining): Promise<RunResult<unknown> | undefined> {
  const { services, setup, journal, runId, cancellation } = run;
  const { entry, log, onAccepted } = setup;
  const reserved = newRecord(runId, entry.name, log, setup.origin, at);
  const claim = (run.claim = new Lease(services, log, cancellation));
  run.logId = log.id;
  const head = await reserve(run, reserved);
  claim.hold((view) => (view ? run.see(view) : cancellation.abort(new LostLeaseError())));
  journal.continueRun(reserved);
  let record = reserved;
  try {
    // Asking what the message declines costs a read, and there is something to decline only if a run is paused.
    const isPaused = head?.line.some(({ status }) => status === 'paused');
    const given = chat?.declines ? { ...asked, declines: isPaused ? await run.read(chat.declines) : [] } : asked;
    if (journal.isOpen) return await driveToEnd(run, await begin(run, given));
    if (!head) throw new LostLeaseError();

    if (!at) journal.lease.checkNotNested(head);
    // Only `start` is limited. A caller of `run` waits for its result, which is backpressure enough.
    if (onAccepted) checkRoom(head.line.length - 1, reserved);
    const request = await checkBeforeQueueing(run, given, head);
    await journal.replaceRecord(await queued(reserved, request, true));
    record = journal.record!;
    if (at) await claim.release();
    onAccepted?.();
    if (at) return undefined;
    const unblock = unblockerOf(services, log.id, chat?.continuer, unlessCrashed(lender(chat ? { entry } : setup)));
    if ((await waitForTurn(run, record, { unblock })) === 'left') {
      await run.stopIfCancelled();
      cancellation.abort(new LostLeaseError());
      cancellation.throwIfAborted();
    }
    return await driveToEnd(run, await begin(run, request));
  } catch (error) {
    // The store also refuses the write if a stop has ended the reservation.
    if (error instanceof LostLeaseError && record === reserved && !cancellation.aborted) await run.stopIfCancelled();
    const { code } = runErrorOf(run, error);
    // A cancelled reservation is stored as failed, so that a repeat of its request does not run. A queued run that an
    // outage or a deploy has interrupted stays in line, for another process.
    const ends = record === reserved ? code === 'cancelled' : code !== 'store' && code !== 'interrupted';
    if (ends && !run.logged)
      await run.read(() => failUnstarted(services, record, code)).catch((failure: unknown) => run.report(failure));
    throw error;
  }
}

/** A new message supersedes a run whose process died, rather than risk the same crash. */
function unlessCrashed(continuer: Continuer): Continuer {
  return (record, view) =>
    record.status === 'running' && view?.lease !== 'free' ? undefined : continuer(record, view);
}

/**
 * Reserves the run's place. If its id is reserved already, waits: a guardrail may block that run, or its process may be
 * dead.
 */
async function reserve(run: Run, reserved: RunRecord): Promise<LogHead | undefined> {
  const { services, journal, runId, cancellation } = run;
  const isFirst = (head: LogHead): boolean => reserved.dueAt === undefined && turnsIn(head)[0]?.runId === runId;
  for (;;) {
    try {
      return await journal.tryOpen({ create: true, reserve: { run: reserved, claimant: run.claim!.holder } }, isFirst);
    } catch (error) {
      if (!(error instanceof DuplicateRunError)) throw error;
      const earlier = await run.read((store) => store.getRun(runId));
      if (earlier && earlier.status !== 'reserved') throw error;
      if (earlier) await cancellation.race(awaitReservation(services, earlier, false));
    }
  }
}

/**
 * Stores a request for workers to run, guardrails included. For a copy of an earlier request it gives that one's run, or
 * nothing if that run has been erased.
 */
export async function enqueue(
  services: Services,
  entry: AgentDefinition,
  reserved: RunRecord,
  request: RunRequest,
): Promise<RunRecord | undefined> {
  const { store } = services;
  const record = await queued(reserved, request, !teamHasInputGuardrails(entry));
  for (;;) {
    const head = record.sessionId === undefined ? undefined : await headOf(services, record.logId);
    const length = head?.line.length ?? 0;
    const outcome = length < MAX_QUEUED ? await store.commit({ newRuns: [record] }) : 'full';
    if (outcome === 'erased') return undefined;
    if (typeof outcome !== 'string') return record;
    const earlier = await earlierRun(services, record);
    if (earlier) return earlier;
    checkRoom(length, record);
  }
}

function checkRoom(length: number, { sessionId }: RunRecord): void {
  if (length >= MAX_QUEUED)
    throw new LineFullError(`Session ${sessionId} has ${MAX_QUEUED} runs queued. Await or cancel some.`);
}

export class LineFullError extends ConfigError {}

/**
 * The run that an earlier copy of a request began. Waits while that copy is in its guardrails, and gives nothing if it
 * was blocked or its process has died. Throws if the id is somebody else's.
 */
export async function earlierRun(
  services: Services,
  { runId, logId, userId, agent }: Pick<RunRecord, 'runId' | 'logId' | 'userId' | 'agent'>,
): Promise<Accepted | undefined> {
  for (;;) {
    const earlier = await services.store.getRun(runId);
    if (earlier && (earlier.logId !== logId || earlier.userId !== userId || earlier.agent !== agent))
      throw new ConfigError(`The runId ${runId} is taken by another user, session or agent. Use another.`);
    if (earlier?.status !== 'reserved') return earlier as Accepted | undefined;
    await awaitReservation(services, earlier, false);
  }
}

/**
 * Waits until a run is no longer reserved, and removes the reservation if its process has died.
 * @param unlessHeld Stop waiting as soon as its process is seen to be alive.
 */
export async function awaitReservation(
  { store, poller, tenant, jobs }: Services,
  { runId, logId }: RunRecord,
  unlessHeld: boolean,
): Promise<void> {
  const watch = poller.watch({ tenantId: tenant?.id, logId });
  try {
    for (;;) {
      const view = await jobs.closing.race(watch.next());
      const entry = view && entryIn(view, runId);
      if (entry?.status !== 'reserved' || (unlessHeld && entry.claim === 'held')) return;
      if (isVacant(view!, entry.claim, entry.claimant)) return await store.release(logId, entry.claimant!);
    }
  } finally {
    watch.close();
  }
}
