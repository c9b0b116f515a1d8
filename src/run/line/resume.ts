import { Cancellation, Cancelled } from '../../core/cancellation';
import { ConfigError } from '../../core/errors';
import type { RunErrorCode } from '../../core/events';
import { ending } from '../../log/ending';
import { outsideLeases } from '../../log/lease';
import type { LogRef, RunRecord, StateWrite, Store } from '../../log/store';
import { decide } from '../../log/decide';
import { Journal } from '../../log/journal';
import { driveToEnd, prepare } from '../lifecycle';
import type { Decisions } from '../options';
import { conversationOf, storedResult } from '../outcome';
import type { RunResult } from '../result';
import type { Run } from '../run';
import type { Services } from '../services';
import { decisionEvents } from './decisions';
import { guardDecisions } from '../guard-decisions';

/* Everything that is done to a run that is in the store already. */

const ENDED_POLL_MS = 100;

/** To try again after these would be to get round a decision. */
export const FINAL_FAILURES: readonly (RunErrorCode | undefined)[] = [
  'cancelled',
  'guardrail',
  'refusal',
  'superseded',
];

/** Who is asking. Where `userId` is present it must be the run's, so one that is `undefined` by mistake opens nothing. */
export interface Claim {
  readonly userId?: string;
}

function isClaimed({ userId }: Claim, claim: Claim): boolean {
  return !('userId' in claim) || claim.userId === userId;
}

/** Another user's run looks exactly like one that does not exist. */
export async function findRun(store: Store, runId: string, claim: Claim = {}): Promise<RunRecord> {
  const record = typeof runId === 'string' ? await store.getRun(runId) : undefined;
  if (record && isClaimed(record, claim)) return record;
  throw new ConfigError(
    `There is no run ${runId} in this store. Only paused runs and those of a session are kept. Check the tenant and userId too.`,
  );
}

export function logOfRecord({ logId, userId, sessionId }: RunRecord): LogRef {
  return { id: logId, userId, sessionId };
}

/** Continues a run whose log is open. One that cannot go on gives its stored result, so asking twice is harmless. */
export async function resume(run: Run, decisions: Decisions): Promise<RunResult<unknown> | undefined> {
  const { journal, store, runId, logged: state } = run;
  const { main } = journal.conversation;
  const record = await run.read(() => findRun(store, runId));
  const events = await decisionEvents(
    state ?? (await run.read(() => conversationOf(store, record))).run,
    run.setup.entry,
    decisions,
    run,
  );
  const named = [
    ...(decisions.approve ?? []).map((one) => (typeof one === 'string' ? one : one.callId)),
    ...Object.keys(decisions.answers ?? {}),
  ];
  const isUndecided = (callId: string): boolean =>
    !state?.asked?.get(callId)?.decision && !state?.asked?.get(callId)?.answer;
  const lapsed = named.some(isUndecided) && !events.length;
  const stuck = record.status === 'paused' && !events.length && decide(main).kind === 'pause';
  if (!state || state.status === 'done' || FINAL_FAILURES.includes(state.failure) || lapsed || stuck) {
    return run.read(() => storedResult(run.services, run.setup.entry, record));
  }
  // A decision can be made only once, so it must not be spent on tools that would fail.
  if (events.length && state.start.hasContext && run.context === undefined)
    throw new ConfigError(`Run ${runId} began with a context, which is not stored. Pass context to resume.`);
  journal.continueRun(record);
  const agent = await prepare(run, main.agent);
  const passed =
    decisions.userId === undefined
      ? events
      : await guardDecisions(run, events, state, run.setup.entry, agent.definition);
  if (state.status !== 'running') passed.push({ type: 'run_resumed' });
  await run.append(main, ...passed);
  return driveToEnd(run, agent);
}

/**
 * A queued run of a session has a ticket. A worker takes it before beginning the run, so whoever else gets it can end
 * the run without waiting for the session's lease, which the run ahead holds to its end.
 */
export function ticket(runId: string, action: 'issue' | 'take'): StateWrite {
  const [value, expected] = action === 'issue' ? ['true', undefined] : [undefined, 'issued'];
  return { owner: `log:queued:${runId}`, key: 'ticket', version: 'issued', value, expected };
}

/** Writes to a run's log with no agent at hand. */
export async function amend(
  services: Services,
  found: RunRecord,
  change: (journal: Journal, record: RunRecord) => Promise<unknown>,
  cancellation = new Cancellation(),
): Promise<void> {
  const journal = new Journal(logOfRecord(found), services, cancellation);
  try {
    await journal.open();
    const record = await findRun(services.store, found.runId);
    journal.continueRun(record);
    await change(journal, record);
  } finally {
    await journal.close();
  }
}

/** Stops a run wherever it is, and resolves once it has ended. Gives false if it came to another end first. */
export async function cancel(services: Services, runId: string, claim: Claim = {}): Promise<boolean> {
  const { store, live } = services;
  const here = live.get(runId).filter((run) => isClaimed(run, claim));
  await Promise.all(here.map((run) => run.cancel()));
  // A run without a session is in no store until it pauses.
  if (here.length && !(await store.getRun(runId)))
    return here.every(({ logged }) => !logged || logged.failure === 'cancelled');
  const found = await findRun(store, runId, claim);
  if (found.end === undefined) {
    await store.markRun(runId, 'cancelled');
    await outsideLeases(() => endRun(services, found, 'cancelled'));
  }
  return (await store.getRun(runId))?.failure === 'cancelled';
}

/** Fails a stored run, once nobody is working on it. */
export async function endRun(services: Services, found: RunRecord, failure: RunErrorCode): Promise<void> {
  const { store } = services;
  const unbegun: RunRecord = { ...found, status: 'failed', failure, end: found.start, request: undefined };
  const state = [ticket(found.runId, 'take')];
  if (found.status === 'queued' && (await store.commit({ runs: [unbegun], state })) === 'saved') return;
  const end: Parameters<typeof amend>[2] = async (journal, { status, end }) => {
    if (end !== undefined) return;
    await (status === 'queued'
      ? journal.replaceRecord(unbegun)
      : journal.append(ending(journal.conversation, failure)));
  };
  // Whoever has the run may end it first, and the lease may then go to the session's next run for a long time.
  const waiting = new Cancellation();
  const leaveIfEnded = async (): Promise<void> => {
    if ((await store.getRun(found.runId).catch(() => found))?.end !== undefined) waiting.abort(new Cancelled());
  };
  const timer = setInterval(leaveIfEnded, ENDED_POLL_MS);
  try {
    await amend(services, found, end, waiting);
  } catch (error) {
    if (!(error instanceof Cancelled)) throw error;
  } finally {
    clearInterval(timer);
  }
}
