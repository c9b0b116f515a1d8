import { ConfigError, DecisionError } from '../../core/errors';
import type { EventBody, RunErrorCode } from '../../core/events';
import type { Awaitable } from '../../core/types';
import { decide } from '../../log/decide';
import type { RunRecord } from '../../log/run-record';
import type { ActiveAgent } from '../active-agent';
import { guardDecisions } from '../guard-decisions';
import { driveToEnd } from '../lifecycle';
import type { Decisions } from '../options';
import { conversationOf, storedResult } from '../outcome';
import { GuardrailError, type RunResult } from '../result';
import type { Run } from '../run';
import { begin } from './begin';
import { checkApprovedCalls, prepare } from './checks';
import { decisionEvents, expiries, FINAL_FAILURES, namesUndecidedCall } from './decisions';
import { requestIn } from './request';

/* Resuming a stored run in this process. */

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
  const { journal, store, logged: state } = run;
  const { conversation } = journal;
  const { entry } = run.setup;
  journal.continueRun(record);
  const events = await decisionEvents(
    state ?? (await run.read(() => conversationOf(store, record))).run,
    entry,
    asked,
    { supplier: run, now: journal.now },
  );
  if (record.status === 'queued') return driveToEnd(run, await begin(run, requestIn(record)));

  const { failure } = record;
  const isBarred =
    record.parent || FINAL_FAILURES.includes(failure) || (LIMIT_FAILURES.includes(failure) && !asked.isRetry);
  const staysFailed = failure && (isBarred || !asked.hadFailed || namesUndecidedCall(conversation.run, asked));
  const hasNews = events.length > 0 || expiries(conversation.main, journal.now).length > 0;
  const isStuck = record.status === 'paused' && !hasNews && decide(conversation.main).kind === 'pause';
  if (!state || state.status === 'done' || staysFailed || isStuck)
    return run.read(() => storedResult(run.services, entry, record));
  // A decision can be made only once, so refuse now rather than use it up on tools that lack their context.
  if (state.start.hasContext && run.context === undefined && (hasNews || record.status === 'running'))
    throw new ConfigError(
      `Run ${run.identity.runId} began with a context, which is not stored. Pass context to resume.`,
    );
  const agent = await prepare(run, conversation.main.agent);
  const passed = await guardIfFromUser(agent, events, asked);
  if (record.request !== undefined) passed.push(...(await takeQueued(agent, record)));
  passed.push(...expiries(conversation.main, journal.now, passed));
  await checkApprovedCalls(agent, passed);
  if (state.status !== 'running') passed.push({ type: 'run_resumed' });
  await run.append(conversation.main, ...passed);
  return driveToEnd(run, agent);
}

/** A user's words meet the input guardrails. Those of the app's staff do not. */
function guardIfFromUser(
  { run, definition }: ActiveAgent,
  events: EventBody[],
  { userId }: Decisions,
): Awaitable<EventBody[]> {
  return userId === undefined ? events : guardDecisions(run, events, run.logged!, run.setup.entry, definition);
}

/**
 * The stored decisions that waited for a worker's guardrails. If one is blocked, they are dropped and their calls go on
 * waiting.
 */
async function takeQueued(agent: ActiveAgent, { request }: RunRecord): Promise<EventBody[]> {
  const { run } = agent;
  const decisions = JSON.parse(request!) as Decisions;
  run.journal.updateRecord({ request: undefined });
  try {
    return await guardIfFromUser(
      agent,
      await decisionEvents(run.logged, run.setup.entry, decisions, { supplier: run, now: 0 }),
      decisions,
    );
  } catch (error) {
    if (!(error instanceof GuardrailError || error instanceof DecisionError)) throw error;
    run.report(error);
    return [];
  }
}
