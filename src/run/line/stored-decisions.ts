import { type AgentDefinition, teamHasInputGuardrails } from '../../agent/definition';
import { ConfigError } from '../../core/errors';
import type { EventBody } from '../../core/events';
import { waitingCalls } from '../../log/decide';
import type { RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import type { Decisions } from '../options';
import type { Services } from '../services';
import { checkStillOpen, decisionEvents, FINAL_FAILURES } from './decisions';
import { findRun } from './find';
import { type Part, splitDecisions } from './side-runs';
import { withLease } from './turn';

/* Storing decisions and retries for a worker to act on. No agent runs here. */

/**
 * Stores decisions, and gives the runs that they are about. A paused run that they unblock becomes `running` at once,
 * even before a worker takes it, so that no later message can overtake it.
 * @param entry Without it, an answer is checked against the schema that was stored with its question.
 */
export async function storeDecisions(
  services: Services,
  entry: AgentDefinition | undefined,
  found: RunRecord,
  decisions: Decisions,
  changes: Pick<RunRecord, 'managed'> = {},
): Promise<RunRecord[]> {
  const { store } = services;
  const parts = await splitDecisions(store, found, decisions);
  // All are checked before any is stored. A repeat need not wait for the lease, which a worker may be holding.
  const areNew = await Promise.all(parts.map((part) => needsStoring(store, entry, part)));
  for (const part of parts.filter((_, index) => areNew[index])) {
    if (!(await storePart(services, entry, part, changes)))
      return storeDecisions(services, entry, await findRun(store, found.runId), decisions, changes);
  }
  return parts.map(({ record }) => record);
}

/**
 * Says whether any of the decisions is new. If the run has been overtaken since its record was read, its log no longer shows
 * the calls as waiting. The answer is then yes, so that `storePart` finds out where they went.
 */
async function needsStoring(store: Store, entry: AgentDefinition | undefined, part: Part<Decisions>): Promise<boolean> {
  const { runId, parent, end } = part.record;
  const hasMoved = async (): Promise<boolean> =>
    !parent && end === undefined && (await store.getRun(runId))?.isOvertaken === true;
  try {
    return (await checkStillOpen(store, entry, part)) || (await hasMoved());
  } catch (error) {
    if (await hasMoved()) return true;
    throw error;
  }
}

/** Gives false if the run has been overtaken meanwhile, and so its calls have moved to side runs. */
async function storePart(
  services: Services,
  entry: AgentDefinition | undefined,
  { record: found, decisions }: Part<Decisions>,
  { managed }: Pick<RunRecord, 'managed'>,
): Promise<boolean> {
  let isOvertaken = false;
  await withLease(services, found, async (journal, stored) => {
    const { run, main } = journal.conversation;
    isOvertaken = stored.isOvertaken === true;
    if (isOvertaken || run?.start.runId !== found.runId) return;
    if (managed) journal.updateRecord({ managed });
    const events = await decisionEvents(run, entry, decisions, { now: journal.now });
    const isGuarded = decisions.userId !== undefined && entry && teamHasInputGuardrails(entry);
    if (isGuarded && events.some(mayHoldText)) {
      const { approve, reject, answers, by, userId } = decisions;
      const request = JSON.stringify({ approve, reject, answers, by, userId });
      if ((stored.request ?? request) !== request)
        throw new ConfigError(
          `Run ${found.runId} has decisions that wait for a worker. Try again once it has gone on.`,
        );
      return journal.replaceRecord({ ...journal.record!, status: 'running', dueAt: undefined, request });
    }
    const [blocking] = run.status === 'paused' ? waitingCalls(main) : [];
    if (events.some((event) => 'callId' in event && event.callId === blocking?.callId))
      events.push({ type: 'run_resumed' });
    await journal.append(events.map((event) => journal.conversation.locate(main, event)));
  });
  return !isOvertaken;
}

function mayHoldText(event: EventBody): boolean {
  return event.type !== 'approval_decided' || Boolean(event.reason ?? event.edited);
}

/** Has a worker continue a failed run from its last step. Leaves a run that has not failed as it is. */
export async function storeRetry(services: Services, found: RunRecord): Promise<void> {
  if (found.status !== 'failed') return;
  await withLease(services, found, async (journal, record) => {
    const { runId, status, failure, parent } = record;
    const { run, main } = journal.conversation;
    if (status !== 'failed') return;
    const refuse = (why: string): Error => new ConfigError(`Run ${runId} cannot be retried: ${why}. Start a new run.`);
    if (parent || FINAL_FAILURES.includes(failure)) throw refuse(`its end (${failure}) is final`);
    if (run?.start.runId !== runId) throw refuse('it never began, or its session has moved on');
    journal.updateRecord({ managed: true });
    await journal.append([journal.conversation.locate(main, { type: 'run_resumed' })]);
  });
}
