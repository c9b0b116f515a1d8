import { resolve } from 'node:path';
import { ConfigError } from '../core/errors';
import type { Store } from '../log/store';
import type { Database } from './database';
import { MemoryStore } from './memory';
import { SqlStore } from './sql-store';
import { SqliteDatabase } from './sqlite';

const CHOICES = 'Give a SQLite path, ":memory:" or a postgres:// URL.';

/**
 * The store at `location`: a SQLite path, `':memory:'` or a `postgres://` URL. Without one it is SQLite in `.toolhand/`
 * under the working directory. No driver is loaded, and nothing is created or connected, until its first use.
 */
export function openStore(location?: string): Store {
  if (location === undefined) return new SqlStore(new SqliteDatabase(resolve('.toolhand', 'store.db'), true));
  return location.trim() === ':memory:' ? new MemoryStore() : new SqlStore(databaseAt(location.trim()));
}

/** No message quotes the location, which may hold a password. */
function databaseAt(location: string): Database {
  if (/^postgres(ql)?:\/\//i.test(location)) {
    // Otherwise part of the password would be taken for the host or the database, and shown in errors.
    if (/:\/\/[^/?#]*[/?#].*@/s.test(location)) {
      throw new ConfigError(
        'The PostgreSQL URL has an "@" after its host. Write the user and password with encodeURIComponent.',
      );
    }
    const { PostgresDatabase } = require('./postgres') as typeof import('./postgres');
    return new PostgresDatabase(location);
  }
  if (location === '') throw new ConfigError(`The store's location is empty. ${CHOICES}`);
  if (/:\/\/|\bpassword=/i.test(location)) {
    throw new ConfigError(`The store's location is a connection string of an unknown kind. ${CHOICES}`);
  }
  return new SqliteDatabase(resolve(location), false);
}
