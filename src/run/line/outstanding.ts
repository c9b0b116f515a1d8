import type { Outstanding, TurnCause } from '../../core/events';
import type { Item } from '../../core/items';
import { say } from '../../core/prompts';
import { describe, newsItems, outcomeRunIdOf, withRequests } from '../../log/outstanding';
import type { RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import type { EventOf } from '../../log/thread';
import { conversationOf } from '../outcome';
import type { Run } from '../run';
import type { Services } from '../services';
import { settleOvertaken } from './side-runs';
import { withdraw } from './withdraw';

/* Updating a session's list of outstanding work from the store. */

interface Updated {
  readonly outstanding: readonly Outstanding[];
  /** Tells the model what has ended and will bring no turn. */
  readonly news: readonly Item[];
}

/** Brings the list up to date as a run begins. Gives nothing if there is nothing on it. */
export async function updateOutstanding(
  run: Run,
  rewound: Pick<EventOf<'history_rewound'>, 'outstanding'> | undefined,
  cause: TurnCause | undefined,
): Promise<Updated | undefined> {
  const { outstanding: before } = run.journal.conversation;
  const kept = rewound ? (rewound.outstanding ?? []) : before;
  if (rewound) await withdrawDropped(run.services, before, kept);
  if (cause?.outcome) await run.read((store) => settleOvertaken(store, cause.runId));
  const entries = [...kept, ...(cause?.scheduled ?? [])];
  if (!entries.length) return undefined;

  const inLine = new Set(run.journal.line.map(({ runId }) => runId));
  const states = await run.read(() => Promise.all(entries.map((entry) => stateOf(run, entry, inLine))));
  const endings = states.filter((state) => typeof state === 'string');
  return {
    outstanding: states.filter((state) => typeof state === 'object'),
    news: endings.length ? newsItems(endings.join('\n')) : [],
  };
}

/**
 * Gives the entry if it is still outstanding. If it has ended, gives a note that tells the model so. No note is needed if
 * the outcome has a turn of its own.
 */
async function stateOf(run: Run, entry: Outstanding, inLine: Set<string>): Promise<Outstanding | string | undefined> {
  const { store, live } = run.services;
  const [runId, outcomeRunId] = [entry.runId, outcomeRunIdOf(entry.runId)];
  if (run.runId === runId || run.runId === outcomeRunId) return undefined;
  if (inLine.has(runId) || inLine.has(outcomeRunId)) return entry;
  const record = await store.getRun(runId);
  if (record && record.end === undefined) {
    // With no worker to notice, its deadline may have passed, its decision may have come, or its process may be gone.
    if (record.parent && !live.get(runId).length) run.takeUp([record]);
    // A delegate or a script may have gone on to wait for something else.
    return withRequests(entry, [...record.approvals, ...(record.questions ?? [])]);
  }
  const turn = record?.parent ? await store.getRun(outcomeRunId) : record;
  if (turn && turn.end === undefined) return entry;
  const wasTold = !record || (turn && turn.end !== turn.start);
  return wasTold ? undefined : endOf(store, entry, record);
}

/** Says that something is no longer outstanding, and what a call had done by then. Its record may just have been erased. */
export async function endOf(store: Store, entry: Outstanding, record: RunRecord | undefined): Promise<string> {
  const call = record?.parent && (await conversationOf(store, record)).run?.calls[0];
  if (call && record.failure !== 'cancelled') return say.ended(describe(entry), call.result!.content);
  return say.withdrawn(describe(entry), call?.started && call.result!.content);
}

/** Withdraws what the turns that a rewind drops have left outstanding. */
export async function withdrawDropped(
  services: Services,
  before: readonly Outstanding[],
  after: readonly Outstanding[] = [],
): Promise<void> {
  const dropped = before.filter(({ runId }) => !after.some((kept) => kept.runId === runId));
  await Promise.all(dropped.map(({ runId }) => withdraw(services, runId)));
}
