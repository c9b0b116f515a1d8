import { Worker } from 'node:worker_threads';
import type * as Driver from '@photostructure/sqlite';
import { messageOf } from '../core/errors';
import { type Dialect, type Query, type Result, sql, type Steps, type Transaction, translate } from './database';
import { closeDatabase, driverSpecifier, loadDriver } from './sqlite-driver';

const DIALECT: Dialect = {
  now: 'toolhand_now()',
  key: 'text',
  bytes: 'blob',
  serial: 'integer primary key',
  tables: 'select tbl_name as name from sqlite_schema',
  // A transaction has the whole file to itself.
  lock: 'select ?',
  share: 'select ?',
  among: 'in (select value from json_each(?))',
  greatest: 'max',
  unlocked: '',
};

export interface SqliteTransaction<T> extends Transaction<T> {
  /** Whether to commit. Without it, always. */
  readonly keep?: (result: T) => boolean;
}

/** A connection on this thread. It never waits for a lock: if another connection holds one, the statement throws. */
export class Connection {
  private readonly handle: Driver.DatabaseSyncInstance;
  private readonly statements = new Map<string, { statement: Driver.StatementSyncInstance; hasRows: boolean }>();
  private synchronous: string | undefined;

  constructor(path: string, readOnly: boolean) {
    const { DatabaseSync } = loadDriver();
    this.handle = new DatabaseSync(path, { readOnly, timeout: 0 });
    this.handle.function('toolhand_now', now);
  }

  run({ text, values }: Query): Result {
    let prepared = this.statements.get(text);
    if (!prepared) {
      const statement = this.handle.prepare(translate(text, DIALECT));
      this.statements.set(text, (prepared = { statement, hasRows: statement.columns().length > 0 }));
    }
    if (!prepared.hasRows) return { rows: [], count: Number(prepared.statement.run(...values).changes) };
    const rows = prepared.statement.all(...values);
    return { rows, count: rows.length };
  }

  perform<T>(steps: Steps<T>): T {
    let step = steps.next();
    while (!step.done) step = steps.next(this.run(step.value));
    return step.value;
  }

  /** With `full`, a commit waits until it is on disk. In neither mode can a crash corrupt the file. */
  sync(mode: 'normal' | 'full'): this {
    if (mode !== this.synchronous) this.handle.exec(`pragma synchronous = ${mode}`);
    this.synchronous = mode;
    return this;
  }

  transact<T>({ kind, steps, keep }: SqliteTransaction<T>): T {
    this.sync(kind === 'lease' ? 'normal' : 'full').run(sql`begin immediate`);
    try {
      const result = this.perform(steps());
      if (keep?.(result) ?? true) this.run(sql`commit`);
      return result;
    } finally {
      if (this.handle.isTransaction) this.run(sql`rollback`);
    }
  }

  /** Moves the write-ahead log into the file, and removes the side files if no other connection is using them. */
  checkpoint(): void {
    try {
      this.sync('full').handle.exec('pragma wal_checkpoint(truncate); pragma journal_mode = delete');
    } catch {
      // Whoever closes last will do it, and nothing is lost meanwhile.
    }
  }

  close(): void {
    closeDatabase(
      this.handle,
      [...this.statements.values()].map(({ statement }) => statement),
    );
    this.statements.clear();
  }
}

/** The background thread's code. It is a string, so that a bundle needs no second file. */
const THREAD = `
  const { parentPort, workerData: { driver, path } } = require('node:worker_threads');
  let handle;
  parentPort.on('message', (query) => {
    if (!query) return handle?.close(), parentPort.postMessage('closed');
    try {
      handle ??= new (require(driver).DatabaseSync)(path, { timeout: 200 });
      const rows = handle.prepare(query.text).all(...query.values);
      parentPort.postMessage({ rows, count: rows.length });
    } catch ({ message }) {
      parentPort.postMessage({ failure: message });
    }
  });`;

/** A connection on a thread of its own, for statements that take long. It runs one at a time, and counts only rows read. */
export class BackgroundConnection {
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;
  private failure?: Error;
  private answer?: (reply: Result & { failure?: string }) => void;

  constructor(path: string) {
    const workerData = { driver: driverSpecifier(), path };
    this.worker = new Worker(THREAD, {
      eval: true,
      workerData,
      execArgv: [],
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    // The thread cannot end itself on Deno, which lacks `parentPort.close`.
    this.worker
      .on('message', (reply) => (reply === 'closed' ? void this.worker.terminate() : this.answer!(reply)))
      .on('error', (error) => (this.failure = error));
    this.exited = new Promise((resolve) => this.worker.once('exit', resolve));
  }

  async run({ text, values }: Query): Promise<Result> {
    this.worker.postMessage({ text: translate(text, { ...DIALECT, now: String(now()) }), values });
    const reply = await new Promise<(Result & { failure?: string }) | void>((resolve) => {
      this.answer = resolve;
      void this.exited.then(() => resolve());
    });
    if (!reply) throw this.failure ?? new Error('its thread has ended');
    if (reply.failure) throw new Error(reply.failure);
    return reply;
  }

  /** Also rolls back what is not committed. */
  async close(): Promise<void> {
    this.worker.postMessage(undefined);
    await this.exited;
  }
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

/** Goes by SQLite's message, since the addon gives no result code when a statement that reads rows fails. */
export function isBusy(error: unknown): boolean {
  return /database is locked|locking protocol/.test(messageOf(error));
}
