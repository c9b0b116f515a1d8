import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import type {
  Commit,
  Guard,
  LeaseReply,
  LeaseRequest,
  LogRef,
  Owner,
  Revision,
  RunRecord,
  StateChanges,
  StateWrite,
  Store,
} from '../../src';

export const LONG = 60_000;

export function runRecord(runId: string, fields: Partial<RunRecord> = {}): RunRecord {
  const defaults = { logId: 'log', agent: 'Agent', approvals: [], checkpoint: 0, start: 0, createdAt: 1.8e12 };
  return { runId, status: 'running', ...defaults, ...fields };
}

function change(runId: string, from: RunRecord['status'], fields: Partial<RunRecord> = {}) {
  return { record: runRecord(runId, fields), from };
}

export function write(owner: Owner, key: string, value: unknown, version = 'v1', expected?: string): StateWrite {
  return { owner, key, value: JSON.stringify(value), version, expected };
}

export function file(name: string, text: string) {
  return { name, mimeType: 'text/plain', data: Buffer.from(text) };
}

export function append(seq: number, events: string[], holder = 'a', id = 'log'): Commit {
  return { log: { id, holder, seq, events } };
}

/** Asks for a log's lease, creating the log. Gives the head if it was granted. */
export async function acquire(store: Store, log: LogRef, holder = 'a', ttlMs = LONG, more: Partial<LeaseRequest> = {}) {
  const { head } = (await store.acquire({ log, holder, ttlMs, create: true, ...more })) as LeaseReply;
  return head?.holder === holder ? head : undefined;
}

/** Commits, and gives `saved` or the refusal. */
export async function save(store: Store, commit: Commit) {
  const outcome = await store.commit(commit);
  return typeof outcome === 'string' ? outcome : 'saved';
}

/** Gives a log one of everything that it can own, each holding `text`. */
export async function fill(store: Store, log: LogRef, text: string): Promise<void> {
  const { seq } = (await acquire(store, log, 'a', LONG))!;
  const outcome = await save(store, {
    ...append(seq, [JSON.stringify(text)], 'a', log.id),
    newRuns: [runRecord(`${log.id}${seq || ''}`, { logId: log.id, userId: log.userId, agent: text })],
    state: [write(`log:${log.id}`, `key${seq || ''}`, text)],
  });
  expect(outcome).toBe('saved');
  await store.saveArtifact(`log:${log.id}`, file('file', text));
  await store.release(log.id, 'a');
}

/** Text of 1,000 units that does not compress, as PostgreSQL would do to fit it in an index. */
const dense = String.fromCharCode(...fc.sample(fc.integer({ min: 0x4e00, max: 0x9fff }), { seed: 1, numRuns: 999 }));

export const AWKWARD_IDS = [
  ...['', ' ', 'a', 'A', 'a ', 'a:b', 'a/b', '../a', 'a%', 'a_', '1', '01', '1.0', 'null', 'app', '__proto__'],
  ...['\0', 'a\0', 'a\0b', '\\u0000', '\ud800', '\ud801', '\udc00', '\ufffd', '\ufeffa', '😀', '\u00e9', 'e\u0301'],
  ...['"', '\\', '?', '$now', "'; drop table toolhand_logs; --", `${dense}a`, `${dense}b`, '\0'.repeat(1000)],
  dense.slice(0, 256),
];

/** What every store must do, and so must a tenant's. `create` gives a new, empty one. */
export function storeContract(create: () => Store | Promise<Store>): void {
  let root: Store;
  const open = async () => (root = await create());
  describe('without a tenant', () => rules(open, undefined));

  describe('for a tenant whose neighbours use the same ids', () => {
    const neighbours = () => [root, root.tenant('acme2')];
    const theirs = () => Promise.all([everythingIn(root, undefined), everythingIn(root, 'acme2')]);
    let before: unknown;
    rules(
      async () => {
        await open();
        for (const neighbour of neighbours()) await populate(neighbour);
        before = await theirs();
        return root.tenant('acme');
      },
      'acme',
      async () => expect(await theirs()).toEqual(before),
    );

    it('is erased whole, and stops those who began before', async () => {
      const tenant = root.tenant('acme');
      const empty = await everythingIn(root, 'acme');
      await populate(tenant);
      const guard = { erasure: { userId: 'ann', seen: await tenant.lastErasure('ann') } };
      await root.deleteTenant('acme');
      expect(await everythingIn(root, 'acme')).toEqual(empty);
      expect(await save(tenant, { guard, state: [write('app', 'key', 1)] })).toBe('fenced');
      expect(await Promise.all(neighbours().map((store) => store.lastErasure('ann')))).toEqual([0, 0]);
    });
  });
}

