import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { StoreError } from '../../src/core/errors';
import { openStore } from '../../src/store/open';
import { acquire, append, file, fill, LONG, runRecord, save, write } from '../store/contract';
import { freePort, queryPostgres, startPostgres, type TestPostgres } from '../support/postgres';
import { startRelay } from './relay';

let server: TestPostgres;
let url: string;
const opened: { close(): Promise<void> }[] = [];

function open(location = url) {
  const store = openStore(location);
  opened.unshift(store);
  return store;
}

async function openThroughRelay() {
  const relay = await startRelay(url);
  opened.unshift(relay);
  const store = open(relay.url);
  await store.listSessions();
  return { relay, store };
}

const tables = async () =>
  (await queryPostgres(url, `select tablename from pg_tables where schemaname = 'public'`)).map((row) => row.tablename);

beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());
beforeEach(async () => void (url = await server.createDatabase()));
afterEach(async () => {
  jest.restoreAllMocks();
  for (const resource of opened.splice(0)) await resource.close();
});

describe('setting up', () => {
  it("happens once when many start together, beside an app's tables and under its strictest isolation", async () => {
    await queryPostgres(url, 'create table events (id integer); create table runs (id integer)');
    const strict = `${url}?options=-c%20default_transaction_isolation%3Dserializable`;
    await Promise.all(Array.from({ length: 8 }, (_, index) => fill(open(strict), { id: `${index}` }, 'text')));
    expect(await open().listRuns({})).toHaveLength(8);
    expect((await tables()).filter((name) => !String(name).startsWith('toolhand_')).sort()).toEqual(['events', 'runs']);
  });

  it('keeps stores in different schemas apart', async () => {
    await fill(open(), { id: 'log' }, 'text');
    await queryPostgres(url, 'create schema staging');
    expect(await open(`${url}?options=-c%20search_path%3Dstaging`).listRuns({})).toEqual([]);
  });

  it('needs no right to create tables once they are there', async () => {
    await open().listSessions();
    await queryPostgres(url, 'create role app login');
    await queryPostgres(url, 'grant select, insert, update, delete on all tables in schema public to app');
    await fill(open(url.replace('postgres@', 'app@')), { id: 'log' }, 'text');
  });

  it('refuses a newer format by name, and changes nothing', async () => {
    await fill(open(), { id: 'log' }, 'text');
    await queryPostgres(url, 'insert into toolhand_format values (99)');
    await expect(open().deleteLog('log')).rejects.toThrow(/format 99.*format 3\. Upgrade toolhand/);
    expect(await queryPostgres(url, 'select event from toolhand_events')).toEqual([{ event: '"text"' }]);
  });

  it("refuses another program's table of one of our names", async () => {
    await queryPostgres(url, 'create table toolhand_runs (id integer)');
    await expect(open().listSessions()).rejects.toThrow('not a toolhand store, and has a table "toolhand_runs"');
    expect(await tables()).toEqual(['toolhand_runs']);
  });

  it('refuses a read-only database', async () => {
    await open().listSessions();
    const store = open(`${url}?options=-c%20default_transaction_read_only%3Don`);
    await expect(store.listSessions()).rejects.toThrow('It is read-only');
  });

  it('refuses an encoding that cannot hold all text', async () => {
    const store = open(await server.createDatabase(`encoding 'LATIN1' template template0`));
    await expect(store.listSessions()).rejects.toThrow('encoding LATIN1');
  });

  it('fails without waiting while the server is down, and works once it is up', async () => {
    const store = open();
    await server.restart('fast', () => expect(store.listSessions()).rejects.toThrow('that the server is running'));
    expect(await store.listSessions()).toEqual([]);
  });

  it('shows the password nowhere', async () => {
    for (const location of [
      `postgres://postgres:hunter2@127.0.0.1:${await freePort()}/postgres`,
      `postgresql://postgres:hunter2@127.0.0.1:${server.port}/missing`,
      `postgres://127.0.0.1:${server.port}/postgres?user=nobody&password=hunter2`,
      'postgres://postgres:hunter2@127.0.0.1:port/postgres',
    ]) {
      const store = open(location);
      const error = await store.listSessions().catch((thrown: unknown) => thrown);
      expect(error).toBeInstanceOf(StoreError);
      expect(inspect([error, store], { depth: 20, showHidden: true })).not.toContain('hunter2');
    }
  });
});

it("times leases by the database's clock", async () => {
  const store = open();
  await acquire(store, { id: 'log' }, 'a', LONG);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 10 * LONG);
  expect(await acquire(store, { id: 'log' }, 'b', LONG)).toBeUndefined();
});

