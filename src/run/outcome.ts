import { type AgentDefinition, teamOf } from '../agent/definition';
import { Cancelled, Left } from '../core/cancellation';
import { ConfigError, messageOf, ModelError, StoreError } from '../core/errors';
import type { RunErrorCode } from '../core/events';
import { RunArtifacts } from '../state/artifacts';
import { isActive, type RunRecord } from '../log/run-record';
import type { Store } from '../log/store';
import { readLog } from '../log/read';
import type { RunIdentity } from '../tool/context';
import { sideRunsOf } from './line/find';
import { RunError, RunResult, RunSoFar, type RunSource } from './result';
import type { Services } from './services';
import type { Run } from './run';
import { Conversation, fold } from '../log/conversation';

const WHY: Partial<Record<RunErrorCode, string>> = {
  superseded: 'a new message came before it could finish',
  crashed: 'its process died each time that it was at work on it',
};

export function soFarOf({ runId, parentRunId, journal, workspace, setup, services }: Run): RunSource {
  const { conversation } = journal;
  return {
    runId,
    parentRunId,
    conversation,
    entry: setup.entry,
    prices: services.options.prices,
    artifacts: () => workspace.artifacts,
  };
}

/** The result of a run that is paused or done. */
export async function resultOf(soFar: RunSource, output?: { value: unknown }): Promise<RunResult<unknown>> {
  const { conversation, entry } = soFar;
  const { answer } = conversation.main.progress;
  if (soFar.parentRunId !== undefined) return new RunResult(soFar, answer && { value: undefined });
  if (!answer || output) return new RunResult(soFar, answer && output);
  const decoded = await (teamOf(entry).get(answer.agent) ?? entry).decodeAnswer(answer.text);
  if (decoded.ok) return new RunResult(soFar, decoded);
  throw attach(
    new RunError('invalid_output', `The stored answer no longer fits ${answer.agent}'s output type.`),
    soFar,
  );
}

/** What a stored run came to, or where it is paused. Throws if it failed. */
export async function storedResult(
  { store, options }: Services,
  entry: AgentDefinition,
  record: RunRecord,
): Promise<RunResult<unknown>> {
  const { runId, status, failure } = record;
  if (isActive(status)) throw new ConfigError(`Run ${runId} is ${status}, and has no result yet.`);
  const soFar: RunSource = {
    runId,
    parentRunId: record.parent?.runId,
    sides: await sideRunsOf(store, record),
    conversation: await conversationOf(store, record),
    entry,
    prices: options.prices,
    artifacts: () => new RunArtifacts({ store, ...record, ...record.parent }),
  };
  if (!failure) return resultOf(soFar);
  throw attach(new RunError(failure, `Run ${runId} has failed: ${WHY[failure] ?? failure}.`), soFar);
}

/** The conversation as a run left it. */
export async function conversationOf(
  store: Store,
  { runId, logId, checkpoint, start, end, status }: RunRecord,
): Promise<Conversation> {
  if (start === end || status === 'queued') return new Conversation();
  const events = await readLog(store, logId, checkpoint, end);
  // The log may have moved on since the record was read.
  return fold(events.slice(0, events.findLastIndex((event) => event.runId === runId) + 1));
}

/** Anything that ended a run, as the error that its caller gets. */
export function runErrorOf(run: Run, thrown: unknown): RunError {
  const { aborted, reason } = run.cancellation;
  if (reason instanceof Cancelled) return new RunError('cancelled', reason.message);
  const cause = aborted ? reason : thrown;
  if (cause instanceof Left && run.journal.record && run.journal.record.status !== 'reserved')
    return new RunError('interrupted', `${cause.message} Run ${run.runId} is left for another process.`, { cause });
  if (cause instanceof Left) return new RunError('aborted', 'The run was aborted.', { cause });
  if (aborted && !(reason instanceof StoreError))
    return new RunError('aborted', 'The run was aborted.', { cause: reason });
  // A RunError that already has a `run` comes from a nested run, and was thrown through the app's code.
  if (cause instanceof RunError && !cause.run) return cause;
  const code: RunErrorCode = cause instanceof ModelError ? 'model' : cause instanceof StoreError ? 'store' : 'app';
  return new RunError(code, messageOf(cause), { cause });
}

const identities = new WeakMap<object, RunIdentity>();

/** Whose run ended with this error, if it was at work in this process. */
export function identityIn(error: unknown): RunIdentity | undefined {
  return identities.get(error as object);
}

/** Attaches the run so far to an error, and records whose run it is. */
export function ofRun(error: RunError, run: Run): RunError {
  identities.set(error, run.identity);
  return attach(error, soFarOf(run));
}

/** Not enumerable, so that a logged error does not print the conversation. */
function attach(error: RunError, soFar: RunSource): RunError {
  return Object.defineProperty(error, 'run', { value: new RunSoFar(soFar) });
}