const OWNERS: Owner[] = ['app', 'credentials:ann', 'user:ann', 'log:log'];

/** Gives a store one of everything, under the ids that the tests use most. */
async function populate(store: Store): Promise<void> {
  await fill(store, { id: 'log', sessionId: 'session', userId: 'ann' }, 'neighbour');
  await save(store, {
    newRuns: [runRecord('run')],
    state: [write('app', 'key', 0), write('user:ann', 'key', 0), write('credentials:ann', 'key', 0)],
  });
  await store.saveArtifact('user:ann', file('file', 'neighbour'));
  await store.appendLive('log', 'a', { position: 1, text: '"neighbour"' });
  await store.markRuns(['run'], 'cancelled');
}

function everythingIn(root: Store, tenantId: string | undefined) {
  const store = tenantId ? root.tenant(tenantId) : root;
  return Promise.all([
    ...[store.readEvents('log', 0), root.poll([{ tenantId, logId: 'log', liveAfter: 0 }]), store.listSessions()],
    ...[store.listRuns({}), store.readState(OWNERS)],
    ...OWNERS.flatMap((owner) => [store.listArtifacts(owner), store.loadArtifact(owner, 'file')]),
  ]);
}

function rules(
  create: () => Promise<Store>,
  tenantId: string | undefined,
  checkAfterwards?: () => Promise<void>,
): void {
  let store: Store;
  beforeEach(async () => void (store = await create()));
  afterEach(() => Promise.resolve(checkAfterwards?.()).finally(() => store.close()));

  const log = { id: 'log' };
  const values = async (owner: Owner) => (await store.readState([owner])).map(({ value }) => JSON.parse(value));
  const runIds = async (filter = {}) => (await store.listRuns(filter)).map(({ runId }) => runId);
  const contents = async (id: string) => [
    ...(await store.readEvents(id, 0)),
    ...(await store.listRuns({ logId: id })),
    ...(await store.readState([`log:${id}`])),
    ...(await store.listArtifacts(`log:${id}`)),
  ];

  const address = { tenantId, logId: 'log' };
  const headOf = async (liveAfter?: number) => (await store.poll([{ ...address, liveAfter }]))[0];
  const line = async () => (await headOf())!.line.map(({ runId, claim }) => `${runId} ${claim}`);
  const renew = (holder: string) => store.renew([{ ...address, holder }], LONG);
  const reserve = (runId: string, ttlMs = LONG, fields = {}) =>
    acquire(store, log, `lease ${runId}`, ttlMs, {
      reserve: { run: runRecord(runId, { status: 'reserved', ...fields }), claimant: `claim ${runId}` },
    });
  const due = async (filter = {}) =>
    (await store.due({ limit: 100, ...filter })).filter((run) => run.tenantId === tenantId).map(({ runId }) => runId);

  describe('leases', () => {
    it('go to one holder at a time, who gets the events that it lacks', async () => {
      const { epoch } = (await acquire(store, log))!;
      await save(store, { log: { id: 'log', holder: 'a', seq: 0, events: ['0', '1'], checkpoint: 1 } });
      await save(store, append(2, ['2']));
      await store.release('log', 'b');
      const ask = (known?: LeaseRequest['known']) => store.acquire({ log, holder: 'b', ttlMs: LONG, known });
      expect(await ask()).toMatchObject({ head: { holder: 'a', lease: 'held' }, events: [] });
      await store.release('log', 'a');
      expect(await ask()).toMatchObject({ head: { holder: 'b', seq: 3, checkpoint: 1, epoch }, events: ['1', '2'] });
      expect(await ask({ epoch, seq: 2 })).toMatchObject({ events: ['2'] });
      expect(await ask({ epoch, seq: 0 })).toMatchObject({ events: ['1', '2'] });
      expect(await ask({ epoch: 'other', seq: 3 })).toMatchObject({ events: ['1', '2'] });
    });

    it('create no log unless asked to, and one that is created again has a new epoch', async () => {
      expect(await acquire(store, log, 'a', LONG, { create: false })).toBeUndefined();
      expect(await headOf()).toBeUndefined();
      const { epoch } = (await acquire(store, log))!;
      await store.deleteLog('log');
      expect((await acquire(store, log))!.epoch).not.toBe(epoch);
    });

    it('go to exactly one of many who ask at once', async () => {
      const heads = await Promise.all([...'abcdefgh'].map((holder) => acquire(store, log, holder)));
      expect(heads.filter(Boolean)).toHaveLength(1);
    });

    it('lapse, and then go only to one who names their holder', async () => {
      await acquire(store, log, 'a', 1);
      await sleep(10);
      expect(await save(store, append(0, ['0']))).toBe('saved');
      expect(await acquire(store, log, 'b')).toBeUndefined();
      expect(await acquire(store, log, 'b', LONG, { takeOver: 'c' })).toBeUndefined();
      expect(await acquire(store, log, 'b', LONG, { takeOver: 'a' })).toMatchObject({ seq: 1 });
      expect(await save(store, append(1, ['1']))).toBe('fenced');
    });

    it('can be renewed after lapsing, but stay free after a release', async () => {
      await acquire(store, log, 'a', 1.5);
      await save(store, append(0, ['0']));
      await sleep(10);
      await renew('b');
      expect(await headOf()).toMatchObject({ lease: 'lapsed' });
      await renew('a');
      expect(await acquire(store, log, 'b', LONG, { takeOver: 'a' })).toBeUndefined();
      await store.release('log', 'a');
      await renew('a');
      expect(await headOf()).toMatchObject({ lease: 'free' });
    });

    it('are extended or released by a commit', async () => {
      const progress = (seq: number, release = false) =>
        save(store, { log: { ...append(seq, ['0']).log!, ttlMs: LONG, release } });
      await acquire(store, log, 'a', 1);
      await sleep(10);
      await progress(0);
      expect(await headOf()).toMatchObject({ seq: 1, lease: 'held' });
      await progress(1, true);
      await progress(2);
      expect(await headOf()).toMatchObject({ seq: 3, lease: 'free' });
    });
  });

  describe('a line', () => {
    it('is in the order of arrival, whatever the clocks of its runs say', async () => {
      await reserve('a', LONG, { createdAt: 9 });
      await save(store, { newRuns: [runRecord('b', { status: 'queued', createdAt: 5 })] });
      await reserve('c', LONG, { createdAt: 1 });
      expect(await line()).toEqual(['a held', 'b free', 'c held']);
      await expect(reserve('b')).resolves.toBeUndefined();
      expect(await line()).toHaveLength(3);
    });

    it('has a scheduled run from the time at which it is due', async () => {
      const dueAt = Date.now() + 1000;
      await save(store, { newRuns: [runRecord('later', { status: 'queued', dueAt })] });
      await save(store, { newRuns: [runRecord('never', { status: 'queued', dueAt: dueAt + 1e9 })] });
      await save(store, { newRuns: [runRecord('before', { status: 'queued' })] });
      const wasEarly = Date.now() < dueAt;
      await sleep(dueAt + 20 - Date.now());
      await save(store, { newRuns: [runRecord('after', { status: 'queued' })] });
      const { line } = (await headOf())!;
      expect(line.filter(({ isEarly }) => isEarly)).toMatchObject([{ runId: 'never' }]);
      const first = wasEarly ? ['before', 'later'] : [expect.any(String), expect.any(String)];
      expect(line.map(({ runId }) => runId)).toEqual([...first, 'after', 'never']);
    });

    it('keeps a claim while its run is queued, and renews it', async () => {
      await reserve('a', 1);
      await save(store, { runs: [change('a', 'reserved', { status: 'queued' })] });
      await sleep(10);
      expect(await line()).toEqual(['a lapsed']);
      await renew('claim a');
      expect(await line()).toEqual(['a held']);
      await store.release('log', 'claim a');
      await renew('claim a');
      expect(await line()).toEqual(['a free']);
    });

    it('hides a reservation, and has no trace of one that is released', async () => {
      await reserve('a');
      expect([await runIds(), await runIds({ status: ['reserved'] })]).toEqual([[], ['a']]);
      await store.release('log', 'claim a');
      await store.release('log', 'lease a');
      expect([await store.getRun('a'), await headOf()]).toEqual([undefined, undefined]);
    });

    it('says which runs are due and held by nobody', async () => {
      const queued = (runId: string, fields = {}) => runRecord(runId, { status: 'queued', logId: runId, ...fields });
      const ended = { status: 'done' };
      const newRuns = [queued('a'), queued('b', { agent: 'Other' }), queued('c', { dueAt: 4e12 }), queued('d', ended)];
      for (const run of [...newRuns, queued('e', { status: 'paused', dueAt: 1 })])
        await save(store, { newRuns: [run] });
      await reserve('claimed');
      await store.release('log', 'lease claimed');
      expect(await due()).toEqual(['a', 'b', 'e']);
      expect(await due({ agents: ['Agent'], except: [{ tenantId, logId: 'e' }] })).toEqual(['a']);
      expect(await due({ waitedMs: LONG })).toEqual([]);
      expect(await runIds({ status: ['queued'], unheld: true })).toEqual(['a', 'b']);
      await acquire(store, { id: 'a' });
      expect([await due(), await runIds({ status: ['queued'], unheld: true })]).toEqual([['b', 'e'], ['b']]);
    });
  });

  it("passes live text from a log's holder to anyone, in order, until it lets go", async () => {
    const [first, second] = [1.8e12, 1.8e12 + 0.5].map((position) => ({ position, text: `"${position}"` }));
    await acquire(store, log);
    await save(store, append(0, ['0']));
    for (const batch of [first!, second!]) await store.appendLive('log', 'a', batch);
    await store.appendLive('log', 'b', { position: 2e12, text: '"stale"' });
    const live = async (after?: number) => (await headOf(after))!.live;
    expect([await live(0), await live(1.8e12), await live()]).toEqual([[first, second], [second], []]);
    await store.release('log', 'a');
    expect(await live(0)).toEqual([]);
  });

  describe('commits', () => {
    it('append events that come back as the same text, by range', async () => {
      const events = [{ b: 1, a: '\0\ud800😀' }, 'x'.repeat(100_000), ...Array(10).keys()].map((e) =>
        JSON.stringify(e),
      );
      await acquire(store, log, 'a', LONG);
      await save(store, append(0, events.slice(0, 3)));
      await save(store, append(3, events.slice(3)));
      expect(await store.readEvents('log', 0)).toEqual(events);
      expect(await store.readEvents('log', 2, 11)).toEqual(events.slice(2, 11));
      expect(await store.readEvents('log', 0, 0)).toEqual([]);
      expect(await store.readEvents('log', 12, Infinity)).toEqual([]);
    });

    it.each<[string, string, Commit]>([
      ['fenced', 'another holder', append(1, ['1'], 'b')],
      ['fenced', 'an earlier position', append(0, ['1'])],
      ['fenced', 'a guard at a later position', append(2, [])],
      ['fenced', 'an unknown log', append(0, ['1'], 'a', 'other')],
      ['fenced', 'a run in another status', { runs: [change('log', 'queued', { status: 'done' })] }],
      ['fenced', 'a run that is gone', { runs: [change('other', 'running')] }],
      ['duplicate', 'a run id that is taken', { newRuns: [runRecord('log')] }],
      ['stale', 'another version', { state: [write('app', 'a', 1), write('log:log', 'key', 2, 'v2', 'v0')] }],
      ['stale', 'a key that should be absent', { state: [write('log:log', 'key', 2, 'v2')] }],
      ['stale', 'deleting a key that should be absent', { state: [write('log:log', 'key', undefined)] }],
      ['stale', 'a key that should be there', { state: [write('app', 'a', 2, 'v2', 'v1')] }],
    ])('are %s, and change nothing, for %s', async (outcome, _, fault) => {
      await fill(store, log, 'first');
      const before = await contents('log');
      const valid = {
        ...append(1, ['1']),
        newRuns: [runRecord('new')],
        runs: [change('log', 'running', { status: 'done' })],
        state: [write('app', 'a', 1)],
      };
      expect(await save(store, { ...valid, ...fault })).toBe(outcome);
      expect([await contents('log'), await values('app')]).toEqual([before, []]);
      expect(await save(store, valid)).toBe('saved');
    });

    it('let one of many take a position, a run id or a key', async () => {
      await acquire(store, log, 'a', LONG);
      for (const commit of [append(0, ['0']), { newRuns: [runRecord('run')] }, { state: [write('app', 'key', 1)] }]) {
        const outcomes = await Promise.all(Array.from({ length: 8 }, () => save(store, commit)));
        expect(outcomes.filter((outcome) => outcome === 'saved')).toHaveLength(1);
      }
    });
  });

  describe('runs', () => {
    it('are replaced whole, and listed without their request', async () => {
      await save(store, { newRuns: [runRecord('run', { status: 'queued', request: '"hello"' })] });
      expect([(await store.getRun('run'))!.request, (await store.listRuns({}))[0]!.request]).toEqual([
        '"hello"',
        undefined,
      ]);
      const approvals = [{ callId: 'call', toolName: 'refund', arguments: { note: '\0' } }];
      const paused = runRecord('run', { status: 'paused', approvals });
      await save(store, { runs: [{ record: paused, from: 'queued' }] });
      expect(await store.getRun('run')).toEqual(paused);
      expect(await store.listRuns({ status: ['paused'], logId: 'log' })).toEqual([paused]);
      expect(await store.listRuns({ status: ['queued'] })).toEqual([]);
      expect(await store.getRun('other')).toBeUndefined();
    });

    it('are listed newest first, by no clock of theirs, under any filter', async () => {
      await save(store, { newRuns: [runRecord('b', { createdAt: 9 })] });
      await save(store, { newRuns: [runRecord('c', { createdAt: 5, userId: 'ann', status: 'done' })] });
      await save(store, { newRuns: [runRecord('a', { createdAt: 5, userId: 'bob', logId: 'other' })] });
      await save(store, { newRuns: [runRecord('d', { createdAt: 5, userId: 'ann', status: 'paused' })] });
      expect(await runIds()).toEqual(['d', 'a', 'c', 'b']);
      expect(await runIds({ limit: 2 })).toEqual(['d', 'a']);
      expect(await runIds({ status: ['running', 'paused', 'running'] })).toEqual(['d', 'a', 'b']);
      expect(await runIds({ status: ['running'], limit: 1 })).toEqual(['a']);
      expect(await runIds({ userId: 'ann' })).toEqual(['d', 'c']);
      expect(await runIds({ logId: 'log', status: ['done', 'running'], limit: 1 })).toEqual(['c']);
      expect([await runIds({ status: [] }), await runIds({ limit: 0 })]).toEqual([[], []]);
    });

    it('come in pages, and by agent', async () => {
      for (const [index, id] of [...'abcde'].entries()) {
        const fields = { createdAt: 1.8e12 + (index >> 1), agent: `${index % 2}` };
        await save(store, { newRuns: [runRecord(id, { ...fields, status: index % 3 ? 'done' : 'paused' })] });
      }
      expect(await runIds({ after: 'e', limit: 2 })).toEqual(['d', 'c']);
      expect(await runIds({ after: 'd', agent: '0' })).toEqual(['c', 'a']);
      expect([await runIds({ after: 'a' }), await runIds({ after: 'unknown' })]).toEqual([[], []]);
    });

    it('keep their marks through changes', async () => {
      await save(store, { newRuns: [runRecord('run'), runRecord('other')] });
      await Promise.all([store.markRuns(['run'], 'followed'), store.markRuns(['unknown'], 'cancelled')]);
      expect(await save(store, { unlessCancelled: 'run' })).toBe('saved');
      await store.markRuns(['unknown', 'run'], 'cancelled');
      await save(store, { runs: [change('run', 'running', { start: 1 })] });
      expect((await headOf())!.line).toMatchObject([
        { runId: 'run', cancelled: true, followed: true },
        { runId: 'other', cancelled: false, followed: false },
      ]);
      expect(await save(store, { unlessCancelled: 'run', state: [write('app', 'key', 1)] })).toBe('cancelled');
      expect(await values('app')).toEqual([]);
    });
  });

  it('gives each session once over its pages, even as the one at the cursor goes', async () => {
    for (const id of 'abcdefg') await fill(store, { id, sessionId: id, userId: 'ann' }, 'text');
    const first = await store.listSessions({ limit: 3 });
    await store.deleteLog('e');
    const rest = await store.listSessions({ userId: 'ann', after: first.at(-1)!.cursor });
    expect([...first, ...rest].map(({ id }) => id).join('')).toBe('gfedcba');
  });

  it("keeps a session's first title until it is renamed", async () => {
    const titled = (seq: number, title: string) => save(store, { log: { ...append(seq, ['0']).log!, title } });
    await acquire(store, { id: 'log', sessionId: 'session' }, 'a', LONG);
    expect(await store.renameLog('log', 'too soon')).toBe(false);
    await titled(0, 'first');
    await titled(1, 'second');
    expect(await store.listSessions()).toMatchObject([{ title: 'first' }]);
    expect([await store.renameLog('log', '"\0\ud800'), await store.renameLog('other', 'x')]).toEqual([true, false]);
    expect(await store.listSessions()).toMatchObject([{ title: '"\0\ud800' }]);
  });

  it('lists the sessions that have events, most recently used first', async () => {
    const first = { id: '1', sessionId: 'first', userId: 'ann' };
    const others = [{ id: '2', sessionId: 'second', userId: 'ann' }, { id: '3', sessionId: 'third' }, { id: '4' }];
    for (const ref of [first, ...others, first]) await fill(store, ref, 'text');
    await acquire(store, { id: '5', sessionId: 'unused', userId: 'ann' }, 'a', LONG);
    const sessions = await store.listSessions();
    expect(sessions.map(({ id, userId }) => `${userId}/${id}`)).toEqual(['ann/first', 'undefined/third', 'ann/second']);
    expect(Math.abs(sessions[0]!.updatedAt - Date.now())).toBeLessThan(LONG);
    expect(await store.listSessions({ userId: 'ann' })).toEqual([sessions[0], sessions[2]]);
  });

  describe('state', () => {
    it('is written, replaced and deleted by version', async () => {
      await save(store, { state: [write('app', 'key', 1), write('user:ann', 'key', 2), write('log:ann', 'key', 3)] });
      const state = [
        write('app', 'key', null, 'v2', 'v1'),
        write('user:ann', 'key', undefined, 'v2', 'v1'),
        write('app', 'absent', undefined),
      ];
      expect(await save(store, { state })).toBe('saved');
      const entry = { owner: 'app', key: 'key', value: 'null', version: 'v2' };
      expect(await store.readState(['app', 'user:ann', 'app'])).toEqual([entry]);
      expect(await store.readState([])).toEqual([]);
      if (!store.readStateNow) return;
      expect([store.readStateNow('app', 'key'), store.readStateNow('user:ann', 'key')]).toEqual([entry, undefined]);
    });

    it('gives changes that bring a copy from any earlier cursor up to date', async () => {
      const copies = [0, 1, 2].map(() => ({
        cursor: undefined as Revision | undefined,
        map: new Map<string, string>(),
      }));
      const steps = fc.sample(fc.tuple(fc.nat(2), fc.nat(19), fc.nat(2)), { seed: 4, numRuns: 80, unbiased: true });
      for (const [index, [key, action, reader]] of steps.entries()) {
        const expected = (await store.readState(['log:log'])).find((entry) => entry.key === `${key}`)?.version;
        const value = action < 10 ? undefined : index;
        if (action === 0) await store.deleteLog('log');
        else await save(store, { state: [write('log:log', `${key}`, value, `v${index}`, expected)] });

        const copy = copies[reader]!;
        const read = [{ owner: 'log:log', since: copy.cursor }] as const;
        const [changes] = index % 2 ? await store.readChanges(read) : await store.commit({ read });
        const { at: cursor, entries, deleted } = changes as StateChanges;
        for (const name of deleted ?? copy.map.keys()) copy.map.delete(name);
        for (const entry of entries) copy.map.set(entry.key, entry.value);
        copy.cursor = cursor;
        expect(copy.map).toEqual(new Map((await store.readState(['log:log'])).map((one) => [one.key, one.value])));
        const [again] = await store.readChanges([{ owner: 'log:log', since: cursor }]);
        if (store.shared) expect(again!.entries).toEqual([]);
      }
    });

    it('loses no update when writers take the same keys in opposite orders', async () => {
      const increment = async (writer: number) => {
        for (let outcome; outcome !== 'saved';) {
          const entries = await store.readState(['app']);
          const state = (writer % 2 ? ['x', 'y'] : ['y', 'x']).map((key) => {
            const entry = entries.find((candidate) => candidate.key === key);
            return write('app', key, Number(entry?.value ?? 0) + 1, `v${writer}`, entry?.version);
          });
          outcome = await save(store, { state });
        }
      };
      await Promise.all(Array.from({ length: 16 }, (_, writer) => increment(writer)));
      expect(await values('app')).toEqual([16, 16]);
    });
  });

  describe('artifacts', () => {
    it('keep every version, byte for byte', async () => {
      const data = Uint8Array.from({ length: 300 }, (_, index) => index).subarray(10);
      const expected = Buffer.from(data);
      expect(await store.saveArtifact('app', { name: 'b', mimeType: 'image/png', data })).toBe(0);
      expect(await store.saveArtifact('app', file('b', ''))).toBe(1);
      await store.saveArtifact('app', file('a', 'text'));
      data.fill(0);
      (await store.loadArtifact('app', 'b', 0))!.data.fill(0);
      expect(expected.equals((await store.loadArtifact('app', 'b', 0))!.data)).toBe(true);
      expect(await store.loadArtifact('app', 'b')).toEqual({ ...file('b', ''), version: 1, size: 0 });
      expect(await store.listArtifacts('app')).toEqual(['a', 'b']);
      for (const version of [2, -1, 0.5, NaN]) expect(await store.loadArtifact('app', 'b', version)).toBeUndefined();
      expect(await store.loadArtifact('user:app', 'b')).toBeUndefined();
    });

    it('give any range of their bytes, and lose one version at a time', async () => {
      const data = Buffer.from(Array.from({ length: 700_000 }, (_, index) => index % 251));
      await store.saveArtifact('app', file('a', 'old'));
      await store.saveArtifact('app', { ...file('a', ''), data, index: '[1]' });
      const edges = [0, 2 ** 18 - 1, 2 ** 18, 2 ** 19 + 1, 700_000, 800_000];
      for (const [start, end] of edges.flatMap((from) => edges.filter((to) => to >= from).map((to) => [from, to]))) {
        const part = (await store.loadArtifact('app', 'a', undefined, { start: start!, end: end! }))!;
        expect([data.subarray(start, end).equals(part.data), part.size, part.index]).toEqual([true, 700_000, '[1]']);
      }
      await store.deleteArtifact('app', 'a', 1);
      expect(await store.loadArtifact('app', 'a')).toMatchObject({ version: 0, size: 3 });
      expect(await store.saveArtifact('app', { ...file('a', ''), data })).toBe(1);
      expect(data.equals((await store.loadArtifact('app', 'a'))!.data)).toBe(true);
    });

    it('get a version each when saved at once', async () => {
      const texts = [...'abcdefghijkl'];
      const versions = await Promise.all(texts.map((text) => store.saveArtifact('app', file('name', text))));
      expect(versions.toSorted((a, b) => a! - b!)).toEqual([...texts.keys()]);
      const loaded = await Promise.all(versions.map((version) => store.loadArtifact('app', 'name', version)));
      expect(loaded.map((artifact) => String(artifact!.data))).toEqual(texts);
    });
  });

  describe('erasure', () => {
    let attempts = 0;
    const attempt = (guard: Guard) =>
      Promise.all([
        save(store, { guard, state: [write('user:ann', `${++attempts}`, 1)] }),
        store.saveArtifact('user:ann', file(`${attempts}`, 'text'), guard),
      ]);

    it('refuses a guarded write after it, and no other', async () => {
      const since = async (userId: string) => ({ erasure: { userId, seen: await store.lastErasure(userId) } });
      await fill(store, { id: 'log', userId: 'ann' }, 'text');
      const guards = [{ logId: 'log' }, { logId: 'log', holder: 'a' }, await since('ann')];
      await store.deleteUser('bob');
      for (const guard of guards) expect(await attempt(guard)).toEqual(['saved', 0]);
      expect(await attempt({ logId: 'log', holder: 'b' })).toEqual(['fenced', undefined]);
      await store.deleteUser('ann');
      for (const guard of guards) expect(await attempt(guard)).toEqual(['fenced', undefined]);
      expect(await attempt(await since('ann'))).toEqual(['saved', 0]);
    });

    it('leaves nothing of guarded writes that race it', async () => {
      for (let round = 0; round < 3; round++) {
        await acquire(store, { id: 'log', userId: 'ann' }, 'a', LONG);
        const guards = [{ logId: 'log' }, { erasure: { userId: 'ann', seen: await store.lastErasure('ann') } }];
        const writers = [...guards, ...guards].map(async (guard) => {
          while ((await attempt(guard))[0] === 'saved') await sleep(1);
        });
        await Promise.all([...writers, store.deleteUser('ann')]);
        expect([await values('user:ann'), await store.listArtifacts('user:ann')]).toEqual([[], []]);
      }
    });

    it('refuses a new run with the requestKey of one that it took, and leaves no log of it', async () => {
      const run = (runId: string, requestKey: string) => runRecord(runId, { requestKey, status: 'reserved' });
      expect(await save(store, { newRuns: [run('first', 'key'), run('second', 'key')] })).toBe('saved');
      await store.deleteLog('log');
      const reserve = { run: run('copy', 'key'), claimant: 'a' };
      expect(await store.acquire({ log, holder: 'a', ttlMs: LONG, create: true, reserve })).toBe('erased');
      expect(await save(store, { newRuns: [run('copy', 'key')] })).toBe('erased');
      expect(await acquire(store, log, 'a', LONG, { create: false })).toBeUndefined();
      expect(await save(store, { newRuns: [run('first', 'other key')] })).toBe('saved');
    });

    it('takes a log with all that it owns, and fences its holder', async () => {
      await fill(store, { id: 'log', sessionId: 'session', userId: 'ann' }, 'text');
      await fill(store, { id: 'log2' }, 'text');
      await save(store, { state: [write('user:ann', 'key', 1)] });
      await store.deleteLog('log');
      expect([await contents('log'), await store.listSessions(), await values('user:ann')]).toEqual([[], [], [1]]);
      expect(await contents('log2')).toHaveLength(4);
      expect(await save(store, append(1, ['1']))).toBe('fenced');
      expect(await acquire(store, log, 'b', LONG)).toMatchObject({ seq: 0, checkpoint: 0 });
    });

    it('takes everything of one user, queued runs and their files included', async () => {
      for (const userId of ['ann', 'bob']) {
        await fill(store, { id: userId, userId }, 'text');
        await save(store, {
          newRuns: [runRecord(`${userId} later`, { status: 'queued', logId: `${userId} later`, userId })],
          state: [write(`user:${userId}`, 'key', 1), write(`credentials:${userId}`, 'key', 1), write('app', userId, 1)],
        });
        await store.saveArtifact(`user:${userId}`, file('file', 'text'));
        await store.saveArtifact(`log:${userId} later`, file('file', 'text'));
      }
      await store.deleteUser('ann');
      const remains = async (userId: string) => [
        ...(await contents(userId)),
        ...(await contents(`${userId} later`)),
        ...(await values(`user:${userId}`)),
        ...(await values(`credentials:${userId}`)),
        ...(await store.listArtifacts(`user:${userId}`)),
      ];
      expect(await remains('ann')).toEqual([]);
      expect(await remains('bob')).toHaveLength(9);
      expect(await values('app')).toEqual([1, 1]);
    });
  });

  describe('ids, keys and names', () => {
    async function expectDistinct(ids: string[]) {
      for (const id of ids) {
        expect(await acquire(store, { id, userId: id, sessionId: id }, id, LONG)).toMatchObject({
          seq: 0,
          checkpoint: 0,
        });
        const outcome = await save(store, {
          ...append(0, [JSON.stringify(id)], id, id),
          newRuns: [runRecord(id, { logId: id, userId: id })],
          state: [write(`user:${id}`, id, 1, id), write(`log:${id}`, id, 1), write('user:everyone', id, 1)],
        });
        expect(outcome).toBe('saved');
        await store.saveArtifact(`log:${id}`, { ...file(id, ''), mimeType: id });
        await store.saveArtifact('user:everyone', file(id, ''));
      }
      expect(await store.listArtifacts('user:everyone')).toEqual(ids.toSorted());
      expect((await store.readState(['user:everyone'])).map(({ key }) => key).sort()).toEqual(ids.toSorted());
      for (const id of ids) {
        expect(await acquire(store, { id }, id, LONG)).toMatchObject({ seq: 1, holder: id, line: [{ runId: id }] });
        expect(await store.readEvents(id, 0)).toEqual([JSON.stringify(id)]);
        expect(await store.listSessions({ userId: id })).toMatchObject([{ id, userId: id }]);
        expect(await store.listRuns({ userId: id })).toEqual([runRecord(id, { logId: id, userId: id })]);
        expect(await store.readState([`user:${id}`])).toMatchObject([{ owner: `user:${id}`, key: id, version: id }]);
        expect(await store.loadArtifact(`log:${id}`, id)).toMatchObject({ name: id, mimeType: id });
      }
      const erase = (some: string[]) => Promise.all(some.map((id) => store.deleteUser(id)));
      await erase(ids.filter((_, index) => index % 2));
      for (const [index, id] of ids.entries()) expect(await contents(id)).toHaveLength(index % 2 ? 0 : 4);
      await erase([...ids, 'everyone']);
    }

    it('stay distinct and come back exactly, however awkward', () => expectDistinct(AWKWARD_IDS));

    it('stay distinct and come back exactly, for any UTF-16 units', async () => {
      const unit = fc.oneof(fc.nat(0xffff), fc.nat(0x7f), fc.integer({ min: 0xd800, max: 0xdfff }));
      const id = fc.array(unit, { maxLength: 400, size: 'max' }).map((units) => String.fromCharCode(...units));
      await fc.assert(fc.asyncProperty(fc.uniqueArray(id, { maxLength: 4 }), expectDistinct), { seed: 3, numRuns: 10 });
    });
  });

  it('finishes what is under way on closing, closes twice, and opens again', async () => {
    const saves = Array.from({ length: 20 }, (_, index) => save(store, { state: [write('app', `${index}`, 1)] }));
    await Promise.all([store.close(), store.close()]);
    expect(new Set(await Promise.all(saves))).toEqual(new Set(['saved']));
    expect(await values('app')).toHaveLength(20);
  });
}
