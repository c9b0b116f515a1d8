import { messageOf, StoreError } from '../core/errors';
import type { Wait } from '../log/store';
import { perform, type Query, retry, select, sql, type Steps } from './database';
import { BackgroundConnection, isBusy } from './sqlite-connection';

/*
 * `secure_delete` overwrites a deleted row, but two kinds of copy remain: in pages that the row was moved from, which
 * only `vacuum` removes, and in the write-ahead log. The file's `user_version` is 1 from a deletion until both are
 * clean, so the next erasure finishes one that a crash cut short.
 */

export const MARK_UNCLEAN = sql`pragma user_version = 1`;

/**
 * The fast path: runs the steps if they delete nothing and the file is clean. Otherwise gives false, and the caller
 * rolls back.
 */
export function* runIfNothingToErase(steps: Steps<unknown>): Steps<boolean> {
  const [header] = yield* select<{ user_version: number }>(sql`pragma user_version`);
  if (header!.user_version) return false;
  for (let step = steps.next(); !step.done; step = steps.next(yield step.value)) {
    const { text, values } = step.value;
    const probe = text.replace(
      /^\s*(?:delete from (\w+)|update (\w+) set \w+ = null) (.*)/s,
      'select 1 from $1$2 $3 limit 1',
    );
    if (probe !== text && (yield { text: probe, values }).count) return false;
  }
  return true;
}

/**
 * Deletes on a worker thread, and leaves no copy. `take` gives all waiting deletions, so that they share one `vacuum`.
 */
export async function erase(path: string, take: () => (() => Steps<unknown>)[], wait: Wait): Promise<void> {
  const connection = new BackgroundConnection(path);
  const run = (query: Query): ReturnType<typeof connection.run> => retry(() => connection.run(query), isBusy, 50, wait);
  const emptyLog = async (): Promise<void> => {
    const [outcome] = (await connection.run(sql`pragma wal_checkpoint(truncate)`)).rows as { busy: number }[];
    if (outcome!.busy) throw new StoreError('database is locked by a reader');
  };
  try {
    await run(sql`pragma secure_delete = on`);
    await run(sql`pragma synchronous = full`);
    await run(sql`begin immediate`);
    for (const steps of take()) await perform(steps(), run);
    await run(MARK_UNCLEAN);
    await run(sql`commit`);
    try {
      await run(sql`vacuum`);
      await retry(emptyLog, isBusy, 50, wait);
      await run(sql`pragma user_version = 0`);
    } catch (cause) {
      const message = `the data is deleted, but copies may remain (${messageOf(cause)}). Delete it again`;
      throw new StoreError(message, { cause });
    }
  } finally {
    await connection.close();
  }
}
