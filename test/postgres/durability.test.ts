import { setTimeout as sleep } from 'node:timers/promises';
import { App } from '../store/app/launch';
import { durability } from '../store/durability';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

durability({
  create: () => server.createDatabase(),
  async dump(url) {
    const tables = await queryPostgres(url, `select tablename from pg_tables where schemaname = 'public'`);
    const selects = tables.map(({ tablename }) => `select entry::text from ${tablename} as entry`);
    const rows = await queryPostgres(`${url}?options=-c%20bytea_output%3Descape`, selects.join(' union all '));
    return rows.map(({ entry }) => entry).join('\n');
  },
});

it('finishes every run, with each call made once, when the database crashes in mid-run', async () => {
  const app = new App(await server.createDatabase());
  const users = Array.from({ length: 200 }, (_, index) => `user ${index}`);
  const tasks = users.map((userId) => ({ input: 'complain', session: { id: 'chat', userId }, approveAll: true }));
  const working = app.together([{ tasks: tasks.slice(0, 100) }, { tasks: tasks.slice(100) }]);
  while (!app.facts('user 3').length || !app.facts('user 103').length) await Promise.race([sleep(5), working]);
  await server.restart('immediate', async () => expect(app.facts('user 99')).toEqual([]));

  const results = (await working).flatMap((report) => report.results);
  expect(results.map(({ output }) => output)).toEqual(users.map(() => 'settled'));
  for (const userId of users) expect(app.facts(userId).map(({ label }) => label)).toEqual(['a', 'b', 'refund']);
});
