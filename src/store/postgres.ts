import { randomUUID } from 'node:crypto';
import type * as Pg from 'pg';
import { messageOf, StoreError, ToolhandError } from '../core/errors';
import { loadPeer } from '../core/peers';
import { GRACE_MS, settlesWithin } from '../log/store-timeout';
import type { Wait } from '../log/store';
import {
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
import { FORMAT, migrate, readFormat } from './format';

const DIALECT: Dialect = {
  now: `(date_part('epoch', clock_timestamp()) * 1000)`,
  key: 'text collate "C"',
  bytes: 'bytea',
  serial: 'bigint generated always as identity primary key',
  tables: `select tablename as name from pg_tables where schemaname = any (current_schemas(false))
    and tablename ~ '^toolhand_(format|logs|events|live|runs|owners|state|deleted|artifacts|chunks|erasures|receipts)$'`,
  lock: 'select pg_advisory_xact_lock(hashtextextended(?, 0))',
  share: 'select pg_advisory_xact_lock_shared(hashtextextended(?, 0))',
};

/** The server ends the transaction of a client that froze, so that its row locks do not outlast its lease. */
const BEGIN = `begin isolation level read committed; set local idle_in_transaction_session_timeout = '5s'`;

/** SQLSTATEs: connection lost, server stopping or starting, no free connection, transaction timed out or in conflict. */
const PASSING = /^(08...|57P0[1235]|53300|25P03|40001|40P01)$/;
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
    return this.persist(wait, (client) => run(client, query));
  }

  async transact<T>({ steps, keep }: Transaction<T>, wait: Wait): Promise<T> {
    const token = randomUUID();
    let slot: string | undefined;
    let result!: T;
    await this.persist(wait, async (client) => {
      slot ??= this.freeSlots.pop() ?? randomUUID();
      const isNew = await begin(client, slot, token);
      if (isNew) result = await perform(steps(), (query) => run(client, query));
      const commits = isNew && (keep?.(result) ?? true);
      if (commits && wait.aborted) throw new StoreError('the caller stopped waiting for it');
      await client.query(commits ? 'commit' : 'rollback');
    });
    this.freeSlots.push(slot!);
    return result;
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

  private persist<T>(wait: Wait, work: (client: Pg.PoolClient) => Promise<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      const pool = (this.#pool ??= this.createPool());
      await (this.ready ??= this.borrow(pool, prepare).catch((error: unknown) => {
        this.ready = undefined;
        throw error;
      }));
      return this.borrow(pool, work);
    };
    return retry(attempt, (error) => this.reached && mayPass(error), LONGEST_PAUSE_MS, wait);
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

/** Gives false if an earlier attempt committed, waiting for one that is still open. Our UUIDs are safe in SQL text. */
async function begin(client: Pg.PoolClient, slot: string, token: string): Promise<boolean> {
  const results = (await client.query(`${BEGIN};
    insert into toolhand_receipts as receipt (slot, token, used_at) values ('${slot}', '${token}', ${DIALECT.now})
    on conflict (slot) do update set token = excluded.token, used_at = excluded.used_at
    where receipt.token <> excluded.token`)) as unknown as Pg.QueryResult[];
  return results.at(-1)!.rowCount === 1;
}

async function prepare(client: Pg.PoolClient): Promise<void> {
  await client.query(BEGIN);
  await perform(setUp(), (query) => run(client, query));
  await client.query('commit');
}

function* setUp(): Steps<void> {
  const [server] = yield* select<{ encoding: string }>(sql`select current_setting('server_encoding') as encoding`);
  if (!['UTF8', 'SQL_ASCII'].includes(server!.encoding)) {
    throw new StoreError(`its encoding ${server!.encoding} cannot hold all text. Use a database with encoding UTF8`);
  }
  if ((yield* readFormat()) < FORMAT) {
    yield sql`select pg_advisory_xact_lock(hashtext('toolhand_format'))`;
    yield* migrate();
  }
  yield sql`
    delete from toolhand_receipts where slot in
      (select slot from toolhand_receipts where used_at < $now - ${RECEIPT_LIFE_MS} for update skip locked)`;
}

/** Statements have no names, since a pooler such as PgBouncer gives each transaction another connection. */
async function run(client: Pg.PoolClient, query: Query): Promise<Result> {
  let position = 0;
  const text = translate(query.text, DIALECT).replaceAll('?', () => `$${++position}`);
  const { rows, rowCount } = await client.query(text, [...query.values]);
  return { rows, count: rowCount ?? 0 };
}

/** What does not come from the server or from a mistake in a call comes from the network. */
function mayPass(error: unknown): boolean {
  const { severity, code = '', name } = error as NodeJS.ErrnoException & { severity?: string };
  if (severity !== undefined) return PASSING.test(code);
  return !(error instanceof ToolhandError) && name !== 'TypeError' && name !== 'RangeError';
}
