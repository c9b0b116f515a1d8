import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Runner } from '../../src';
import { ConfigError, StoreError } from '../../src/core/errors';
import type { Store } from '../../src/log/store';
import { AMOUNTS, type Amounts } from '../../src/log/usage';
import { BackgroundConnection, Connection } from '../../src/store/sqlite-connection';
import { openStore } from '../../src/store/open';
import { acquire, fill, LONG, runRecord, save, write } from './contract';
import { filesIn, newFolder, newPath, openFile } from './folders';

const stores: Store[] = [];
const open = (location?: string) => stores[stores.push(openStore(location)) - 1]!;
afterEach(async () => {
  jest.restoreAllMocks();
  for (const store of stores.splice(0)) await store.close();
});

async function filled(): Promise<string> {
  const path = newPath();
  const store = open(path);
  await fill(store, { id: 'log', userId: 'ann' }, 'text');
  await store.close();
  return path;
}

const modeOf = (path: string) => (statSync(path).mode & 0o777).toString(8);

it.each([[':memory:'], [undefined]])("accepts an erased run's requestKey again after a day (%s)", async (location) => {
  const store = open(location ?? newPath());
  const commit = { newRuns: [runRecord('run', { requestKey: 'key' })] };
  await save(store, commit);
  await store.deleteLog('log');
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 25 * 3_600_000);
  expect(await save(store, commit)).toBe('saved');
});

it("sums all users' requests on another thread, and creates no file for that", async () => {
  const path = newPath();
  const store = open(path);
  expect({ sums: await store.sumUsage({ byUser: true }), exists: existsSync(path) }).toEqual({
    sums: [],
    exists: false,
  });

  const amounts = Object.fromEntries(AMOUNTS.map((name) => [name, 1])) as Amounts;
  await save(store, {
    usage: ['ann', 'ann', 'bob'].map((userId) => ({ at: 1, userId, kind: { agent: 'A' }, amounts })),
  });
  const onThisThread = jest.spyOn(Connection.prototype, 'run');
  const [sums] = await Promise.all([store.sumUsage({ byUser: true }), store.sumUsage({ byUser: true })]);
  expect(sums.map(({ userId, amounts }) => `${userId} ${amounts.requests}`).sort()).toEqual(['ann 2', 'bob 1']);
  expect(onThisThread).not.toHaveBeenCalled();
});

describe('a location', () => {
  it.each(['', ' ', 'mysql://app:hunter2@db/app', 'host=db password=hunter2', 'postgres://app:1/hunter2@db/app'])(
    'such as "%s" is refused without being quoted',
    (location) => {
      expect(() => openStore(location)).toThrow(ConfigError);
      expect(() => openStore(location)).not.toThrow('hunter2');
    },
  );

  it.each([false, true])('is by default a private folder that git ignores (there before: %s)', async (exists) => {
    const project = newFolder();
    const folder = join(project, '.toolhand');
    if (exists) mkdirSync(folder, { mode: 0o755 });
    const home = process.cwd();
    process.chdir(project);
    const store = open();
    process.chdir(home);
    await fill(store, { id: 'log' }, 'text');
    expect(modeOf(folder)).toBe('700');
    expect(['', '-wal', '-shm'].map((side) => modeOf(join(folder, `store.db${side}`)))).toEqual(['600', '600', '600']);
    execFileSync('git', ['init', '--quiet'], { cwd: project });
    expect(execFileSync('git', ['status', '--porcelain'], { cwd: project, encoding: 'utf8' })).toBe('');
  });

  it('gets its missing folders, and leaves the ones that were there alone', async () => {
    const folder = newFolder();
    chmodSync(folder, 0o755);
    await fill(open(join(folder, 'a.db')), { id: 'log' }, 'text');
    await fill(open(join(folder, 'deep', 'er', 'b.db')), { id: 'log' }, 'text');
    expect([modeOf(folder), modeOf(join(folder, 'deep'))]).toEqual(['755', '700']);
    expect(readdirSync(folder)).not.toContain('.gitignore');
  });

  it('is not created by reading or by deleting a log, and is seen once another store creates it', async () => {
    const folder = newFolder();
    const path = join(folder, 'data', 'store.db');
    const store = open(path);
    expect(store.readStateNow!('app', 'key')).toBeUndefined();
    const lists = [store.readState(['app']), store.listRuns({}), store.listSessions(), store.listArtifacts('app')];
    expect((await Promise.all([...lists, store.readEvents('log', 0)])).flat()).toEqual([]);
    await Promise.all([
      store.getRun('run'),
      store.loadArtifact('app', 'a'),
      store.deleteLog('a'),
      store.lastErasure('a'),
    ]);
    expect(readdirSync(folder)).toEqual([]);
    await open(path).commit({ state: [write('app', 'key', 1)] });
    expect(store.readStateNow!('app', 'key')?.value).toBe('1');
  });
});

