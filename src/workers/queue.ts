import type { AgentClass } from '../agent/agent';
import { Cancelled } from '../core/cancellation';
import type { BaseRunner } from '../run/base-runner';
import { ConfigError, StoreError } from '../core/errors';
import type { RunStatus } from '../core/events';
import { RunArtifacts } from '../state/artifacts';
import type { RunRecord, Store } from '../log/store';
import { amend, FINAL_FAILURES, findRun, resume, ticket } from '../run/line/resume';
import { waitingCalls } from '../log/decide';
import type { AgentDefinition } from '../agent/definition';
import type { Item } from '../core/items';
import { decisionEvents } from '../run/line/decisions';
import { isForWorkers } from '../run/watch/follow';
import { itemsOf, logOf } from '../run/input';
import { begin, driveToEnd, holding, isTakenByWorkers, type Request } from '../run/lifecycle';
import type { Decisions, RunInput, RunOptions } from '../run/options';
import { conversationOf } from '../run/outcome';
import type { Run, RunSetup } from '../run/run';
import type { Services } from '../run/services';

/* Runs that one process asks for and others carry out. All that they tell each other is in the store. */

const MAX_QUEUED_PER_SESSION = 100;
const MAX_REQUEST_BYTES = 50 * 2 ** 20;

/** Files wait in the request, so that the run ahead on the session does not see them. */
interface QueuedRequest extends Omit<Request, 'files'> {
  readonly input: readonly Item[];
  readonly files: { readonly name: string; readonly mimeType: string; readonly base64: string }[];
}

/** Stores a request for workers, or finds the one that the same caller stored under this id before. */
export async function enqueue(
  store: Store,
  agent: string,
  input: RunInput,
  options: RunOptions & { readonly runId: string },
): Promise<RunRecord> {
  const { runId } = options;
  const { id: logId, userId, sessionId } = logOf(runId, options);
  const request = await requestOf(input, options, userId);
  const line = sessionId === undefined ? [] : await store.listRuns({ logId, status: ['queued'] });
  if (line.length < MAX_QUEUED_PER_SESSION) {
    // The line is in this order, which a client whose clock is behind must not upset.
    const createdAt = Math.max(Date.now(), line[0]?.createdAt ?? 0);
    const place = { logId, userId, sessionId, checkpoint: 0, start: 0, createdAt };
    const newRun: RunRecord = { runId, agent, status: 'queued', approvals: [], request, ...place };
    const state = sessionId === undefined ? [] : [ticket(runId, 'issue')];
    const outcome = await store.commit({ newRun, state });
    if (outcome === 'saved') return newRun;
    // The ticket of a deleted run with this id is still there, and serves.
    if (outcome === 'stale' && (await store.commit({ newRun })) === 'saved') return newRun;
  }
  const earlier = await store.getRun(runId);
  if (!earlier) {
    throw new ConfigError(`Session ${sessionId} has ${MAX_QUEUED_PER_SESSION} runs queued. Await or cancel some.`);
  }
  const same = earlier.logId === logId && earlier.userId === userId && earlier.agent === agent;
  if (same && (await isForWorkers(store, earlier))) return earlier;
  throw new ConfigError(`The runId ${runId} is taken by another user, session, agent or runner. Use another.`);
}

async function requestOf(input: RunInput, options: RunOptions, userId: string | undefined): Promise<string> {
  const { files = [], maxTurns, maxRequests, tokenBudget, costBudget, messageId, rewind } = options;
  const items = itemsOf(input);
  // Saving to no store refuses a bad file now, while there is a caller to tell, and settles its type.
  const trial = new RunArtifacts({ store: undefined, logId: undefined, userId });
  const encoded: QueuedRequest['files'] = [];
  let bytes = Buffer.byteLength(JSON.stringify(items));
  for (const { name, data, mimeType } of files) {
    const file = (await trial.load(name, await trial.save(name, data, mimeType)))!;
    if ((bytes += file.data.length) > MAX_REQUEST_BYTES) break;
    encoded.push({ name, mimeType: file.mimeType, base64: Buffer.from(file.data).toString('base64') });
  }
  if (bytes > MAX_REQUEST_BYTES) throw new ConfigError("A queued run's input and files are over the limit of 50 MiB.");
  return JSON.stringify({
    input: items,
    files: encoded,
    maxTurns: maxTurns && Math.min(maxTurns, Number.MAX_SAFE_INTEGER),
    maxRequests: maxRequests && Math.min(maxRequests, Number.MAX_SAFE_INTEGER),
    tokenBudget: tokenBudget && Math.min(tokenBudget, Number.MAX_SAFE_INTEGER),
    costBudget: costBudget && Math.min(costBudget, Number.MAX_SAFE_INTEGER),
    messageId,
    rewind,
  } satisfies QueuedRequest);
}

