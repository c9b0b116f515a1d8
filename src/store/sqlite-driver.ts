import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type * as Driver from '@photostructure/sqlite';
import { loadPeer } from '../core/peers';

/*
 * The SQLite driver is Node's own where that prints no warning, and otherwise a native addon with the same interface.
 * A process must use only one of them on a file: two copies of SQLite do not see each other's locks.
 */

const ADDON = '@photostructure/sqlite';
const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
/** `node:sqlite` prints an ExperimentalWarning before Node 24.15 and 25.7. */
const isBuiltIn = major > 25 || (major === 25 && minor >= 7) || (major === 24 && minor >= 15);

/** The addon's statements from closed databases. Each keeps its file open until it is garbage-collected. */
let leftovers: WeakRef<object>[] = [];
const MAX_COLLECTIONS = 10;

export function loadDriver(): typeof Driver {
  if (isBuiltIn) return process.getBuiltinModule('node:sqlite') as typeof Driver;
  return loadPeer(ADDON, 'The SQLite store', () => require('@photostructure/sqlite') as typeof Driver);
}

/** What another thread must `require` to get the same driver. */
export function driverSpecifier(): string {
  return isBuiltIn ? 'node:sqlite' : require.resolve('@photostructure/sqlite');
}

/**
 * Nothing calls this. Tracers such as `@vercel/nft` ship the paths that they can read in code, and they cannot read the
 * one from which the addon loads its binary.
 */
export function pathForTracers(): string {
  return join(__dirname, '../../../@photostructure/sqlite/prebuilds');
}

/** Closes a database. The caller must then drop all of its statements. */
export function closeDatabase(database: Driver.DatabaseSyncInstance, statements: readonly object[]): void {
  database.close();
  if (!isBuiltIn) leftovers.push(...statements.map((statement) => new WeakRef(statement)));
}

/**
 * Resolves once no closed database has its file open. The addon has no way to finalize a statement, so this runs the
 * garbage collector. One run does not always free every statement, so it repeats until they are gone.
 */
export async function releaseFiles(): Promise<void> {
  for (let count = 0; leftovers.length > 0 && count < MAX_COLLECTIONS; count++) {
    // A WeakRef keeps its target until the current turn of the event loop ends, and finalizers run in the next.
    await setTimeout(count * 10);
    collectGarbage();
    await setImmediate();
    leftovers = leftovers.filter((statement) => statement.deref());
  }
}

function collectGarbage(): void {
  const { setFlagsFromString } = require('node:v8') as typeof import('node:v8');
  const { runInNewContext } = require('node:vm') as typeof import('node:vm');
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  setFlagsFromString('--no-expose-gc');
  collect();
}
