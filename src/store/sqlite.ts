import { existsSync, statSync } from 'node:fs';
import type Sqlite from 'better-sqlite3';
import { messageOf, StoreError } from '../core/errors';
import { loadPeer } from '../core/peers';
import {
  type Database,
  type Dialect,
  type Query,
  type Result,
  retry,
  sql,
  type Steps,
  type Transaction,
  translate,
} from './database';
import { FORMAT, migrate, readFormat } from './format';
import { checkFile, createFile } from './sqlite-file';

const DIALECT: Dialect = {
  now: 'toolhand_now()',
  key: 'text',
  bytes: 'blob',
  serial: 'integer primary key',
  tables: 'select tbl_name as name from sqlite_schema',
};

const NOTHING: Result = { rows: [], count: 0 };
const LONGEST_PAUSE_MS = 50;
const LONGEST_BLOCK_MS = 5000;
const QUICKLY_REWRITTEN_BYTES = 16 * 2 ** 20;

const ADVICE: readonly (readonly [code: RegExp, advice: string])[] = [
  [/^SQLITE_(NOTADB|CORRUPT)/, 'It is corrupt or no database: restore it from a backup, or name another location.'],
  [/^(SQLITE_(READONLY|CANTOPEN)|EACCES|EPERM|EROFS)/, 'Make it and its folder writable, or name another location.'],
  [/^SQLITE_BUSY/, 'Another process holds it: end that process or its transaction, and try again.'],
];

/**
 * A SQLite file. Each transaction runs from start to end without a pause, and a lock that another process holds is
 * waited for on timers, so the event loop goes on.
 */
export class SqliteDatabase implements Database {
  readonly shared = false;
  private connection: Connection | undefined;

  constructor(
    private readonly path: string,
    /** The folder is ours to make private and to hide from git. */
    private readonly ownsFolder: boolean,
  ) {}

  query(query: Query): Promise<Result> {
    return whenFree(() => this.existing()?.sync('normal').run(query) ?? NOTHING);
  }

  /** A writer never blocks a reader. Only another process that is creating, recovering or closing the file does. */
  queryNow(query: Query): Result {
    for (const deadline = performance.now() + LONGEST_BLOCK_MS; ;) {
      try {
        return this.existing()?.run(query) ?? NOTHING;
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 4);
      }
    }
  }

  async transact<T>(transaction: Transaction<T>): Promise<T> {
    const deletes = transaction.kind === 'deletion' || transaction.kind === 'erasure';
    if (deletes && !this.connection && !existsSync(this.path)) return drive(transaction.steps(), () => NOTHING);
    const result = await whenFree(() => (this.existing() ?? this.create()).transact(transaction));
    if (deletes) await this.scrub(transaction.kind === 'erasure');
    return result;
  }

  explain(error: unknown): string {
    const advice = ADVICE.find(([code]) => code.test(codeOf(error)))?.[1] ?? '';
    return `Cannot use the SQLite store ${this.path}: ${messageOf(error)}. ${advice}`.trimEnd();
  }

  async close(): Promise<void> {
    this.connection?.close();
    this.connection = undefined;
  }

  private existing(): Connection | undefined {
    return (this.connection ??= checkFile(this.path) ? open(this.path) : undefined);
  }

  private create(): Connection {
    createFile(this.path, this.ownsFolder);
    return (this.connection = open(this.path));
  }

  /**
   * `secure_delete` wipes a row where it lies. Copies can remain where it lay before SQLite moved it between pages,
   * which only rewriting the file removes, and in the write-ahead log.
   */
  private async scrub(atAnySize: boolean): Promise<void> {
    const durable = (): Connection => this.connection!.sync('full');
    try {
      if (atAnySize || statSync(this.path).size <= QUICKLY_REWRITTEN_BYTES)
        await whenFree(() => durable().run(sql`vacuum`));
      await whenFree(() => durable().emptyWriteAheadLog());
    } catch (cause) {
      throw new StoreError(`the data is deleted, but copies may remain (${messageOf(cause)}). Delete it again`, {
        cause,
      });
    }
  }
}

/** Writes nothing until the file is known to be empty or ours. */
function open(path: string): Connection {
  // A connection that may write would, on closing, fold a leftover write-ahead log into a file that we refuse.
  if (existsSync(`${path}-wal`)) {
    const probe = new Connection(path, true);
    try {
      probe.perform(readFormat());
    } finally {
      probe.close();
    }
  }
  const connection = new Connection(path, false);
  try {
    const format = connection.perform(readFormat());
    connection.run(sql`pragma secure_delete = on`);
    connection.run(sql`pragma journal_mode = wal`);
    if (format < FORMAT) connection.transact({ kind: 'write', steps: migrate });
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

class Connection {
  private readonly handle: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private synchronous: string | undefined;

  constructor(path: string, readonly: boolean) {
    this.handle = connect(path, { readonly, fileMustExist: true, timeout: 0 });
    this.handle.function('toolhand_now', now);
  }

  run({ text, values }: Query): Result {
    let statement = this.statements.get(text);
    if (!statement) this.statements.set(text, (statement = this.handle.prepare(translate(text, DIALECT))));
    if (!statement.reader) return { rows: [], count: statement.run(values).changes };
    const rows = statement.all(values);
    return { rows, count: rows.length };
  }

  perform<T>(steps: Steps<T>): T {
    return drive(steps, (query) => this.run(query));
  }

  /** Only `full` waits for the disk. Either way a crash leaves the file sound. */
  sync(mode: 'normal' | 'full'): this {
    if (mode !== this.synchronous) this.handle.exec(`pragma synchronous = ${mode}`);
    this.synchronous = mode;
    return this;
  }

  transact<T>({ kind, steps, keep }: Transaction<T>): T {
    this.sync(kind === 'lease' ? 'normal' : 'full').run(sql`begin immediate`);
    try {
      const result = this.perform(steps());
      if (keep?.(result) ?? true) this.run(sql`commit`);
      return result;
    } finally {
      if (this.handle.inTransaction) this.run(sql`rollback`);
    }
  }

  emptyWriteAheadLog(): void {
    if (this.handle.pragma('wal_checkpoint(truncate)', { simple: true }) === 0) return;
    throw Object.assign(new StoreError('another process is reading it'), { code: 'SQLITE_BUSY' });
  }

  close(): void {
    this.handle.close();
  }
}

function connect(path: string, options: Sqlite.Options): Sqlite.Database {
  const Driver = loadPeer('better-sqlite3', 'The SQLite store', () => require('better-sqlite3') as typeof Sqlite);
  try {
    return new Driver(path, options);
  } catch (error) {
    if (codeOf(error).startsWith('SQLITE_')) throw error;
    const advice = 'better-sqlite3 is not built for this version of Node. Run: npm rebuild better-sqlite3';
    throw new StoreError(advice, { cause: error });
  }
}

function drive<T>(steps: Steps<T>, run: (query: Query) => Result): T {
  let step = steps.next();
  while (!step.done) step = steps.next(run(step.value));
  return step.value;
}

let lastMs = 0;
let ticks = 0;

/** The fraction keeps writes within one millisecond in order. */
function now(): number {
  const ms = Date.now();
  ticks = ms === lastMs ? ticks + 1 : 0;
  lastMs = ms;
  return ms + ticks / 1000;
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}

function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|PROTOCOL|READONLY_RECOVERY)/.test(codeOf(error));
}

function whenFree<T>(attempt: () => T): Promise<T> {
  return retry(attempt, isBusy, LONGEST_PAUSE_MS);
}
