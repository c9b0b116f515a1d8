import { type AgentDefinition, teamOf } from '../../agent/definition';
import { ConfigError, DecisionError } from '../../core/errors';
import type { EventBody, RunErrorCode } from '../../core/events';
import type { Awaitable } from '../../core/types';
import type { Conversation } from '../../log/conversation';
import { decide, waitingCalls } from '../../log/decide';
import type { RunRecord } from '../../log/run-record';
import type { ActiveAgent } from '../active-agent';
import { guardDecisions } from '../guard-decisions';
import { driveToEnd } from '../lifecycle';
import type { Decisions } from '../options';
import { conversationOf, storedResult } from '../outcome';
import { GuardrailError, type RunResult } from '../result';
import type { Run } from '../run';
import type { Services } from '../services';
import { begin, hasGuardrails, prepare } from './begin';
import { decisionEvents } from './decisions';
import { requestIn } from './request';
import { amend } from './turn';

/* Setting a stored run going again: in this process, or by storing what workers need. */

/** To try again after these would be to get round a decision. */
export const FINAL_FAILURES: readonly (RunErrorCode | undefined)[] = [
  'cancelled',
  'guardrail',
  'refusal',
  'superseded',
];

/** Only `retry` continues after these, so that no job that resumes runs can lift a limit. */
const LIMIT_FAILURES: readonly (RunErrorCode | undefined)[] = [
  'max_turns',
  'max_requests',
  'invalid_output',
  'crashed',
];

/** How a caller asks for a run to go on. */
export interface Resumption extends Decisions {
  /** The run had failed when the caller asked. One that fails while the caller waits stays failed. */
  readonly hadFailed?: boolean;
  readonly isRetry?: boolean;
}

/** Continues a run whose log is open. One that cannot go on gives its stored result, so asking twice is harmless. */
export async function resume(run: Run, record: RunRecord, asked: Resumption): Promise<RunResult<unknown>> {
  const { journal, store, runId, logged: state } = run;
  const { conversation } = journal;
  const { entry } = run.setup;
  journal.continueRun(record);
  const events = await decisionEvents(
    state ?? (await run.read(() => conversationOf(store, record))).run,
    entry,
    asked,
    run,
  );
  if (record.status === 'queued') return driveToEnd(run, await begin(run, requestIn(record)));

  const { failure } = record;
  const isBarred = FINAL_FAILURES.includes(failure) || (LIMIT_FAILURES.includes(failure) && !asked.isRetry);
  const staysFailed = failure && (isBarred || !asked.hadFailed || namesLapsed(conversation, asked));
  const isStuck = record.status === 'paused' && !events.length && decide(conversation.main).kind === 'pause';
  if (!state || state.status === 'done' || staysFailed || isStuck)
    return run.read(() => storedResult(run.services, entry, record));
  // A decision can be made only once, so it must not be spent on tools that would fail.
  if (state.start.hasContext && run.context === undefined && (events.length || record.status === 'running'))
    throw new ConfigError(`Run ${runId} began with a context, which is not stored. Pass context to resume.`);
  const agent = await prepare(run, conversation.main.agent);
  const passed = await guarded(agent, events, asked);
  if (record.request !== undefined) passed.push(...(await takeQueued(agent, record)));
  if (state.status !== 'running') passed.push({ type: 'run_resumed' });
  await run.append(conversation.main, ...passed);
  return driveToEnd(run, agent);
}

/** Whether the caller is deciding a call that ended undecided when its run failed. */
function namesLapsed({ run }: Conversation, { approve = [], answers = {} }: Decisions): boolean {
  const named = [...approve.map((one) => (typeof one === 'string' ? one : one.callId)), ...Object.keys(answers)];
  return named.some((callId) => !run?.asked?.get(callId)?.decision && !run?.asked?.get(callId)?.answer);
}

/** A user's words meet the input guardrails. Those of the app's staff do not. */
function guarded({ run, definition }: ActiveAgent, events: EventBody[], { userId }: Decisions): Awaitable<EventBody[]> {
  return userId === undefined ? events : guardDecisions(run, events, run.logged!, run.setup.entry, definition);
}

function mayHoldText(event: EventBody): boolean {
  return event.type !== 'approval_decided' || Boolean(event.reason ?? event.edited);
}

/** The decisions that waited for a worker's guardrails. Those that are blocked are erased, and the call waits on. */
async function takeQueued(agent: ActiveAgent, { request }: RunRecord): Promise<EventBody[]> {
  const { run } = agent;
  const decisions = JSON.parse(request!) as Decisions;
  run.journal.updateRecord({ request: undefined });
  try {
    return await guarded(agent, await decisionEvents(run.logged, run.setup.entry, decisions, run), decisions);
  } catch (error) {
    if (!(error instanceof GuardrailError || error instanceof DecisionError)) throw error;
    run.report(error);
    return [];
  }
}

/**
 * Stores decisions for a worker to act on. A paused run that they free is running from then on, with or without a
 * worker, so that no later message on its session can supersede it.
 * @param entry Without it, an answer is checked against the schema that was stored with its question.
 */
export async function storeDecisions(
  services: Services,
  entry: AgentDefinition | undefined,
  found: RunRecord,
  decisions: Decisions,
  { managed }: Pick<RunRecord, 'managed'> = {},
): Promise<void> {
  // A repeat need not wait for the lease, which a worker may be holding to act on the first.
  if (!(await decisionEvents((await conversationOf(services.store, found)).run, entry, decisions)).length) return;
  await amend(services, found, async (journal, stored) => {
    const { run, main } = journal.conversation;
    if (run?.start.runId !== found.runId) return;
    if (managed) journal.updateRecord({ managed });
    const events = await decisionEvents(run, entry, decisions);
    if (
      decisions.userId !== undefined &&
      events.some(mayHoldText) &&
      entry &&
      hasGuardrails(...teamOf(entry).values())
    ) {
      const request = JSON.stringify(decisions);
      if ((stored.request ?? request) !== request)
        throw new ConfigError(
          `Run ${found.runId} has decisions that wait for a worker. Try again once it has gone on.`,
        );
      return journal.replaceRecord({ ...journal.record!, status: 'running', request });
    }
    const [blocking] = run.status === 'paused' ? waitingCalls(main) : [];
    if (events.some((event) => 'callId' in event && event.callId === blocking?.callId))
      events.push({ type: 'run_resumed' });
    await journal.append(events.map((event) => journal.conversation.locate(main, event)));
  });
}

/** Has a worker continue a failed run from its last step. Leaves a run that has not failed as it is. */
export async function storeRetry(services: Services, found: RunRecord): Promise<void> {
  if (found.status !== 'failed') return;
  await amend(services, found, async (journal, record) => {
    const { runId, status, failure } = record;
    const { run, main } = journal.conversation;
    if (status !== 'failed') return;
    const refuse = (why: string): Error => new ConfigError(`Run ${runId} cannot be retried: ${why}. Start a new run.`);
    if (FINAL_FAILURES.includes(failure)) throw refuse(`its end (${failure}) is final`);
    if (run?.start.runId !== runId) throw refuse('it never began, or its session has moved on');
    journal.updateRecord({ managed: true });
    await journal.append([journal.conversation.locate(main, { type: 'run_resumed' })]);
  });
}
