import { randomUUID } from 'node:crypto';
import type * as Pg from 'pg';
import { messageOf, StoreError, ToolhandError } from '../core/errors';
import { loadPeer } from '../core/peers';
import { GRACE_MS, settlesWithin } from '../log/store-timeout';
import type { CommitRefusal, Wait } from '../log/store';
import {
  type Batch,
  perform,
  type Database,
  type Dialect,
  type Query,
  type Result,
  retry,
  select,
  sql,
  type Steps,
  type Transaction,
  translate,
} from './database';
import { pipeline, type PipelineError } from './postgres-pipeline';
import { FORMAT, migrate, readFormat } from './format';
import { checkMayUpgrade } from './upgrades';

const DIALECT: Dialect = {
  now: `(date_part('epoch', clock_timestamp()) * 1000)`,
  key: 'text collate "C"',
  bytes: 'bytea',
  serial: 'bigint generated always as identity primary key',
  tables: `select tablename as name from pg_tables where schemaname = any (current_schemas(false))
    and tablename ~ '^toolhand_(format|logs|events|live|runs|owners|state|deleted|artifacts|chunks|erasures|receipts|tenants|requests|usage)$'`,
  lock: 'select pg_advisory_xact_lock(hashtextextended(?, 0))',
  share: 'select pg_advisory_xact_lock_shared(hashtextextended(?, 0))',
  among: '= any (array(select json_array_elements_text(cast(? as json))))',
  greatest: 'greatest',
  unlocked: 'for update skip locked',
};

/** The server ends the transaction of a client that froze, so that its row locks do not outlast its lease. */
const BEGIN = [sql`begin isolation level read committed`, sql`set local idle_in_transaction_session_timeout = '5s'`];

/** The SQLSTATE of a condition that failed: see `conditional`. */
const REFUSED = '22P02';

/** SQLSTATEs: connection lost, server stopping or starting, no free connection, transaction timed out or in conflict. */
const TRANSIENT = /^(08...|57P0[1235]|53300|25P03|40001|40P01)$/;
const LONGEST_PAUSE_MS = 1000;
const RECEIPT_LIFE_MS = 7 * 24 * 3600 * 1000;

const ADVICE: readonly (readonly [code: RegExp, advice: string])[] = [
  [/^25006$/, 'It is read-only: connect to the primary server, as a role that may write.'],
  [/^42501$/, 'Grant the role the right to create and use the toolhand_ tables.'],
  [/^(28...|3D000|3F000|ERR_INVALID_URL)$/, 'Check the URL.'],
  [/^E[A-Z_]+$/, 'Check the URL, and that the server is running.'],
];

/**
 * A pool of connections to PostgreSQL.
 *
 * When a connection breaks during `commit`, the client cannot know whether the transaction took effect. So each one
 * also writes a receipt, its own random token, which the next attempt looks for. A receipt's row is a slot that later
 * transactions reuse, so there are only as many rows as transactions that overlap.
 */
export class PostgresDatabase implements Database {
  readonly shared = true;
  // These hold the password, and `#` hides them from `console.log`.
  readonly #url: string;
  #pool: Pg.Pool | undefined;
  private ready: Promise<void> | undefined;
  private address = '';
  private reached = false;
  private readonly borrowed = new Set<Pg.PoolClient>();
  private readonly freeSlots: string[] = [];

  constructor(url: string) {
    this.#url = url;
  }

  query(query: Query, wait: Wait): Promise<Result> {
    return this.withRetries(wait, (client) => run(client, query));
  }

  read(queries: readonly Query[], wait: Wait): Promise<readonly Result[]> {
    return this.withRetries(wait, (client) => runAll(client, queries));
  }

  async transact<T>({ steps }: Transaction<T>, wait: Wait): Promise<T> {
    let result!: T;
    await this.exactlyOnce(wait, async (client, receipt) => {
      const isNew = (await runAll(client, [...BEGIN, receipt])).at(-1)!.count === 1;
      if (isNew) {
        result = await perform(steps(), (query) => run(client, query));
        checkWanted(wait);
      }
      await client.query(isNew ? 'commit' : 'rollback');
    });
    return result;
  }

  batch({ writes, reads = [] }: Batch, wait: Wait): Promise<readonly Result[] | CommitRefusal> {
    return this.exactlyOnce(wait, async (client, receipt) => {
      checkWanted(wait);
      const queries = [...BEGIN, receipt, ...writes];
      const checked = queries.map((query) => (query.orElse || query === receipt ? conditional(query) : query));
      try {
        return (await runAll(client, [...checked, ...reads, sql`commit`])).slice(queries.length, -1);
      } catch (error) {
        const failed = (error as Pg.DatabaseError).code === REFUSED && queries[(error as PipelineError).statement];
        if (!failed || !(failed.orElse || failed === receipt)) throw error;
        await client.query('rollback');
        // Without a refusal, an earlier attempt has committed, and only the reads are left to do.
        return failed.orElse ?? runAll(client, reads);
      }
    });
  }

  erase(steps: () => Steps<void>, wait: Wait): Promise<void> {
    return this.transact({ kind: 'write', steps }, wait);
  }

  explain(error: unknown): string {
    const { code = '' } = error as NodeJS.ErrnoException;
    const advice = ADVICE.find(([pattern]) => pattern.test(code))?.[1] ?? '';
    return `Cannot use the PostgreSQL store${this.address}: ${messageOf(error) || code}. ${advice}`.trimEnd();
  }