describe('a file is refused and left as it is when it is', () => {
  const NEWER = 'insert into toolhand_format values (99)';

  it.each<[string, RegExp, (path: string) => unknown]>([
    ['of a newer format', /format 99.*format 3\. Upgrade toolhand/, (path) => openFile(path, NEWER).close()],
    ['no database', /corrupt or no database/, (path) => writeFileSync(path, 'Dear diary,\n')],
    ['cut short', /corrupt or no database/, (path) => truncateSync(path, 10_000)],
    ['overwritten', /corrupt or no database/, (path) => writeFileSync(path, readFileSync(path).fill(7, 4096))],
    ['read-only', /read-only/, (path) => chmodSync(path, 0o444)],
    [
      "another program's",
      /not a toolhand store, and has a table "orders"/,
      (path) => {
        truncateSync(path);
        openFile(path, 'create table orders (id)').close();
      },
    ],
  ])('%s', async (_, message, spoil) => {
    const path = await filled();
    spoil(path);
    const before = filesIn(dirname(path));
    const store = open(path);
    await expect(acquire(store, { id: 'log' })).rejects.toThrow(message);
    await expect(store.listSessions()).rejects.toThrow(path);
    await expect(store.deleteUser('ann')).rejects.toThrow(StoreError);
    expect(() => store.readStateNow!('app', 'key')).toThrow(StoreError);
    await store.close();
    expect(filesIn(dirname(path))).toEqual(before);
  });

  it('of a newer format that only its write-ahead log shows', async () => {
    const [source, path] = [await filled(), newPath()];
    const newer = openFile(source, `pragma journal_mode = wal; ${NEWER}`);
    for (const side of ['', '-wal']) copyFileSync(source + side, path + side);
    newer.close();
    const before = filesIn(dirname(path));
    await expect(open(path).listSessions()).rejects.toThrow('format 99');
    expect(filesIn(dirname(path))).toMatchObject(before);
  });

  it('a folder', () => expect(open(newFolder()).listSessions()).rejects.toThrow('it is not a file'));
});

it('is one whole file once it is closed', async () => {
  const [path, copy] = [await filled(), newPath()];
  expect(readdirSync(dirname(path))).toEqual(['store.db']);
  copyFileSync(path, copy);
  expect(await open(copy).readEvents('log', 0)).toEqual(['"text"']);
});

describe('sharing a file', () => {
  it('lets two stores in one process write at once', async () => {
    const path = newPath();
    const pair = [open(path), open(path)];
    await Promise.all(Array.from({ length: 20 }, (_, index) => fill(pair[index % 2]!, { id: `${index}` }, 'text')));
    expect(await pair[0]!.listRuns({})).toHaveLength(20);
  });

  it("waits for another's transaction without blocking, and reads nothing uncommitted", async () => {
    const path = await filled();
    const other = openFile(
      path,
      `pragma journal_mode = wal; begin immediate; update toolhand_state set value = '"uncommitted"'`,
    );
    const store = open(path);
    const saving = store.commit({ state: [write('log:log', 'key', 'mine', 'v2', 'v1')] });
    expect(await Promise.race([saving, sleep(30, 'waiting')])).toBe('waiting');
    expect(store.readStateNow!('log:log', 'key')?.value).toBe('"text"');
    other.close();
    expect(await saving).toEqual([]);
  });
});

