import { setImmediate as nextTurn } from 'node:timers/promises';
import { type AgentDefinition, agentOf, teamOf } from '../agent/definition';
import { newId } from '../core/ids';
import type { LoggedEvent } from '../core/events';
import { rewinding } from '../log/rewind';
import { checkPriced } from '../model/prices';
import { isAboutContent } from './steps/bad-requests';
import { type Item, textOf } from '../core/items';
import { say } from '../core/prompts';
import type { RunRecord } from '../log/store';
import { freeName } from '../tool/result';
import { activate, type ActiveAgent, verifyTeam } from './active-agent';
import { decide, pending } from '../log/decide';
import { guardInput } from './guard';
import { checkContext } from '../schema/rules';
import { ending, supersede } from '../log/ending';
import { duplicateRun } from '../log/journal';
import { drive } from './loop';
import type { RunOptions } from './options';
import { attach, resultOf, runErrorOf, soFarOf } from './outcome';
import { RunError, type RunResult } from './result';
import { Run, type RunSetup } from './run';

const MAX_TURNS = 20;
/** How much more than twice its history a log may make a process read, mostly the work of delegates that have finished. */
const SLACK = 200_000;
const WORKER_POLL_MS = 250;

/** What a new run is asked to do, beside its input. */
export type Request = Omit<RunOptions, 'session' | 'userId' | 'signal' | 'model' | 'modelSettings'>;

/** Runs `work` with the run's log open if it is to be stored, and releases everything afterwards. */
export async function holding<T>(run: Run, stored: boolean, work: () => Promise<T>): Promise<T> {
  run.services.live.add(run);
  try {
    verifyTeam(run.services, run.setup.entry, run.setup.model);
    if (!stored) return await run.workspace.within(undefined, work);
    await run.open();
    return await run.journal.lease!.enclose(() => run.workspace.within(undefined, work));
  } catch (error) {
    // Before a run has begun there is nothing to end, and most errors go to the caller as they are.
    if (error instanceof RunError ? error.run : !run.cancellation.aborted) throw error;
    throw attach(runErrorOf(run, error), soFarOf(run));
  } finally {
    await run.close();
  }
}

/** A new run, from its request to its answer or its first pause. */
export function start(
  setup: RunSetup,
  input: readonly Item[],
  request: Request,
): Promise<RunResult<unknown> | undefined> {
  const run = new Run(setup);
  const work = async (): ReturnType<typeof driveToEnd> => {
    if (request.runId !== undefined) await checkUnused(run);
    return driveToEnd(run, await begin(run, input, request));
  };
  if (run.sessionId === undefined) return holding(run, setup.onBegun !== undefined, work);
  return holding(run, true, async () => (isTakenByWorkers(run) ? undefined : work())).then(
    (result) =>
      result ?? new Promise((resolve) => setTimeout(resolve, WORKER_POLL_MS)).then(() => start(setup, input, request)),
  );
}

async function checkUnused(run: Run): Promise<void> {
  const { runId, services } = run;
  if (services.live.get(runId)[0] !== run || (await run.read((store) => store.getRun(runId))))
    throw duplicateRun(runId);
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
  run.workspace.markLost(run.logged?.tempKeys);
  await checkContext(run.context);
  return activate(run, run.journal.conversation.main, agentName);
}

/** Logs the start of a run, after ending one that was left paused or dead on the same session. */
export async function begin(
  run: Run,
  said: readonly Item[],
  request: Request,
  queued?: RunRecord,
): Promise<ActiveAgent> {
  const { journal, runId, setup, services } = run;
  const { main, run: previous } = journal.conversation;
  const { entry, log } = setup;
  const { files = [], maxTurns = MAX_TURNS, maxRequests, tokenBudget, costBudget, messageId, rewind } = request;
  let rewound = rewind && (await run.read((store) => rewinding(store, log, rewind)));
  const remembered =
    previous?.start.entry === entry.name ? (rewound?.agent ?? main.progress.transfer ?? main.agent) : entry.name;
  if (costBudget) checkAllPriced(run);
  const agent = await prepare(run, reaches(entry, remembered) ? remembered : entry.name);
  try {
    said = await guardInput(run, said, entry, agent.definition);
  } catch (error) {
    await run.flush();
    throw error;
  }
  const found = services.options.toolSearch?.first && agent.catalog.deferred.length ? await searchFor(agent, said) : [];

  const [names, fileVersions]: [string[], number[]] = [[], []];
  for (const { name, data, mimeType, renameIfTaken } of files) {
    const { artifacts } = run.workspace;
    names.push(renameIfTaken ? await freeName(artifacts, name) : name);
    fileVersions.push(await artifacts.save(names.at(-1)!, data, mimeType));
  }
  run.cancellation.throwIfAborted();
  if (previous && (await supersede(journal, (id) => run.read((store) => store.getRun(id)))) && rewind)
    rewound = await run.read((store) => rewinding(store, log, rewind));

  const started: LoggedEvent = {
    type: 'run_started',
    runId,
    agent: agent.definition.name,
    at: Date.now(),
    entry: entry.name,
    input: files.length ? [{ role: 'user', content: say.uploaded(names), note: 'upload' }, ...said] : said,
    key: newId(),
    maxTurns: finite(maxTurns),
    maxRequests: maxRequests && Math.min(maxRequests, Number.MAX_SAFE_INTEGER),
    tokenBudget: finite(tokenBudget),
    costBudget: finite(costBudget),
    messageId,
    ...(files.length > 0 && { files: names, fileVersions }),
    ...(run.context != null && { hasContext: true }),
    managed: queued && true,
  };
  const isBloated = journal.characters > SLACK + 2 * main.characters;
  journal.continueRun(queued);
  await run.write(rewound ? [rewound, started] : [started]);
  if (found.length) await run.append(main, { type: 'tools_found', found });
  if (isBloated) await run.append(main, { type: 'history_restated', ...main.state });
  return agent;
}

function checkAllPriced(run: Run): void {
  const { services, setup } = run;
  const { prices, history } = services.options;
  for (const member of teamOf(setup.entry).values()) checkPriced(run.modelOf(member), prices);
  if (history?.model) checkPriced(services.model(history.model), prices);
}

function finite(limit: number | undefined): number | undefined {
  return Number.isFinite(limit) ? limit : undefined;
}

async function searchFor({ catalog, ctx, run }: ActiveAgent, input: readonly Item[]): Promise<string[]> {
  const message = input.findLast(({ role }) => role === 'user');
  return message ? run.cancellation.race(catalog.search(textOf(message), ctx)) : [];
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
    if (run.setup.onBegun) {
      run.setup.onBegun(run.runId);
      // The caller gets to follow the run before the model speaks.
      await nextTurn();
    }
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
      const refused = isAboutContent(error) || undefined;
      const withdrawn = (refused && !run.logged.calls.length && !main.progress.turns) || undefined;
      const end = async (): Promise<void> =>
        run.write(() => ending(journal.conversation, error.code, { message, refused, withdrawn }));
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
    await workspace.checkNotErased();
    await run.open();
    await workspace.artifacts.moveToStore();
  }
  const tempKeys = workspace.tempKeys();
  const paused = journal.conversation.locate(main, {
    type: 'run_paused',
    ...pending(main),
    tempKeys: tempKeys.length ? tempKeys : undefined,
  });
  await journal.append([paused], arriving ? workspace.cells.change(workspace.cells.unsaved()) : undefined);
}
