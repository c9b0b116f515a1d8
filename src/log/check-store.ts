import { ConfigError } from '../core/errors';
import type { Store } from './store';

type Required = Exclude<keyof Store, 'shared' | 'readStateNow' | 'readChanges'>;

/** The store format that brought each method. */
const METHODS: Readonly<Record<Required, 1 | 2>> = {
  acquire: 1,
  renew: 1,
  release: 1,
  commit: 1,
  readEvents: 1,
  getRun: 1,
  listRuns: 1,
  listSessions: 1,
  readState: 1,
  saveArtifact: 1,
  loadArtifact: 1,
  listArtifacts: 1,
  deleteLog: 1,
  deleteUser: 1,
  close: 1,
  markRun: 2,
  markedRuns: 2,
  renameLog: 2,
  readHead: 2,
  appendLive: 2,
  readLive: 2,
  clearLive: 2,
  deleteArtifact: 2,
  lastErasure: 2,
  tenant: 2,
  deleteTenant: 2,
};

/** Gives an app's own store back, or throws a `ConfigError` that names the methods that it lacks. */
export function checkStore(store: Store): Store {
  const missing = (Object.keys(METHODS) as Required[]).filter((name) => typeof store?.[name] !== 'function');
  if (!missing.length) return store;
  throw new ConfigError(
    missing.every((name) => METHODS[name] === 2)
      ? `The store lacks ${missing.join(', ')}. Store has grown since 0.1: see "Writing your own" in docs/stores.md.`
      : `The store lacks ${missing.join(', ')}. Give a SQLite path, ":memory:", a postgres:// URL or a whole Store.`,
  );
}
