import type { Store } from 'toolhand';
import type { Database } from '../../src/store/database';
import { migrate } from '../../src/store/format';
import { SqlStore } from '../../src/store/sql-store';
import { SqliteDatabase } from '../../src/store/sqlite';
import { Connection } from '../../src/store/sqlite-connection';

/** The store that SQLite and PostgreSQL share, with no file or thread, since the clock controls neither. */
export function sqlInMemory(): Store {
  const connection = new Connection(':memory:', false);
  connection.perform(migrate());
  const database: Database = {
    shared: true,
    query: async (query) => connection.run(query),
    read: async (queries) => queries.map((query) => connection.run(query)),
    transact: async (transaction) => connection.transact(transaction),
    batch: SqliteDatabase.prototype.batch,
    erase: async (steps) => connection.transact({ kind: 'write', steps }),
    explain: String,
    close: async () => connection.close(),
  };
  return new SqlStore(database);
}
