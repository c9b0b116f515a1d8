import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, StoreError } from '../core/errors';
import type { CommitRefusal, Wait } from '../log/store';
import { type Batch, type Database, type Query, type Result, retry, sql, type Steps, untilRefused } from './database';
import { FORMAT, migrate, readFormat } from './format';
import { BackgroundConnection, Connection, isBusy, type SqliteTransaction } from './sqlite-connection';
import { releaseFiles } from './sqlite-driver';
import { erase, runIfNothingToErase, MARK_UNCLEAN } from './sqlite-erasure';
import { checkFile, createFile } from './sqlite-file';

const NOTHING: Result = { rows: [], count: 0 };
const LONGEST_PAUSE_MS = 50;
const LONGEST_BLOCK_MS = 5000;

/**
 * After an erasure that blocked writes, the next one waits this many times its duration, so that writes can catch up.
 */
const COOLDOWN_FACTOR = 3;

const ADVICE: readonly (readonly [message: RegExp, advice: string])[] = [
  [/malformed|not a database/, 'It is corrupt or no database: restore it from a backup, or name another location.'],
  [
    /readonly database|unable to open|^(EACCES|EPERM|EROFS)/,
    'Make it and its folder writable, or name another location.',
  ],
  [/database is locked/, 'Another process holds it: end that process or its transaction, and try again.'],
  [/disk is full/, 'Free some space on its disk.'],
];

/**
 * A SQLite file. Each transaction runs synchronously. If another process holds the lock, it is retried on a timer, so
 * the event loop is not blocked. Erasure and slow queries run on worker threads.
 */
export class SqliteDatabase implements Database {
  readonly shared = false;
  private connection: Connection | undefined;
  /** Ends when the last erasure does, and never rejects. */
  private erasing?: Promise<void>;
  /** Ends when the last slow query does, and never rejects. */
  private querying?: Promise<unknown>;
  private blockedWrites = false;
  private cooldownUntil = 0;
  /** The deletions that the next erasure will make. */
  private erasure?: { readonly deletions: (() => Steps<void>)[]; readonly done: Promise<void> };

  constructor(
    private readonly path: string,
    /** toolhand chose the folder, so it may make it private and hide it from git. */
    private readonly ownsFolder: boolean,
  ) {}

  query(query: Query, wait: Wait): Promise<Result> {
    if (query.isSlow) return this.queryInBackground(query, wait);
    return this.whenFree(() => this.existing()?.sync('normal').run(query) ?? NOTHING, wait);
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

  transact<T>(transaction: SqliteTransaction<T>, wait: Wait): Promise<T> {
    return this.whenFree(() => (this.existing() ?? this.create()).transact(transaction), wait);
  }

  batch({ kind, writes, reads = [] }: Batch, wait: Wait): Promise<readonly Result[] | CommitRefusal> {
    function* steps(): Steps<readonly Result[] | CommitRefusal> {
      const refusal = yield* untilRefused(writes);
      if (refusal) return refusal;
      const results: Result[] = [];
      for (const query of reads) results.push(yield query);
      return results;
    }
    return this.transact({ kind, steps, keep: Array.isArray }, wait);
  }

  read(queries: readonly Query[], wait: Wait): Promise<readonly Result[]> {
    return this.whenFree(() => queries.map((query) => this.existing()?.run(query) ?? NOTHING), wait);
  }

  async erase(steps: () => Steps<void>, wait: Wait): Promise<void> {
    if (await this.transact({ kind: 'write', steps: () => runIfNothingToErase(steps()), keep: Boolean }, wait)) return;
    const erasure = (this.erasure ??= this.startErasure(wait));
    erasure.deletions.push(steps);
    await erasure.done;
  }

  explain(error: unknown): string {
    const advice = ADVICE.find(([message]) => message.test(messageOf(error)))?.[1] ?? '';
    return `Cannot use the SQLite store ${this.path}: ${messageOf(error)}. ${advice}`.trimEnd();
  }

  async close(): Promise<void> {
    await Promise.all([this.erasing, this.querying]);
    this.connection?.checkpoint();
    this.connection?.close();
    this.connection = undefined;
    await releaseFiles();
  }

  /** One at a time, so that many callers do not start a thread each. */
  private queryInBackground(query: Query, wait: Wait): Promise<Result> {
    const result = Promise.resolve(this.querying).then(async () => {
      if (wait.aborted) throw new StoreError('it was closed');
      if (!(await this.whenFree(() => this.existing(), wait))) return NOTHING;
      const connection = new BackgroundConnection(this.path);
      return retry(() => connection.run(query), isBusy, LONGEST_PAUSE_MS, wait).finally(() => connection.close());
    });
    this.querying = result.catch(() => {});
    return result;
  }

  private startErasure(wait: Wait): NonNullable<SqliteDatabase['erasure']> {
    const deletions: (() => Steps<void>)[] = [];
    const take = (): typeof deletions => {
      if (this.erasure?.deletions === deletions) this.erasure = undefined;
      return deletions;
    };
    const done = Promise.resolve(this.erasing).then(async () => {
      while (performance.now() < this.cooldownUntil && !wait.aborted) await sleep(LONGEST_PAUSE_MS);
      const start = performance.now();
      this.blockedWrites = false;
      await erase(this.path, take, wait);
      if (this.blockedWrites) this.cooldownUntil = performance.now() + (performance.now() - start) * COOLDOWN_FACTOR;
    });
    const end = (): void => {
      take();
      if (this.erasing === erasing) this.erasing = undefined;
    };
    const erasing: Promise<void> = (this.erasing = done.then(end, end));
    return { deletions, done };
  }

  /** Retries while the file is locked. A lock held by this process's own erasure is waited for with no time limit. */
  private whenFree<T>(attempt: () => T, wait: Wait): Promise<T> {
    const afterOwnErasure = async (): Promise<T> => {
      for (;;) {
        try {
          return attempt();
        } catch (error) {
          if (!this.erasing || !isBusy(error)) throw error;
          this.blockedWrites = true;
          await this.erasing;
          if (wait.aborted) throw error;
        }
      }
    };
    return retry(afterOwnErasure, isBusy, LONGEST_PAUSE_MS, wait);
  }

  private existing(): Connection | undefined {
    return (this.connection ??= checkFile(this.path) ? open(this.path) : undefined);
  }

  private create(): Connection {
    createFile(this.path, this.ownsFolder);
    return (this.connection = open(this.path));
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
    // Format 1 left copies of the sessions that were deleted from a large file.
    if (format === 1) connection.run(MARK_UNCLEAN);
    if (format < FORMAT) connection.transact({ kind: 'write', steps: migrate });
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}
