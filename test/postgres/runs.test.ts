import { Client } from 'pg';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { stateRules } from '../state/rules';
import { storeContract } from '../store/contract';
import { runsOfFormat2 } from '../store/released/format-2/suite';
import { dumpOf, releasedStore } from '../store/released/suite';
import { queryPostgres, startPgBouncer, startPostgres, type TestPostgres } from '../support/postgres';
import { failure } from '../support/run';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

@Agent()
class Chat extends BaseAgent {}

// First, since a server with many new databases takes long to stop.
describe('a signal and close() end the wait', () => {
  async function expectAborted(block: (url: string, during: () => Promise<void>) => Promise<void>) {
    const store = await server.createDatabase();
    const runner = new Runner({ store, model: scriptedModel(['ok']), onError: () => {} });
    const session = { id: 's' };
    await runner.run(Chat, 'hi', { session });
    await block(store, async () => {
      const options = { signal: AbortSignal.timeout(50) };
      const runs = [runner.run(Chat, 'hi', { ...options, session }), runner.run(Chat, 'hi', options)];
      for (const error of await Promise.all(runs.map(failure))) expect(error.code).toBe('aborted');
      await runner.close();
    });
  }

  // Without it the store would wait for longer than these tests may take.
  it('for a server that is down', () => expectAborted((_, during) => server.restart('fast', during)), 25_000);

  it('for a lock', async () => {
    await expectAborted(async (url, during) => {
      const client = new Client(url);
      await client.connect();
      await client.query('begin; lock table toolhand_logs, toolhand_owners');
      await during().finally(() => client.end());
    });
  }, 25_000);
});

describe('state on PostgreSQL', () => stateRules(async () => openStore(await server.createDatabase())));

const restoring = (format: 1 | 2) => async () => {
  const url = await server.createDatabase();
  await queryPostgres(url, dumpOf('postgres', format));
  return url;
};

describe('a released PostgreSQL store of format 1', () => releasedStore(restoring(1)));
describe('a released PostgreSQL store of format 2', () => {
  releasedStore(restoring(2), 20);
  runsOfFormat2(restoring(2), true);
});

describe('through PgBouncer in transaction mode', () => {
  let pooler: Awaited<ReturnType<typeof startPgBouncer>>;
  beforeAll(async () => void (pooler = await startPgBouncer(server)));
  afterAll(() => pooler.stop());

  storeContract(async () => openStore(pooler.through(await server.createDatabase())));

  it('serves runners that start together on one session', async () => {
    const store = pooler.through(await server.createDatabase());
    const runners = [0, 1, 2].map(() => new Runner({ store, model: scriptedModel(Array<string>(8).fill('ok')) }));
    const chat = (runner: Runner, index: number) => runner.run(Chat, 'hi', { session: { id: `${index % 4}` } });
    await Promise.all(runners.flatMap((runner) => Array.from({ length: 8 }, (_, index) => chat(runner, index))));
    expect((await runners[0]!.sessions.read({ id: '0' }))!.items).toHaveLength(12);
    await Promise.all(runners.map((runner) => runner.close()));
  });
});

it('reads no more for a page of sessions among 100,000 than among 100', async () => {
  const blocks = async (count: number) => {
    const url = await server.createDatabase();
    const store = openStore(url);
    await store.listSessions();
    await queryPostgres(
      url,
      `insert into toolhand_logs (id, user_id, session, seq, holder, expires_at, updated_at)
       select n, n % 2, '{"id":"' || n || '"}', 1, '', 0, n from generate_series(1, ${count}) as n; analyze`,
    );
    const { cursor: after } = (await store.listSessions({ before: count / 2, limit: 1 }))[0]!;
    const query = jest.spyOn(Client.prototype, 'query');
    for (const filter of [{}, { after }, { after, userId: '1' }]) await store.listSessions({ ...filter, limit: 20 });
    const sent = query.mock.calls.map((call) => call as unknown as [string, unknown[]]);
    query.mockRestore();
    await store.close();
    const client = new Client(url);
    await client.connect();
    let most = 0;
    for (const [text, values] of sent) {
      const { rows } = await client.query(`explain (analyze, buffers, format json) ${text}`, values);
      const plan = rows[0]['QUERY PLAN'][0].Plan;
      most = Math.max(most, plan['Shared Hit Blocks'] + plan['Shared Read Blocks']);
    }
    await client.end();
    return most;
  };
  const [few, many] = [await blocks(100), await blocks(100_000)];
  expect(few).toBeGreaterThan(0);
  expect(many).toBeLessThanOrEqual(few + 5);
});
