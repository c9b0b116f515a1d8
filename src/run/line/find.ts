import type { AgentDefinition } from '../../agent/definition';
import { ConfigError, DecisionError } from '../../core/errors';
import type { RunStatus } from '../../core/events';
import type { LeaseHost } from '../../log/lease';
import { sideRunIdOf } from '../../log/outstanding';
import type { RunRecord } from '../../log/run-record';
import type { LogHead, LogRef, Store } from '../../log/store';
import type { Decisions } from '../options';

/**
 * Who is asking. If the key `userId` is present it must match the run's, so a mistaken `undefined` gives no access to
 * users' runs.
 */
export interface Asker {
  readonly userId?: string;
}

/** The record of a run that has been accepted. */
export type Accepted = RunRecord & { readonly status: RunStatus };

export function belongsTo({ userId }: Asker, asker: Asker): boolean {
  return !('userId' in asker) || asker.userId === userId;
}

/** Another user's run looks exactly like one that does not exist. A decision on either is refused as `unknown`. */
export async function findRun(store: Store, runId: string, asker: Asker & Decisions = {}): Promise<Accepted> {
  const record = typeof runId === 'string' ? await store.getRun(runId) : undefined;
  if (record && record.status !== 'reserved' && belongsTo(record, asker)) return record as Accepted;
  const message = `There is no run ${runId} in this store. Only paused runs and those of a session are kept, until they are erased. Check the tenant and userId too.`;
  const isDecision = asker.approve ?? asker.reject ?? asker.answers;
  throw isDecision ? new DecisionError('unknown', message) : new ConfigError(message);
}

/** The same for a caller who names the run's first agent, whose guardrails must hold for the whole run. */
export async function findRunOf(
  store: Store,
  entry: AgentDefinition,
  runId: string,
  asker?: Asker & Decisions,
): Promise<Accepted> {
  const record = await findRun(store, runId, asker);
  if (record.agent === entry.name) return record;
  throw new ConfigError(`Run ${runId} began with ${record.agent}. Pass that agent, not ${entry.name}.`);
}

export async function headOf({ store, tenant }: LeaseHost, logId: string): Promise<LogHead | undefined> {
  return (await store.poll([{ tenantId: tenant?.id, logId }]))[0];
}

export function logOfRecord({ logId, userId, sessionId, parent }: RunRecord): LogRef {
  return { id: logId, userId, sessionId, parentId: parent?.logId };
}

/** The runs that have taken over a run's calls that are set aside. */
export async function sideRunsOf(store: Store, { setAside = [] }: RunRecord): Promise<Accepted[]> {
  const sides = await Promise.all(setAside.map(({ callId }) => store.getRun(sideRunIdOf(callId))));
  return sides.filter((side) => side !== undefined) as Accepted[];
}
