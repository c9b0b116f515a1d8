import type { AgentDefinition } from '../../agent/definition';
import { Cancelled } from '../../core/cancellation';
import type { LoggedEvent } from '../../core/events';
import { newId } from '../../core/ids';
import { type Item, textOf } from '../../core/items';
import { say } from '../../core/prompts';
import { declinedByUser, overtake } from '../../log/overtaking';
import { entryIn } from '../../log/poller';
import { type Rewind, rewinding } from '../../log/rewind';
import type { EventOf } from '../../log/thread';
import { freeName } from '../../tool/result';
import type { ActiveAgent } from '../active-agent';
import { guardrailsOf } from '../guard';
import type { UploadedFile } from '../options';
import type { Run } from '../run';
import { checkAllPriced, guardRequest, prepare, reachable } from './checks';
import { updateOutstanding } from './outstanding';
import type { Limits, RunRequest } from './request';

const MAX_TURNS = 20;
/**
 * A new checkpoint is written once the log is this many characters longer than twice the history. The excess is mostly
 * the events of finished delegates.
 */
const SLACK = 200_000;

type Rewound = EventOf<'history_rewound'>;

/** Checks a request, ends what the session's last run has left open, and logs the start of the new run. */
export async function begin(run: Run, request: RunRequest): Promise<ActiveAgent> {
  const { journal, runId, setup, services } = run;
  const { record, conversation } = journal;
  const { main, run: previous } = conversation;
  const { entry } = setup;
  const { files, messageId, rewind, cause } = request;

  // A cancelled run gets the lease out of turn, and must not supersede the run ahead.
  if (entryIn(journal, runId)?.cancelled) run.cancellation.abort(new Cancelled());
  let rewound = rewind && (await rewindEvent(run, rewind));
  if (request.costBudget) checkAllPriced(run);
  const agent = await prepare(run, activeAgentOf(run, rewound).name);
  const isGuarded = !cause && guardrailsOf('input', entry, agent.definition).length > 0;
  const { input } = isGuarded ? await guardRequest(run, request, agent.definition) : request;
  const searchesFirst = !cause && services.options.toolSearch?.first && agent.catalog.deferred.length;
  const found = searchesFirst ? await searchFor(agent, input) : [];
  const uploads = files?.length ? await saveUploads(run, files) : undefined;
  run.cancellation.throwIfAborted();

  // Overtaking adds events, which the rewind must take into account.
  if (previous && (await overtakePrevious(run, request)) && rewind) rewound = await rewindEvent(run, rewind);
  const updated =
    conversation.outstanding.length || rewound || cause ? await updateOutstanding(run, rewound, cause) : undefined;

  const notes = [...(updated?.news ?? []), ...(uploads ? [uploadNote(uploads.files)] : [])];
  const started: LoggedEvent = {
    type: 'run_started',
    runId,
    agent: agent.definition.name,
    at: Date.now(),
    entry: entry.name,
    input: notes.length ? [...notes, ...input] : input,
    key: newId(),
    ...limitsOf(request),
    messageId,
    ...uploads,
    ...(cause && { cause, streak: (previous?.start.streak ?? 0) + 1 }),
    ...(updated && { outstanding: updated.outstanding }),
    ...(run.context != null && { hasContext: true }),
  };
  const needsCheckpoint = journal.characters > SLACK + 2 * main.characters;
  journal.continueRun(record);
  await run.write(rewound ? [rewound, started] : [started]);
  run.claim?.end();
  if (found.length) await run.append(main, { type: 'tools_found', found });
  if (needsCheckpoint) await run.append(main, { type: 'history_restated', ...main.state });
  return agent;
}

function rewindEvent(run: Run, rewind: Rewind): Promise<Rewound> {
  return run.read((store) => rewinding(store, run.setup.log, rewind));
}

/** A session stays with the agent that it was handed to, as long as its runs begin with the same one. */
function activeAgentOf({ setup: { entry }, journal }: Run, rewound: Rewound | undefined): AgentDefinition {
  const { main, run: previous } = journal.conversation;
  if (previous?.start.entry !== entry.name) return entry;
  return reachable(entry, rewound?.agent ?? main.progress.transfer ?? main.agent);
}

async function searchFor({ catalog, ctx, run }: ActiveAgent, input: readonly Item[]): Promise<string[]> {
  const message = input.findLast(({ role }) => role === 'user');
  return message ? run.cancellation.race(catalog.search(textOf(message), ctx)) : [];
}

async function saveUploads(
  { workspace: { artifacts } }: Run,
  uploads: readonly UploadedFile[],
): Promise<{ files: string[]; fileVersions: number[] }> {
  const [files, fileVersions]: [string[], number[]] = [[], []];
  for (const { name, data, mimeType, renameIfTaken } of uploads) {
    files.push(renameIfTaken ? await freeName(artifacts, name) : name);
    fileVersions.push(await artifacts.save(files.at(-1)!, data, mimeType));
  }
  return { files, fileVersions };
}

function uploadNote(names: readonly string[]): Item {
  return { role: 'user', content: say.uploaded(names), note: 'upload' };
}

/** Gets past a run that is paused or has lost its process, and says whether there was one. */
function overtakePrevious(run: Run, { rewind, declines }: RunRequest): Promise<boolean> {
  const { record, conversation } = run.journal;
  // Nothing of a run that a rewind drops is set aside, since it might start before it could be withdrawn.
  const isDropped = rewind && !(rewind.keepCalls && rewind.runId === conversation.run!.start.runId);
  // A turn that no user sent has a due time, and declines nothing.
  const isDeclined = isDropped ? () => true : declinedByUser(record?.dueAt === undefined ? declines : []);
  return overtake(run.journal, (runId) => run.read((store) => store.getRun(runId)), isDeclined);
}

/** The limits as they are logged. JSON has no `Infinity`. */
function limitsOf({ maxTurns = MAX_TURNS, maxRequests, tokenBudget, costBudget }: Limits): Limits {
  const finite = (limit: number | undefined): number | undefined => (Number.isFinite(limit) ? limit : undefined);
  return {
    maxTurns: finite(maxTurns),
    maxRequests: maxRequests && Math.min(maxRequests, Number.MAX_SAFE_INTEGER),
    tokenBudget: finite(tokenBudget),
    costBudget: finite(costBudget),
  };
}