/** The run that workers are to work on now, of those on a log: the one under way, or else the oldest that is queued. */
export async function headOfLine(store: Store, logId: string): Promise<RunRecord | undefined> {
  const line = await store.listRuns({ logId, status: ['queued', 'running'] });
  const running = line.find(({ status }) => status === 'running');
  return running && (await isForWorkers(store, running)) ? running : line.findLast(({ status }) => status === 'queued');
}

/** Makes an abort write nothing more, as if the process had died. Only `cancel` ends a run that workers have. */
function leaveOnAbort({ cancellation, journal }: Run): void {
  const leave = (): void => {
    if (!(cancellation.reason instanceof Cancelled))
      journal.abandon(new StoreError('This worker has left the run.', { cause: cancellation.reason }));
  };
  if (cancellation.aborted) leave();
  else cancellation.signal.addEventListener('abort', leave);
}

/**
 * A worker's turn at a stored run: as far as it can go, or until it is asked to yield. The lease and the log's sequence
 * number keep any other worker out. An abort leaves the run for the next worker.
 */
export function advance(
  runner: BaseRunner,
  agent: AgentClass,
  runId: string,
  { context, shouldYield, signal }: Pick<RunSetup, 'context' | 'shouldYield'> & { readonly signal?: AbortSignal },
): Promise<RunStatus> {
  return runner.track(async (cancellation) => {
    const run = await runner.reopen(agent, runId, {}, { context, shouldYield, cancellation });
    leaveOnAbort(run);
    return holding(run, true, () => takeTurn(run));
  }, signal);
}

/** Throws whatever the log does not show as the run's end. */
async function takeTurn(run: Run): Promise<RunStatus> {
  const { store, runId, journal } = run;
  if (isTakenByWorkers(run)) return (await findRun(store, runId)).status;
  if (!run.logged && run.sessionId !== undefined) await store.commit({ state: [ticket(runId, 'take')] });
  const record = await findRun(store, runId);
  if (record.status !== 'queued' && record.status !== 'running') return record.status;
  try {
    const result = await (record.status === 'queued' ? beginQueued(run, record) : resume(run, {}));
    return result?.status ?? 'running';
  } catch (error) {
    if (run.logged?.status !== 'failed') throw journal.broken ? journal.broken.error : error;
    if (run.logged.failure !== 'cancelled') run.report(error);
    return 'failed';
  }
}

async function beginQueued(run: Run, record: RunRecord): ReturnType<typeof driveToEnd> {
  const request = JSON.parse(record.request!) as QueuedRequest;
  const files = request.files.map(({ base64, ...file }) => ({ ...file, data: Buffer.from(base64, 'base64') }));
  return driveToEnd(run, await begin(run, request.input, { ...request, files }, record));
}

/**
 * Stores decisions. A paused run that they free is running from then on, with or without a worker, so that no later
 * message on its session can supersede it.
 */
export async function recordDecisions(
  services: Services,
  entry: AgentDefinition,
  record: RunRecord,
  decisions: Decisions,
): Promise<void> {
  const { runId } = record;
  // A repeat need not wait for the lease, which a worker may be holding to act on the first.
  if (!(await decisionEvents((await conversationOf(services.store, record)).run, entry, decisions)).length) return;
  await amend(services, record, async (journal) => {
    const { run, main } = journal.conversation;
    if (run?.start.runId !== runId) return;
    const events = await decisionEvents(run, entry, decisions);
    const [blocking] = run.status === 'paused' ? waitingCalls(main) : [];
    if (events.some((event) => 'callId' in event && event.callId === blocking?.callId)) {
      events.push({ type: 'run_resumed' });
    }
    await journal.append(events.map((event) => journal.conversation.locate(main, event)));
  });
}

/** Sets a failed run running again from its last step. Leaves a run that has not failed as it is. */
export async function revive(services: Services, found: RunRecord): Promise<void> {
  if (found.status !== 'failed') return;
  await amend(services, found, async (journal, { runId, status, failure }) => {
    const { run, main } = journal.conversation;
    if (status !== 'failed') return;
    const refuse = (why: string): Error => new ConfigError(`Run ${runId} cannot be retried: ${why}. Start a new run.`);
    if (FINAL_FAILURES.includes(failure)) throw refuse(`its end (${failure}) is final`);
    if (run?.start.runId !== runId) throw refuse('it never began, or its session has moved on');
    await journal.append([journal.conversation.locate(main, { type: 'run_resumed' })]);
  });
}