it('has no deadlock between commits that name their rows in opposite orders', async () => {
  const store = open();
  const newRuns = [...'abcdef'].map((id) => runRecord(id, { logId: id }));
  await store.commit({ newRuns });
  const runs = newRuns.map((record) => ({ record, from: record.status }));
  const state = [...'abcdef'].map((key) => write('app', key, undefined));
  const commits = [{ runs }, { runs: runs.toReversed() }, { state }, { state: state.toReversed() }];
  await Promise.all(Array.from({ length: 40 }, (_, index) => store.commit(commits[index % 4]!)));
  // The store would retry after a deadlock, so only the server's count shows one. A connection reports it on closing.
  await store.close();
  await sleep(200);
  const statistics = await queryPostgres(
    url,
    'select deadlocks from pg_stat_database where datname = current_database()',
  );
  expect(statistics).toEqual([{ deadlocks: '0' }]);
});

describe('when the answer to a commit is lost', () => {
  it('reports it saved and applies it once, even if others have moved on since', async () => {
    const { relay, store } = await openThroughRelay();
    await acquire(store, { id: 'log' }, 'a', 1);
    const other = open();
    const cut = relay.cutNextCommit('answer', async () => {
      await acquire(other, { id: 'log' }, 'b', LONG, { takeOver: 'a' });
      await other.commit({ ...append(1, ['1'], 'b'), state: [write('app', 'count', 2, 'v2', 'v1')] });
    });
    const commit = { ...append(0, ['0']), newRuns: [runRecord('run')], state: [write('app', 'count', 1)] };
    expect(await Promise.all([save(store, commit), cut])).toEqual(['saved', undefined]);
    expect(await store.readEvents('log', 0)).toEqual(['0', '1']);
    expect(await store.readState(['app'])).toMatchObject([{ value: '2' }]);
  });

  it('still grants the lease', async () => {
    const { relay, store } = await openThroughRelay();
    await fill(store, { id: 'log' }, 'text');
    const [, head] = await Promise.all([relay.cutNextCommit('answer'), acquire(store, { id: 'log' }, 'b', LONG)]);
    expect(head).toMatchObject({ seq: 1, holder: 'b', lease: 'held' });
  });

  it('adds one version of an artifact', async () => {
    const { relay, store } = await openThroughRelay();
    const [, version] = await Promise.all([relay.cutNextCommit('answer'), store.saveArtifact('app', file('a', '1'))]);
    expect([version, await store.saveArtifact('app', file('a', '2'))]).toEqual([0, 1]);
  });
});

it('makes a commit again that never arrived, once the server has ended the transaction left open', async () => {
  const { relay, store } = await openThroughRelay();
  await acquire(store, { id: 'log' }, 'a', LONG);
  const [, outcome] = await Promise.all([relay.cutNextCommit('request'), save(store, append(0, ['0']))]);
  expect([outcome, await store.readEvents('log', 0)]).toEqual(['saved', ['0']]);
});

it('does not take a slow upload for a frozen client', async () => {
  const { relay, store } = await openThroughRelay();
  await store.saveArtifact('app', file('a', 'small'));
  relay.stallNextUpload(5500);
  expect(await store.saveArtifact('app', file('a', 'x'.repeat(2 ** 20)))).toBe(1);
  expect(relay.connections()).toBe(1);
});

it.each(['fast', 'immediate'] as const)('loses and repeats nothing over a %s restart under load', async (mode) => {
  const store = open();
  await store.listSessions();
  let writing = true;
  const writers = [...'abcdefghijkl'].map(async (id) => {
    let turn = 0;
    for (; writing; turn++) {
      expect(await acquire(store, { id }, `${turn}`, 1)).toMatchObject({ seq: turn });
      expect(await save(store, append(turn, [`${turn}`], `${turn}`, id))).toBe('saved');
      expect(await store.saveArtifact('app', file(id, ''))).toBe(turn);
      await store.release(id, `${turn}`);
    }
    expect(turn).toBeGreaterThan(1);
    expect(await store.readEvents(id, 0)).toEqual(Array.from({ length: turn }, (_, index) => `${index}`));
  });
  const restarts = async () => {
    for (let round = 0; round < 2; round++) await sleep(500).then(() => server.restart(mode));
    await sleep(1500);
    writing = false;
  };
  await Promise.all([...writers, restarts()]);
});

it('gives up when the server stays down', async () => {
  const store = open();
  await store.listSessions();
  await server.restart('fast', async () => {
    let now = performance.now();
    jest.spyOn(performance, 'now').mockImplementation(() => (now += 10_000));
    await expect(store.listSessions()).rejects.toThrow(`Cannot use the PostgreSQL store at 127.0.0.1:${server.port}`);
  });
});
