import { type AgentDefinition, agentOf, hasInputGuardrails, teamOf } from '../../agent/definition';
import type { LoggedEvent } from '../../core/events';
import { newId } from '../../core/ids';
import { type Item, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { readLog } from '../../log/read';
import { newsItems } from '../../log/outstanding';
import { declinedByUser, overtake } from '../../log/overtaking';
import { turnsIn } from '../../log/poller';
import { RewindError, rewinding } from '../../log/rewind';
import type { LogHead } from '../../log/store';
import { checkPriced } from '../../model/prices';
import { checkContext } from '../../schema/rules';
import { freeName } from '../../tool/result';
import { activate, type ActiveAgent } from '../active-agent';
import { guardInput } from '../guard';
import type { Run } from '../run';
import { review, withdrawDropped } from './outstanding';
import type { RunRequest } from './request';
import { settleOvertaken } from './side-runs';

const MAX_TURNS = 20;
/**
 * A new checkpoint is written once the log is this many characters longer than twice the history. The excess is mostly
 * the events of finished delegates.
 */
const SLACK = 200_000;

/** Loads state, checks the context and builds the agent: all that can fail before anything is written. */
export async function prepare(run: Run, agentName: string): Promise<ActiveAgent> {
  await openContext(run);
  return activate(run, run.journal.conversation.main, agentName);
}

async function openContext(run: Run): Promise<void> {
  run.cancellation.throwIfAborted();
  await run.workspace.open(run.context, run.fields);
  run.workspace.markLost(run.logged?.tempKeys);
  await checkContext(run.context);
}

/** Logs the start of a run. First it overtakes any run on the session that is paused or has lost its process. */
export async function begin(run: Run, given: RunRequest): Promise<ActiveAgent> {
  const { journal, runId, setup, services } = run;
  const { main, run: previous } = journal.conversation;
  const { entry, log } = setup;
  const { record } = journal;
  const { files = [], maxTurns = MAX_TURNS, maxRequests, tokenBudget, costBudget, messageId, rewind, cause } = given;
  let rewound = rewind && (await run.read((store) => rewinding(store, log, rewind)));
  const remembered =
    previous?.start.entry === entry.name ? (rewound?.agent ?? main.progress.transfer ?? main.agent) : entry.name;
  if (costBudget) checkAllPriced(run);
  const agent = await prepare(run, reachable(entry, remembered).name);
  const { input: said } =
    !cause && hasInputGuardrails(entry, agent.definition) ? await guarded(run, given, agent.definition) : given;
  const found =
    !cause && services.options.toolSearch?.first && agent.catalog.deferred.length ? await searchFor(agent, said) : [];

  const [names, fileVersions]: [string[], number[]] = [[], []];
  for (const { name, data, mimeType, renameIfTaken } of files) {
    const { artifacts } = run.workspace;
    names.push(renameIfTaken ? await freeName(artifacts, name) : name);
    fileVersions.push(await artifacts.save(names.at(-1)!, data, mimeType));
  }
  run.cancellation.throwIfAborted();
  // A turn that no user sent has a due time, and declines nothing.
  const declined = record?.dueAt === undefined ? given.declines : [];
  // Nothing of a run that a rewind drops is set aside, since it might start before it could be withdrawn.
  const dropsPrevious = rewind && !(rewind.keepCalls && rewind.runId === previous?.start.runId);
  const declines = dropsPrevious ? () => true : declinedByUser(declined);
  if (previous && (await overtake(journal, (id) => run.read((store) => store.getRun(id)), declines)) && rewind)
    rewound = await run.read((store) => rewinding(store, log, rewind));
  const { outstanding: before } = journal.conversation;
  const entries = rewound ? (rewound.outstanding ?? []) : before;
  if (rewound) await withdrawDropped(services, before, entries);
  if (cause?.outcome) await run.read((store) => settleOvertaken(store, cause.runId));
  const reviewed =
    entries.length || cause?.scheduled ? await review(run, [...entries, ...(cause?.scheduled ?? [])]) : undefined;
  const news = reviewed?.news.length ? newsItems(reviewed.news.join('\n')) : [];
  const uploads: Item[] = files.length ? [{ role: 'user', content: say.uploaded(names), note: 'upload' }] : [];

  const started: LoggedEvent = {
    type: 'run_started',
    runId,
    agent: agent.definition.name,
    at: Date.now(),
    entry: entry.name,
    input: news.length || uploads.length ? [...news, ...uploads, ...said] : said,
    key: newId(),
    maxTurns: finite(maxTurns),
    maxRequests: maxRequests && Math.min(maxRequests, Number.MAX_SAFE_INTEGER),
    tokenBudget: finite(tokenBudget),
    costBudget: finite(costBudget),
    messageId,
    ...(files.length > 0 && { files: names, fileVersions }),
    ...(cause && { cause, streak: (previous?.start.streak ?? 0) + 1 }),
    ...(reviewed && { outstanding: reviewed.outstanding }),
    ...(run.context != null && { hasContext: true }),
  };
  const isBloated = journal.characters > SLACK + 2 * main.characters;
  journal.continueRun(record);
  await run.write(rewound ? [rewound, started] : [started]);
  run.claim?.end();
  if (found.length) await run.append(main, { type: 'tools_found', found });
  if (isBloated) await run.append(main, { type: 'history_restated', ...main.state });
  return agent;
}

/** Checks a request that must wait for its turn, so that what is refused or blocked is never stored. */
export async function screen(run: Run, request: RunRequest, head: LogHead): Promise<RunRequest> {
  const { entry, log } = run.setup;
  const { seq } = head;
  const { rewind } = request;
  if (rewind && turnsIn(head).some((one) => one.runId !== run.runId && one.status !== 'running' && !one.isScheduled))
    throw new RewindError('Other messages are waiting on this session, and the edit would drop them unseen.');
  if (rewind) await run.read((store) => rewinding(store, log, rewind));
  if (request.costBudget) checkAllPriced(run);
  if (!hasInputGuardrails(...teamOf(entry).values())) {
    await checkContext(run.context);
    return request;
  }
  await openContext(run);
  // If the session has moved to yet another agent by the run's turn, that one's guardrails are asked then.
  const [last] = seq && entry.handoffs.length ? await run.read((store) => readLog(store, log.id, seq - 1, seq)) : [];
  const screened = await guarded(run, request, reachable(entry, last?.agent));
  await run.flush();
  return screened;
}

/** The request once it has passed the input guardrails of the first agent and of the active one, each once. */
async function guarded(run: Run, request: RunRequest, active: AgentDefinition): Promise<RunRequest> {
  const { input, guardedBy = [] } = request;
  const agents = [run.setup.entry, active].filter(({ name }) => !guardedBy.includes(name));
  try {
    return {
      ...request,
      input: await guardInput(run, input, ...agents),
      guardedBy: [...guardedBy, ...agents.map(({ name }) => name)],
    };
  } catch (error) {
    await run.flush();
    throw error;
  }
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

/** The agent of this name if handoffs lead to it, and otherwise the first. */
function reachable(entry: AgentDefinition, name = entry.name): AgentDefinition {
  if (entry.name === name) return entry;
  const reached = new Set([entry]);
  for (const { handoffs } of reached) for (const { agent } of handoffs) reached.add(agentOf(agent));
  return [...reached].find((agent) => agent.name === name) ?? entry;
}
