import { Cancellation } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import type { EventBody, RunErrorCode, RunStatus } from '../core/events';
import { RunArtifacts } from '../session/artifacts';
import type { LogRef, RunRecord, Store } from '../session/store';
import { decide } from './decide';
import { itemsOf, logOf } from './input';
import { Journal } from './journal';
import { begin, finish, isTakenByWorkers, prepare, type Request } from './lifecycle';
import type { Decisions, RunInput, RunOptions } from './options';
import { conversationOf, storedResult } from './outcome';
import { RunError, type RunResult } from './result';
import type { Run } from './run';
import type { Services } from './services';
import type { RunState } from './state';

/* Everything that is done to a run that is in the store already. */

/** To try again after these would be to get round a decision. */
const FINAL_FAILURES: readonly (RunErrorCode | undefined)[] = ['guardrail', 'refusal', 'superseded'];

/** Another user's run looks exactly like one that does not exist. */
export async function findRun(store: Store, runId: string, userId?: string): Promise<RunRecord> {
  const record = typeof runId === 'string' ? await store.getRun(runId) : undefined;
  if (record && (userId === undefined || userId === record.userId)) return record;
  throw new ConfigError(`There is no run ${runId} in this store. Only paused runs and those of a session are kept.`);
}

export function logOfRecord({ logId, userId, sessionId }: RunRecord): LogRef {
  return { id: logId, userId, sessionId };
}

/** The events for the decisions that are new. A repeated one is no error, and a reversed one is. */
function decisionEvents(
  state: RunState | undefined,
  runId: string,
  { approve = [], reject = [] }: Decisions,
): EventBody[] {
  if (!Array.isArray(approve) || !Array.isArray(reject))
    throw new ConfigError('approve and reject must be lists of callIds.');
  const fresh = new Map<string, boolean>();
  const decisions = [
    ...approve.map((callId: string) => ({ callId, approved: true })),
    ...(reject as NonNullable<Decisions['reject']>).map((one) =>
      typeof one === 'string'
        ? { callId: one, approved: false }
        : { callId: one.callId, reason: one.reason, approved: false },
    ),
  ];
  return decisions.flatMap((decision): EventBody[] => {
    const { callId, approved } = decision;
    const call = state?.asked?.get(callId);
    if (!call) throw new ConfigError(`Run ${runId} has asked for no approval with the callId ${callId}.`);
    const earlier = call.decision?.approved ?? fresh.get(callId);
    if (earlier === !approved)
      throw new ConfigError(`The call ${callId} was ${earlier ? 'approved' : 'rejected'} already.`);
    fresh.set(callId, approved);
    return earlier === undefined && call.result === undefined ? [{ type: 'approval_decided', ...decision }] : [];
  });
}

/** Continues a run whose log is open. One that cannot go on gives its stored result, so asking twice is harmless. */
export async function resume(run: Run, decisions: Decisions): Promise<RunResult<unknown> | undefined> {
  const { journal, store, runId, state } = run;
  const { main } = journal.conversation;
  const record = await findRun(store, runId);
  const events = decisionEvents(state ?? (await conversationOf(store, record)).run, runId, decisions);
  const lapsed = decisions.approve?.some((callId) => !state?.asked?.get(callId)?.decision) && !events.length;
  const stuck = record.status === 'paused' && !events.length && decide(main).kind === 'pause';
  if (!state || state.status === 'done' || FINAL_FAILURES.includes(state.failure) || lapsed || stuck) {
    return storedResult(store, run.setup.entry, record);
  }
  journal.record = record;
  const agent = await prepare(run, main.agent);
  if (state.status !== 'running') events.push({ type: 'run_resumed' });
  await run.append(main, ...events);
  return finish(run, agent);
}

/** Stores a request for workers. Gives false, and changes nothing, if the run id is taken. */
export async function enqueue(
  store: Store,
  agent: string,
  input: RunInput,
  options: RunOptions & { runId: string },
): Promise<boolean> {
  const { runId, files = [], maxTurns, tokenBudget } = options;
  const { id: logId, userId, sessionId } = logOf(runId, options);
  const request: Request = {
    input: itemsOf(input),
    files: files.map(({ name }) => ({ name })),
    maxTurns: maxTurns && Math.min(maxTurns, Number.MAX_SAFE_INTEGER),
    tokenBudget,
  };
  if (files.length && (await store.getRun(runId))) return false;
  const artifacts = new RunArtifacts({ store, logId, userId });
  for (const { name, data, mimeType } of files) await artifacts.save(name, data, mimeType);
  const place = { logId, userId, sessionId, checkpoint: 0, start: 0, createdAt: Date.now() };
  const newRun = { runId, agent, status: 'queued', approvals: [], request: JSON.stringify(request), ...place } as const;
  return (await store.commit({ newRun })) === 'saved';
}

/** Takes a queued, running or newly approved run as far as it can go, or until it is asked to yield. */
export async function advance(run: Run): Promise<RunStatus> {
  const record = await findRun(run.store, run.runId);
  if (record.status === 'done' || record.status === 'failed' || isTakenByWorkers(run)) return record.status;
  try {
    const result = await (record.status === 'queued'
      ? finish(run, await begin(run, JSON.parse(record.request!) as Request, record))
      : resume(run, {}));
    return result?.status ?? 'running';
  } catch (error) {
    // Anything that the log does not show as the run's end is for the caller to try again.
    if (!(error instanceof RunError) || (run.state && run.state.status !== 'failed')) throw error;
    if (!run.state) await failQueued(run.store, record, error.code);
    if (error.code !== 'aborted') run.report(error);
    return 'failed';
  }
}

async function failQueued(store: Store, record: RunRecord, failure: RunErrorCode): Promise<void> {
  await store.commit({ runs: [{ ...record, status: 'failed', failure, end: record.start, request: undefined }] });
}

/** Writes to a run's log with no agent at hand. */
async function amend(
  services: Services,
  found: RunRecord,
  change: (journal: Journal, record: RunRecord) => Promise<unknown>,
): Promise<void> {
  const journal = new Journal(logOfRecord(found), services);
  try {
    await journal.open(new Cancellation());
    await change(journal, (journal.record = await findRun(services.store, found.runId)));
  } finally {
    await journal.close();
  }
}

/** Stores decisions for a later `advance` or `resume` to act on. */
export async function recordDecisions(services: Services, runId: string, decisions: Decisions): Promise<void> {
  const { store } = services;
  const found = await findRun(store, runId, decisions.userId);
  // A repeat need not wait for the lease, which a worker may be holding to act on the first.
  if (!decisionEvents((await conversationOf(store, found)).run, runId, decisions).length) return;
  await amend(services, found, async (journal) => {
    const { run, main } = journal.conversation;
    if (run?.start.runId !== runId) return;
    await journal.write(decisionEvents(run, runId, decisions).map((event) => journal.stamp(main, event)));
  });
}

/** Ends a run that nobody is working on. Waits for one that somebody is. */
export async function cancel(
  services: Services,
  runId: string,
  userId?: string,
  code: RunErrorCode = 'aborted',
): Promise<void> {
  await amend(services, await findRun(services.store, runId, userId), async (journal, record) => {
    if (record.status === 'queued') await failQueued(services.store, record, code);
    else if (record.end === undefined) await journal.write(journal.ending(code));
  });
}