  async close(): Promise<void> {
    const pool = this.#pool;
    this.#pool = this.ready = undefined;
    for (const client of this.borrowed) void client.end();
    if (pool) await settlesWithin(pool.end(), GRACE_MS);
  }

  /**
   * Retries a transaction so that it takes effect exactly once.
   * @param work Must run `receipt` first. That changes no row if an earlier attempt committed, and waits for one that
   * is still open.
   */
  private async exactlyOnce<T>(wait: Wait, work: (client: Pg.PoolClient, receipt: Query) => Promise<T>): Promise<T> {
    const token = randomUUID();
    let slot: string | undefined;
    let attempts = 0;
    const result = await this.withRetries(wait, (client) => {
      attempts++;
      slot ??= this.freeSlots.pop() ?? randomUUID();
      const receipt = sql`
        insert into toolhand_receipts as receipt (slot, token, used_at) values (${slot}, ${token}, $now)
        on conflict (slot) do update set token = excluded.token, used_at = excluded.used_at
        where receipt.token <> excluded.token`;
      return work(client, receipt);
    });
    // After a retry, the earlier attempt may still reach the server and must find its receipt, so the slot is not
    // reused.
    if (attempts === 1) this.freeSlots.push(slot!);
    return result;
  }

  private withRetries<T>(wait: Wait, work: (client: Pg.PoolClient) => Promise<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      const pool = (this.#pool ??= this.createPool());
      await (this.ready ??= this.borrow(pool, prepare).catch((error: unknown) => {
        this.ready = undefined;
        throw error;
      }));
      return this.borrow(pool, work);
    };
    return retry(attempt, (error) => this.reached && isTransient(error), LONGEST_PAUSE_MS, wait);
  }

  /** After a failure the connection is closed, which also rolls back its transaction. */
  private async borrow<T>(pool: Pg.Pool, work: (client: Pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await pool.connect();
    this.borrowed.add(client);
    let failed = true;
    try {
      const result = await work(client);
      failed = false;
      return result;
    } finally {
      this.borrowed.delete(client);
      client.release(failed);
    }
  }

  private createPool(): Pg.Pool {
    const { Client, Pool } = loadPeer('pg', 'The PostgreSQL store', () => require('pg') as typeof Pg);
    const { host, port, database } = new Client(this.#url);
    this.address = ` at ${host}:${port}/${database}`;
    const pool = new Pool({
      connectionString: this.#url,
      fallback_application_name: 'toolhand',
      allowExitOnIdle: true,
      connectionTimeoutMillis: 5000,
      // Without it a server that vanished, and so closed nothing, would be waited for until TCP gives up.
      query_timeout: 30_000,
    });
    // A broken connection leaves the pool by itself, and fails the query that was using it.
    const ignore = (): void => {};
    return pool.on('error', ignore).on('connect', (client) => {
      this.reached = true;
      client.on('error', ignore);
    });
  }
}

function checkWanted(wait: Wait): void {
  if (wait.aborted) throw new StoreError('the caller stopped waiting for it');
}

/** Makes a statement fail, and with it the transaction, if it finds or changes no row. The text is for the server's log. */
function conditional({ text, values, orElse }: Query): Query {
  const rows = text.trimStart().startsWith('select') ? text : `${text} returning 1`;
  const verdict = `case when count(*) > 0 then '0' else 'toolhand refused a ${orElse ?? 'repeated'} write, as it should' end`;
  return { text: `with found as (${rows}) select cast(${verdict} as integer) from found`, values };
}

async function prepare(client: Pg.PoolClient): Promise<void> {
  await runAll(client, BEGIN);
  await perform(setUp(), (query) => run(client, query));
  await client.query('commit');
}

function* setUp(): Steps<void> {
  const [server] = yield* select<{ encoding: string }>(sql`select current_setting('server_encoding') as encoding`);
  if (!['UTF8', 'SQL_ASCII'].includes(server!.encoding)) {
    throw new StoreError(`its encoding ${server!.encoding} cannot hold all text. Use a database with encoding UTF8`);
  }
  const format = yield* readFormat();
  if (format < FORMAT) {
    checkMayUpgrade(format);
    yield sql`select pg_advisory_xact_lock(hashtext('toolhand_format'))`;
    yield* migrate();
  }
  yield sql`
    delete from toolhand_receipts where slot in
      (select slot from toolhand_receipts where used_at < $now - ${RECEIPT_LIFE_MS} for update skip locked)`;
}

/** Statements have no names, since a pooler such as PgBouncer gives each transaction another connection. */
async function run(client: Pg.PoolClient, query: Query): Promise<Result> {
  const { text, values } = numbered(query);
  const { rows, rowCount } = await client.query(text, [...values]);
  return { rows, count: rowCount ?? 0 };
}

function runAll(client: Pg.PoolClient, queries: readonly Query[]): Promise<Result[]> {
  return pipeline(client, queries.map(numbered));
}

function numbered({ text, values }: Query): Query {
  let position = 0;
  return { text: translate(text, DIALECT).replaceAll('?', () => `$${++position}`), values };
}

/** An error that is neither the server's nor a programming mistake is a network error, and worth a retry. */
function isTransient(error: unknown): boolean {
  const { severity, code = '', name } = error as NodeJS.ErrnoException & { severity?: string };
  if (severity !== undefined) return TRANSIENT.test(code);
  return !(error instanceof ToolhandError) && name !== 'TypeError' && name !== 'RangeError';
}
