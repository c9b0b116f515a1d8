import { type AgentDefinition, agentOf } from '../agent/definition';
import { newId } from '../core/ids';
import type { Item } from '../core/items';
import { say } from '../core/prompts';
import type { RunRecord } from '../log/store';
import { activate, type ActiveAgent, verifyTeam } from './active-agent';
import { decide, pendingApprovals } from '../log/decide';
import { guardInput } from './guard';
import { checkContext } from '../schema/rules';
import { ending } from '../log/ending';
import { duplicateRun } from '../log/journal';
import { drive } from './loop';
import type { UploadedFile } from './options';
import { attach, resultOf, runErrorOf, soFarOf } from './outcome';
import { RunError, type RunResult } from './result';
import { Run, type RunSetup } from './run';

const MAX_TURNS = 20;
const WORKER_POLL_MS = 250;

/** What a new run is asked to do. */
export interface Request {
  readonly input: readonly Item[];
  readonly files?: readonly UploadedFile[];
  readonly maxTurns?: number;
  readonly maxRequests?: number;
  readonly tokenBudget?: number;
}

/** Runs `work` with the run's log open if it is to be stored, and releases everything afterwards. */
export async function holding<T>(run: Run, stored: boolean, work: () => Promise<T>): Promise<T> {
  const { live } = run.services;
  live.add(run);
  try {
    verifyTeam(run.services, run.setup.entry);
    if (!stored) return await run.workspace.within(undefined, work);
    await run.journal.open(run.cancellation);
    live.watch(run.store);
    return await run.journal.lease!.enclose(() => run.workspace.within(undefined, work));
  } catch (error) {
    // Before a run has begun there is nothing to end, and most errors go to the caller as they are.
    if (error instanceof RunError ? error.run : !run.cancellation.aborted) throw error;
    throw attach(runErrorOf(run, error), soFarOf(run));
  } finally {
    await run.close();
  }
}

/**
 * A new run, from its request to its answer or its first pause.
 * @param isNamed The caller chose the run's id, so it may be taken.
 */
export function start(setup: RunSetup, request: Request, isNamed: boolean): Promise<RunResult<unknown> | undefined> {
  const run = new Run(setup);
  const work = async (): ReturnType<typeof driveToEnd> => {
    if (isNamed) await checkUnused(run);
    return driveToEnd(run, await begin(run, request));
  };
  if (run.sessionId === undefined) return holding(run, false, work);
  return holding(run, true, async () => (isTakenByWorkers(run) ? undefined : work())).then(
    (result) =>
      result ??
      new Promise((resolve) => setTimeout(resolve, WORKER_POLL_MS)).then(() => start(setup, request, isNamed)),
  );
}

async function checkUnused(run: Run): Promise<void> {
  const { runId, services } = run;
  if (services.live.get(runId)[0] !== run || (await run.store.getRun(runId))) throw duplicateRun(runId);
}

/** Whether workers are between two steps of another run on this log, which therefore only looks dead. */
export function isTakenByWorkers({ journal, logged }: Run): boolean {
  const { run } = journal.conversation;
  return !logged && run?.status === 'running' && run.start.managed === true;
}

/** Loads state, checks the context and builds the agent: all that can fail before anything is written. */
export async function prepare(run: Run, agentName: string): Promise<ActiveAgent> {
  run.cancellation.throwIfAborted();
  await run.workspace.open(run.context, run.fields);
  await checkContext(run.context);
  return activate(run, run.journal.conversation.main, agentName);
}

/** Logs the start of a run, after ending one that was left paused or dead on the same session. */
export async function begin(run: Run, request: Request, queued?: RunRecord): Promise<ActiveAgent> {
  const { journal, runId, setup } = run;
  const { main, run: previous } = journal.conversation;
  const { entry } = setup;
  const remembered = previous?.start.entry === entry.name ? (main.progress.transfer ?? main.agent) : entry.name;
  const agent = await prepare(run, reaches(entry, remembered) ? remembered : entry.name);
  try {
    await guardInput(run, request.input, entry, agent.definition);
  } catch (error) {
    await run.flush();
    throw error;
  }

  const unfinished = previous?.status === 'running' || previous?.status === 'paused';
  const { files = [], maxTurns = MAX_TURNS, maxRequests, tokenBudget } = request;
  for (const { name, data, mimeType } of files) await run.workspace.artifacts.save(name, data, mimeType);
  run.cancellation.throwIfAborted();
  if (unfinished) {
    journal.continueRun(await run.store.getRun(previous.start.runId));
    await run.write(ending(journal.conversation, 'superseded'));
  }

  const names = files.length ? files.map(({ name }) => name) : undefined;
  const input = names
    ? [{ role: 'user', content: say.uploaded(names), note: 'upload' } as const, ...request.input]
    : request.input;
  journal.continueRun(queued);
  await run.write([
    {
      type: 'run_started',
      runId,
      agent: agent.definition.name,
      at: Date.now(),
      entry: entry.name,
      input,
      key: newId(),
      maxTurns: Number.isFinite(maxTurns) ? maxTurns : undefined,
      maxRequests: maxRequests && Math.min(maxRequests, Number.MAX_SAFE_INTEGER),
      tokenBudget: Number.isFinite(tokenBudget) ? tokenBudget : undefined,
      files: names,
      managed: queued && true,
    },
  ]);
  return agent;
}

function reaches(entry: AgentDefinition, name: string): boolean {
  if (entry.name === name) return true;
  const reached = new Set([entry]);
  for (const { handoffs } of reached) for (const { agent } of handoffs) reached.add(agentOf(agent));
  return [...reached].some((agent) => agent.name === name);
}

/** Drives a run that has begun, and logs how it ends. Gives `undefined` if it was asked to yield. */
export async function driveToEnd(run: Run, agent: ActiveAgent): Promise<RunResult<unknown> | undefined> {
  const { journal } = run;
  const { main } = journal.conversation;
  try {
    await drive(run, main, agent);
    await run.flush(true);
    const { kind } = decide(main);
    if (kind === 'pause') await pause(run);
    else if (kind !== 'stop') return undefined;
  } catch (thrown) {
    const error = runErrorOf(run, thrown);
    // A worker tries again once the store is back.
    const isLeft = journal.broken || (run.setup.shouldYield && error.code === 'store');
    if (!isLeft && run.logged?.status === 'running') {
      const message = run.services.options.debug ? error.message : undefined;
      const end = async (): Promise<void> => run.write(() => ending(journal.conversation, error.code, message));
      await end().catch((failure: unknown) => run.report(failure));
    }
    throw attach(error, soFarOf(run));
  }
  return resultOf(soFarOf(run), run.answer);
}

/** A run without a session comes into the store only now, with all that it has done. */
async function pause(run: Run): Promise<void> {
  const { journal, workspace } = run;
  const { main } = journal.conversation;
  const arriving = !journal.lease;
  if (arriving) {
    await run.flush();
    await journal.open(run.cancellation);
    await workspace.artifacts.moveToStore();
  }
  const paused = journal.conversation.locate(main, { type: 'run_paused', approvals: pendingApprovals(main) });
  await journal.append([paused], arriving ? workspace.cells.change(workspace.cells.unsaved()) : undefined);
}
