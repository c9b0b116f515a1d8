import { StoreError } from '../../core/errors';
import { newId } from '../../core/ids';
import { type SessionRef, sessionLog } from '../../log/names';
import type { Store } from '../../log/store';
import { openStore } from '../../store/open';
import { createFile } from '../../store/sqlite-file';

export const TRIALS_FILE = '.toolhand/trials.db';
const LEASE_MS = 10_000;

export function openTrials(location: string): Store {
  if (location === TRIALS_FILE) createFile(location, true);
  return openStore(location);
}

/** Copies a session with its runs, state and artifacts. It replaces the same trial of an earlier evaluation. */
export async function copySession(session: SessionRef, from: Store, to: Store): Promise<void> {
  const log = sessionLog(session);
  const [owner, holder] = [`log:${log.id}` as const, newId()];
  await to.deleteLog(log.id);
  await to.acquire({ log, holder, ttlMs: LEASE_MS, create: true });
  const outcome = await to.commit({
    log: { id: log.id, holder, seq: 0, events: await from.readEvents(log.id, 0), title: session.id },
    newRuns: (await from.listRuns({ logId: log.id })).reverse(),
    state: (await from.readState([owner])).map((entry) => ({ ...entry, expected: undefined })),
  });
  await to.release(log.id, holder);
  if (typeof outcome === 'string') throw new StoreError('another process is saving a trial of the same name');
  for (const name of await from.listArtifacts(owner)) {
    // Results refer to artifacts by version. A deleted version is saved as empty, so that later ones keep their numbers.
    const newest = (await from.loadArtifact(owner, name))!;
    for (let version = 0; version <= newest.version; version++)
      await to.saveArtifact(owner, (await from.loadArtifact(owner, name, version)) ?? { ...newest, data: Buffer.of() });
  }
}