describe('erasure', () => {
  const holds = (path: string, text: string) =>
    Object.values(filesIn(dirname(path)))
      .join()
      .includes(text);

  // Rows of many sizes and owners make SQLite move them between pages, which leaves copies behind.
  it.each(['deleteUser', 'deleteLog'] as const)('by %s leaves no trace in any file', async (erase) => {
    const path = newPath();
    const store = open(path);
    const rows = fc.sample(fc.tuple(fc.nat(19), fc.nat(60)), { seed: 2, numRuns: 1500, unbiased: true });
    const runs = rows.map(([user, size], index) => {
      const id = `<secret ${user}>`;
      return runRecord(`${id}${index % 20}`, { logId: id, userId: id, agent: id.repeat(size) });
    });
    for (let start = 0; start < runs.length; start += 10)
      await store.commit({ newRuns: runs.slice(start, start + 10) });
    for (let user = 0; user < 20; user += 3) {
      const id = `<secret ${user}>`;
      await fill(store, { id, userId: id, sessionId: id }, id.repeat(1000));
      expect(holds(path, id)).toBe(true);
      await store[erase](id);
      expect(holds(path, id)).toBe(false);
    }
  });

  const statementsOfErasure = () => {
    const run = jest.spyOn(BackgroundConnection.prototype, 'run');
    return () => run.mock.calls.map(([{ text }]) => text);
  };

  it('does no work when there is nothing to erase, and rewrites the file once for many, off this thread', async () => {
    const store = open(await filled());
    const ids = [...'abcdef'];
    for (const id of ids) await fill(store, { id }, 'text');
    const statements = statementsOfErasure();
    await Promise.all([store.deleteLog('none'), store.deleteUser('nobody'), store.deleteTenant('none')]);
    expect(statements()).toEqual([]);
    await Promise.all([...ids.map((id) => store.deleteLog(id)), fill(store, { id: 'meanwhile' }, 'text')]);
    expect(statements().filter((text) => text === 'vacuum')).toHaveLength(1);
    expect(await store.listRuns({})).toHaveLength(2);
  });

  it('that was cut short is finished by the next', async () => {
    const path = newPath();
    const store = open(path);
    await fill(store, { id: 'log' }, 'secret');
    const { run } = BackgroundConnection.prototype;
    jest.spyOn(BackgroundConnection.prototype, 'run').mockImplementation(function (this: BackgroundConnection, query) {
      return query.text === 'vacuum' ? Promise.reject(new Error('disk full')) : run.call(this, query);
    });
    await expect(store.deleteLog('log')).rejects.toThrow('copies may remain (disk full)');
    expect(holds(path, 'secret')).toBe(true);
    jest.restoreAllMocks();
    await store.deleteLog('log');
    expect(holds(path, 'secret')).toBe(false);
  });

  it("takes a user's values that were deleted before", async () => {
    const path = newPath();
    const store = open(path);
    await store.commit({ state: [write('user:ann', 'key', 'secret')] });
    await store.commit({ state: [write('user:ann', 'key', undefined, 'v2', 'v1')] });
    await store.deleteUser('ann');
    expect(holds(path, 'secret')).toBe(false);
  });

  it('waits for a reader that still sees the data', async () => {
    const path = newPath();
    const store = open(path);
    await fill(store, { id: 'log', userId: 'ann' }, 'secret');
    const reader = openFile(path, 'begin; select * from toolhand_events');
    const erasing = store.deleteUser('ann');
    expect(await Promise.race([erasing, sleep(30, 'waiting')])).toBe('waiting');
    reader.close();
    await erasing;
    expect(holds(path, 'secret')).toBe(false);
  });
});

it('finds every row through an index, so cost does not grow with the store', async () => {
  const path = await filled();
  const run = jest.spyOn(Connection.prototype, 'run');
  const store = open(path);
  await fill(store, { id: 'other', userId: 'ann' }, 'text');
  const runs = [{ record: runRecord('log'), from: 'running' as const }];
  await store.commit({ runs, state: [write('log:log', 'key', undefined, 'v2', 'v1')] });
  await store.commit({ guard: { logId: 'log', erasure: { userId: 'ann', seen: 0 } } });
  await store.renew([{ logId: 'log', holder: 'a' }], LONG);
  await Promise.all([store.readEvents('log', 0), store.getRun('log'), store.markRuns(['log'], 'followed')]);
  await Promise.all([store.readState(['app', 'log:log']), store.loadArtifact('app', 'a'), store.listArtifacts('app')]);
  await Promise.all([store.readChanges([{ owner: 'app' }]), store.poll([{ logId: 'log', liveAfter: 0 }])]);
  await store.due({ limit: 10, agents: ['Agent'], except: [{ logId: 'other' }] });
  for (const filter of [{}, { userId: 'ann' }, { logId: 'log' }, { userId: 'ann', logId: 'log' }, { after: 'log' }]) {
    await store.listRuns(filter);
    await store.listRuns({ ...filter, status: ['done'] });
  }
  await Promise.all([store.listSessions(), store.listSessions({ userId: 'ann' })]);
  await Promise.all([store.deleteUser('nobody'), store.deleteLog('none'), store.deleteTenant('none')]);

  const connection = run.mock.contexts.at(-1) as Connection;
  const queries = run.mock.calls.map(([query]) => query).filter(({ text }) => /toolhand_(?!format)/.test(text));
  expect(queries.length).toBeGreaterThan(50);
  for (const { text, values } of queries) {
    const plan = connection.run({ text: `explain query plan ${text}`, values }).rows as { detail: string }[];
    const wide = [/SCAN (toolhand_|(run|log|tenant)\b)/];
    if (/(log|user)_id = /.test(text)) wide.push(/by_status|by_time/);
    // A page of sessions is read off an index in order, and never sorted.
    if (text.includes('updated_at desc')) wide.push(/TEMP B-TREE/);
    const steps = plan.filter(({ detail }) => wide.some((pattern) => pattern.test(detail)));
    expect({ text, steps }).toEqual({ text, steps: [] });
  }
});

it("is not opened again by a runner's check for overdue work once the app has closed it", async () => {
  const store = open(await filled());
  const { overdue } = new Runner({ store }).services;
  const due = jest.spyOn(store, 'due');
  await store.close();
  expect({ goesOn: await overdue.check(), queries: due.mock.calls.length }).toEqual({ goesOn: false, queries: 0 });
  await store.listSessions();
  expect({ goesOn: await overdue.check(), queries: due.mock.calls.length }).toEqual({ goesOn: true, queries: 1 });
});
