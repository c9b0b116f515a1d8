import type { Outstanding } from '../../core/events';
import { say } from '../../core/prompts';
import { describe, outcomeRunIdOf, withRequests } from '../../log/outstanding';
import type { RunRecord } from '../../log/run-record';
import type { Store } from '../../log/store';
import { conversationOf } from '../outcome';
import type { Run } from '../run';
import type { Services } from '../services';
import { withdraw } from './withdraw';

/* Updating a session's list of outstanding work from the store. */

export interface Review {
  readonly outstanding: readonly Outstanding[];
  /** What has ended and will bring no turn, in words for the model. */
  readonly news: readonly string[];
}

/** Finds out what has become of each entry, as a run begins. Those that wait in the session's line need no reading. */
export async function review(run: Run, entries: readonly Outstanding[]): Promise<Review> {
  const inLine = new Set(run.journal.line.map(({ runId }) => runId));
  const fateOf = async (store: Store, entry: Outstanding): Promise<Outstanding | string | undefined> => {
    const runIds = [entry.runId, outcomeRunIdOf(entry.runId)];
    if (runIds.includes(run.runId)) return undefined;
    if (runIds.some((runId) => inLine.has(runId))) return entry;
    const record = await store.getRun(entry.runId);
    if (record && record.end === undefined) {
      // With no worker to notice, its deadline may have passed, its decision may have come, or its process may be gone.
      if (record.parent && !run.services.live.get(record.runId).length) run.takeUp([record]);
      // A delegate or a script may have gone on to wait for something else.
      return withRequests(entry, [...record.approvals, ...(record.questions ?? [])]);
    }
    const turn = record?.parent ? await store.getRun(runIds[1]!) : record;
    if (turn && turn.end === undefined) return entry;
    const wasTold = !record || (turn && turn.end !== turn.start);
    return wasTold ? undefined : endOf(store, entry, record);
  };
  const fates = await run.read((store) => Promise.all(entries.map((entry) => fateOf(store, entry))));
  return {
    outstanding: fates.filter((fate) => typeof fate === 'object'),
    news: fates.filter((fate) => typeof fate === 'string'),
  };
}

/** Says that something is no longer outstanding, and what a call had done by then. */
export async function endOf(store: Store, entry: Outstanding, record: RunRecord): Promise<string> {
  const call = record.parent && (await conversationOf(store, record)).run?.calls[0];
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
