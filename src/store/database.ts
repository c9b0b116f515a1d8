import { setTimeout as sleep } from 'node:timers/promises';
import type { CommitRefusal, Wait } from '../log/store';

type Value = string | number | Uint8Array | null;

/** One statement, with `?` for each value. Words such as `$now` stand for what the `Dialect` says. */
export interface Query {
  readonly text: string;
  readonly values: readonly Value[];
  /** In a batch: if the statement finds or changes no row, the whole batch is undone and refused for this reason. */
  readonly orElse?: CommitRefusal;
  /** For `Database.query`: it may read millions of rows, so it must not run on the event loop's thread. */
  readonly isSlow?: boolean;
}

export interface Result<Row = unknown> {
  /** PostgreSQL gives a `bigint` as text, so numbers are read through `Number`. */
  readonly rows: readonly Row[];
  /** How many rows were read or changed. */
  readonly count: number;
}

/**
 * Statements that depend on each other's results. A generator lets the same code run asynchronously on PostgreSQL and
 * synchronously on SQLite, where nothing else in the process may see or wait for an open transaction.
 */
export type Steps<T> = Generator<Query, T, Result>;

export interface Transaction<T> {
  /** A `write` must be on disk when it commits. A `lease` may be lost in a power failure. */
  readonly kind: 'lease' | 'write';
  /** Called anew for each attempt. */
  readonly steps: () => Steps<T>;
}

/** A transaction whose statements are all known in advance, so that it takes one round trip. */
export interface Batch {
  readonly kind: Transaction<unknown>['kind'];
  readonly writes: readonly Query[];
  /** These follow the writes, and only their results are given. */
  readonly reads?: readonly Query[];
}

/** Everything that differs between the two kinds of SQL. */
export interface Dialect {
  /** Milliseconds since the epoch, with a fraction. */
  readonly now: string;
  /** Column types: text that compares by its bytes, binary data, and a primary key that counts up. */
  readonly key: string;
  readonly bytes: string;
  readonly serial: string;
  /** Selects the `name` of each table that must be toolhand's if the database is a store. */
  readonly tables: string;
  /** Statements that take an exclusive or a shared lock, named by their one value, until the transaction ends. */
  readonly lock: string;
  readonly share: string;
  /** Tests whether what precedes it is in a list. Its one value is that list, as a JSON array of strings. */
  readonly among: string;
  /** The function that gives the greater of its arguments. */
  readonly greatest: string;
  /** Ends a `select` of rows that are to be changed, leaving out those that another transaction has locked. */
  readonly unlocked: string;
}

/** A driver. It opens on first use, also after `close`, and retries transient errors until `wait` aborts. */
export interface Database {
  readonly shared: boolean;
  /** Runs a statement that is safe to repeat. A database that does not exist has no rows, and is not created. */
  query(query: Query, wait: Wait): Promise<Result>;
  /** Runs several `select`s in one round trip. */
  read(queries: readonly Query[], wait: Wait): Promise<readonly Result[]>;
  queryNow?(query: Query): Result;
  /** Takes effect once, however many attempts it needs. */
  transact<T>(transaction: Transaction<T>, wait: Wait): Promise<T>;
  /** The same for a batch. Gives the results of its reads. */
  batch(batch: Batch, wait: Wait): Promise<readonly Result[] | CommitRefusal>;
  /** A transaction that leaves no copy of what it deletes, as far as the database allows. */
  erase(steps: () => Steps<void>, wait: Wait): Promise<void>;
  /** Says for a user which database failed, why, and what to do. */
  explain(error: unknown): string;
  close(): Promise<void>;
}

/** What is interpolated becomes a parameter, never part of the text. */
export function sql(parts: TemplateStringsArray, ...values: Value[]): Query {
  return { text: parts.join('?'), values };
}

/** Makes a statement a condition of its batch. */
export function orElse(refusal: CommitRefusal, { text, values }: Query): Query {
  return { text, values, orElse: refusal };
}

/** Runs a batch's statements one at a time, up to the first whose condition fails. */
export function* untilRefused(queries: readonly Query[]): Steps<CommitRefusal | undefined> {
  for (const query of queries) if (!(yield query).count && query.orElse) return query.orElse;
  return undefined;
}

export function* select<Row>(query: Query): Steps<readonly Row[]> {
  return (yield query).rows as readonly Row[];
}

export async function perform<T>(steps: Steps<T>, run: (query: Query) => Promise<Result>): Promise<T> {
  let step = steps.next();
  while (!step.done) step = steps.next(await run(step.value));
  return step.value;
}

export function translate(text: string, dialect: Dialect): string {
  return text.replace(/\$([a-z]+)/g, (_, word: keyof Dialect) => dialect[word]);
}

const RETRY_TIMEOUT_MS = 60_000;

/** Retries `attempt` after transient errors, with backoff, for up to a minute from the first failure. */
export async function retry<T>(
  attempt: () => T | Promise<T>,
  isTransient: (error: unknown) => boolean,
  longestPauseMs: number,
  wait: Wait,
): Promise<T> {
  let deadline: number | undefined;
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 2, longestPauseMs)) {
    try {
      return await attempt();
    } catch (error) {
      deadline ??= performance.now() + RETRY_TIMEOUT_MS;
      if (!isTransient(error) || performance.now() > deadline) throw error;
      await sleep(pauseMs * Math.random());
      if (wait.aborted) throw error;
    }
  }
}
