import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Runner } from 'toolhand';
import { Keys } from '../../src/store/keys';
import { loadDriver } from '../../src/store/sqlite-driver';
import { queryPostgres, startPostgres } from '../support/postgres';

/* Times `runner.usage` for one tenant that made all of a month's requests. The argument is their number. */

const REQUESTS = Number(process.argv[2] ?? 1_000_000);
const [DAY, HOUR] = [86_400_000, 3_600_000];
const START = Date.UTC(2026, 3, 1);
const month = (offset: number) => ({ from: new Date(START + offset), to: new Date(START + offset + 30 * DAY) });
const QUERIES = {
  'A month in UTC': month(0),
  'The same, by day': { ...month(0), by: 'day' },
  'A month in another time zone': month(-5 * HOUR),
  "One user's month": { ...month(0), userId: 'user7' },
  'A month by user': { ...month(0), by: 'user' },
} as const;

/** The rows that the store would have written, for 1,000 users and 4 agents. */
const AMOUNTS = '1, 900, 100, 1000, 0, 0, 0, 0, 0.002, 0';
const FILL = `
  insert into toolhand_requests
  with recursive numbers (n) as (select cast(0 as bigint) union all select n + 1 from numbers where n + 1 < ${REQUESTS})
  select '${new Keys('acme').tenant}', ${START} + n * ${30 * DAY} / ${REQUESTS}, ${START / DAY} + n * 30 / ${REQUESTS},
    'user' || (n % 1000), '{"agent":"Agent' || (n % 4) || '","model":"gpt-5-mini"}', ${AMOUNTS} from numbers;
  insert into toolhand_usage
  select tenant_id, day, kind, cast(at as bigint) / 1000 % 8 as shard, ${AMOUNTS.replace(/[\d.]+/g, 'count(*) * $&')}
  from toolhand_requests group by tenant_id, day, kind, shard`;

async function measure(name: string, store: string, execute: (sql: string) => unknown): Promise<void> {
  await using runner = new Runner({ store });
  await runner.nameTenants(['acme']);
  await execute(FILL);
  for (const [label, query] of Object.entries(QUERIES)) {
    const times: number[] = [];
    let rows;
    for (let round = 0; round < 7; round++) {
      const start = performance.now();
      rows = await runner.tenant('acme').usage(query);
      times.push(performance.now() - start);
    }
    const requests = rows!.reduce((sum, { usage }) => sum + usage.requests, 0);
    console.log(`${name}, ${label}: ${times.sort((a, b) => a - b)[3]!.toFixed(1)} ms for ${requests} requests`);
  }
}

async function main(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-usage-'));
  const server = await startPostgres();
  try {
    const path = join(folder, 'store.db');
    await measure('SQLite', path, (sql) => {
      const connection = new (loadDriver().DatabaseSync)(path);
      connection.exec(sql);
      connection.close();
    });
    await measure('PostgreSQL', server.url, (sql) => queryPostgres(server.url, `${sql}; analyze`));
  } finally {
    await server.stop();
    rmSync(folder, { recursive: true });
  }
}

void main();
