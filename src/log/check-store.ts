import { ConfigError } from '../core/errors';
import type { Store } from './store';

type Required = Exclude<keyof Store, 'shared' | 'isClosed' | 'readStateNow' | 'nameTenants'>;

const METHODS = Object.keys({
  acquire: 0,
  release: 0,
  renew: 0,
  poll: 0,
  due: 0,
  commit: 0,
  readEvents: 0,
  getRun: 0,
  listRuns: 0,
  markRuns: 0,
  listSessions: 0,
  listLogs: 0,
  renameLog: 0,
  appendLive: 0,
  readState: 0,
  readChanges: 0,
  saveArtifact: 0,
  loadArtifact: 0,
  listArtifacts: 0,
  deleteArtifact: 0,
  sumUsage: 0,
  deleteLog: 0,
  prune: 0,
  deleteUser: 0,
  lastErasure: 0,
  tenant: 0,
  listTenants: 0,
  deleteTenant: 0,
  close: 0,
} satisfies Record<Required, 0>) as Required[];

/** Gives an app's own store back, or throws a `ConfigError` that names the methods that it lacks. */
export function checkStore(store: Store): Store {
  const missing = METHODS.filter((name) => typeof store?.[name] !== 'function');
  if (!missing.length) return store;
  throw new ConfigError(
    `The store lacks ${missing.join(', ')}. Give a SQLite path, ":memory:", a postgres:// URL or a whole Store: see "Writing your own" in docs/stores.md.`,
  );
}
