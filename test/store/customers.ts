import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  Agent,
  ask,
  BaseAgent,
  Ctx,
  MemoryTools,
  type Model,
  type Question,
  Runner,
  type RunnerOptions,
  type Store,
  Tool,
  ToolContext,
  Toolset,
  type UsageEntry,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { collect, failure, gate } from '../support/run';

@Toolset()
class Tools {
  @Tool({ needsApproval: true }) pay() {}
  @Tool({ needsApproval: () => ({ from: 'app' }) }) async refund(@Ctx() { artifacts }: ToolContext) {
    await artifacts.save('receipt', 'RECEIPT');
  }
  @Tool({ background: true }) report() {
    return new Promise(() => {});
  }
  @Tool() ask(): Question<string> {
    return ask('Why?');
  }
  @Tool() look() {}
  @Tool() async keep(@Ctx() { state, artifacts }: ToolContext, key: string, text: string) {
    state.set(key, `${text}-state`);
    await artifacts.save(key, `${text}-old`);
    await artifacts.save(key, `${text}-new`);
  }
}
@Agent({ toolsets: [Tools, MemoryTools] })
class Clerk extends BaseAgent {}
@Agent({ delegates: () => [Clerk] })
class Boss extends BaseAgent {}

/** A scripted model that calls the tool which the message names. At `prices`, each request costs one dollar. */
const model: Model = {
  name: 'm',
  async respond({ items }) {
    const { role, content } = items.at(-1)!;
    const [, name, args] = (role === 'user' && /^!(\w+) ?(.*)/.exec(content as string)) || [];
    const calls = name ? [call(name, args || '{}')] : [];
    return { text: name ? '' : 'Done.', calls, finish: 'stop', usage: { inputTokens: 600, outputTokens: 200 } };
  },
};
const prices = { m: { input: 1000, output: 2000 } };
const DAY = 86_400_000;
const chat = (id: string, userId = 'ann') => ({ session: { id, userId } });
const soon = () => new Date(Date.now() + 1000);

/** What a runner that serves many tenants must do on any store. */
export function manyCustomers(create: () => Store | Promise<Store>): void {
  let store: Store;
  let runner: Runner;
  let acme: Runner;
  let globex: Runner;
  const open = (options?: RunnerOptions) => new Runner({ model, store, prices, ...options });
  const costs = async (of: Runner, query?: Parameters<Runner['usage']>[0]) =>
    (await of.usage(query)).map(({ tenantId, key, cost }) => [tenantId, key, cost]);
  const total = async (of: Runner, query?: Parameters<Runner['usage']>[0]) => (await of.usage(query))[0]!.cost;
  beforeEach(async () => {
    store = await create();
    runner = open();
    [acme, globex] = [runner.tenant('acme'), runner.tenant('globex')];
  });
  afterEach(() => store.close());

  describe('usage', () => {
    it('is split by tenant, user, agent, model and day', async () => {
      await acme.run(Boss, '!Clerk {"input":"!look"}', chat('a'));
      await acme.run(Clerk, 'Hi', chat('b', 'bob'));
      await globex.run(Clerk, 'Hi', chat('a'));
      await runner.run(Clerk, 'Hi', { session: { id: 'a' } });

      expect(await acme.usage()).toMatchObject([
        { key: undefined, cost: 5, unpriced: 0, usage: { requests: 5, inputTokens: 3000, totalTokens: 4000 } },
      ]);
      expect(await costs(acme, { by: 'agent' })).toEqual([
        ['acme', 'Boss', 2],
        ['acme', 'Clerk', 3],
      ]);
      expect(await costs(acme, { by: 'model', userId: 'bob' })).toEqual([['acme', 'm', 1]]);
      expect(await costs(acme, { by: 'tenant' })).toEqual([['acme', 'acme', 5]]);
      expect(await costs(runner, { by: 'tenant' })).toEqual([
        [undefined, undefined, 1],
        ['acme', 'acme', 5],
        ['globex', 'globex', 1],
      ]);
      expect(await costs(runner, { by: 'user', userId: 'ann', allTenants: true })).toEqual([
        ['acme', 'ann', 4],
        ['globex', 'ann', 1],
      ]);
      expect([await total(runner), await total(runner, { allTenants: true })]).toEqual([1, 7]);
      expect(await runner.tenant('new').usage()).toMatchObject([{ cost: 0, usage: { requests: 0 } }]);
      await expect(acme.usage({ allTenants: true })).rejects.toThrow('cannot see the others');
      await expect(acme.usage({ userId: undefined })).rejects.toThrow('userId must be');
      await expect(acme.usage({ from: '2026-01-01' as never })).rejects.toThrow('from must be a Date');
      await expect(acme.usage({ by: 'toString' as never })).rejects.toThrow('by must be one of');
    });

    it('counts exactly the requests of any period', async () => {
      const time = fc.tuple(fc.integer({ min: 20_000, max: 20_004 }), fc.constantFrom(-1, 0, 1, DAY / 2));
      const moment = time.map(([day, offset]) => day * DAY + offset);
      const times = fc.sample(moment, { numRuns: 40, seed: 1 });
      const none = { inputTokens: 0, outputTokens: 0, totalTokens: 0, cachedTokens: 0, reasoningTokens: 0 };
      const amounts = { ...none, cacheWriteTokens: 0, hourWriteTokens: 0, requests: 1, cost: 1, unpriced: 0 };
      await store.commit({ usage: times.map((at): UsageEntry => ({ at, kind: { agent: 'A' }, amounts })) });
      const check = fc.asyncProperty(moment, moment, async (from, to) => {
        const days = times.filter((at) => at >= from && at < to).map((at) => new Date(at).toISOString().slice(0, 10));
        const rows = await runner.usage({ from: new Date(from), to: new Date(to), by: 'day' });
        expect(rows.flatMap(({ key, cost }) => Array(cost).fill(key))).toEqual(days.sort());
      });
      await fc.assert(check, { seed: 1, numRuns: 60 });
    });

    it('counts a run with no session once, whether or not it pauses', async () => {
      for (const of of [runner, acme]) {
        await of.run(Clerk, '!look');
        const { runId, approvals } = await of.run(Clerk, '!pay');
        const resume = () => of.resume(Clerk, runId, { approve: [approvals[0]!.callId] });
        await resume();
        await resume();
      }
      expect([await total(runner), await total(acme)]).toEqual([2, 4]);
    });

    it('outlasts edits, deleting and pruning, and loses only the name with a user', async () => {
      const { runId } = await acme.run(Clerk, '!look', chat('a'));
      await acme.run(Clerk, 'Edited', { ...chat('a'), rewind: { runId } });
      await acme.run(Clerk, 'Hi', chat('b'));
      await acme.sessions.delete(chat('a').session);
      await runner.sessions.prune({ olderThan: soon() });
      expect(await costs(acme, { by: 'user' })).toEqual([['acme', 'ann', 4]]);
      await acme.sessions.deleteUser('ann');
      expect(await costs(acme, { by: 'user' })).toEqual([['acme', undefined, 4]]);
      expect(await total(acme)).toBe(4);
      await acme.sessions.deleteAll();
      expect(await runner.usage({ by: 'tenant' })).toEqual([]);
    });

    it.each([
      ['user', () => acme.sessions.deleteUser('ann'), [['acme', undefined, 1]]],
      ['tenant', () => acme.sessions.deleteAll(), []],
    ])('does not bring back the name of a %s who was erased during a request', async (_, erase, expected) => {
      const erasing = open({ hooks: [{ aroundModel: (_request, next) => erase().then(() => next()) }] });
      await erasing.tenant('acme').run(Clerk, 'Hi', { userId: 'ann' });
      expect(await costs(runner, { by: 'user', allTenants: true })).toEqual(expected);
    });

    it('keeps the price of the day, and prices later what had none', async () => {
      await acme.run(Clerk, 'Hi', chat('a'));
      const unpriced = open({ prices: {} }).tenant('acme');
      await unpriced.run(Clerk, 'Hi', chat('a'));
      expect(await unpriced.usage()).toMatchObject([{ cost: 1, unpriced: 1 }]);
      const dearer = open({ prices: { m: { input: 10_000, output: 20_000 } } }).tenant('acme');
      expect(await dearer.usage()).toMatchObject([{ cost: 11, unpriced: 0 }]);
    });

    it('counts what a failed run and its retry paid for, and runs that overlap', async () => {
      const run = await acme.start(Clerk, '!look', { ...chat('a'), maxTurns: 1 });
      await failure(run.result());
      await run.retry();
      await run.result();
      await Promise.all([...'bcdefghijk'].map((id) => acme.run(Boss, '!Clerk {"input":"Hi"}', chat(id))));
      const logged = (await acme.runs.list()).reduce((sum, { cost }) => sum + cost!, 0);
      expect({ logged, counted: await total(acme) }).toEqual({ logged: 32, counted: 32 });
    });
  });

  it("lists all tenants' runs in pages, even where they have the same ids", async () => {
    for (const of of [acme, runner, globex]) await of.run(Clerk, '!pay', { ...chat('a'), runId: 'same' });
    const seen: unknown[] = [];
    for (let after: string | undefined; seen.length < 5;) {
      const [next] = await runner.runs.approvals({ allTenants: true, limit: 1, after });
      if (!next) break;
      seen.push(next.tenantId);
      after = next.cursor;
    }
    expect(seen).toEqual(['globex', undefined, 'acme']);
    expect(await runner.runs.list({ allTenants: true, userId: 'ann' })).toHaveLength(3);
    expect(await runner.runs.list({ allTenants: true, ...chat('a') })).toHaveLength(3);
    expect(await runner.runs.list({ allTenants: true, userId: 'bob' })).toEqual([]);
    expect(await acme.runs.list()).toMatchObject([{ tenantId: 'acme' }]);
    await expect(acme.runs.list({ allTenants: true })).rejects.toThrow('cannot see the others');
    await expect(runner.runs.list({ allTenants: true, after: 'same' })).rejects.toThrow('with allTenants too');

    await acme.start(Clerk, 'Due', { ...chat('b'), at: new Date(0) });
    expect(await runner.runs.unfinished({ allTenants: true })).toMatchObject([{ tenantId: 'acme', title: 'Due' }]);
  });

  it('lists the runs of a period', async () => {
    await runner.run(Clerk, 'Before', chat('a'));
    await sleep(5);
    const middle = new Date();
    await sleep(5);
    await runner.run(Clerk, 'After', chat('a'));
    expect(await runner.runs.list({ to: middle })).toMatchObject([{ title: 'Before' }]);
    expect(await runner.runs.list({ from: middle })).toMatchObject([{ title: 'After' }]);
  });

  describe('prune', () => {
    it('covers every tenant and runs without a session, and skips what is not over', async () => {
      for (const of of [runner, acme, globex]) {
        await of.run(Clerk, 'old', chat('old'));
        await (await of.start(Clerk, 'old')).result();
      }
      await acme.run(Clerk, '!pay', chat('waits'));
      await acme.start(Clerk, 'scheduled', { ...chat('later'), at: new Date(Date.now() + DAY) });
      const [asked, answer] = [gate(), gate()];
      const slow = open({ hooks: [{ aroundModel: (_, next) => (asked.open(), answer.opened.then(() => next())) }] });
      const working = slow.run(Clerk, 'at work', chat('busy'));
      await asked.opened;

      expect(await runner.sessions.prune({ olderThan: DAY })).toEqual({ erased: 0, skipped: 0 });
      expect(await globex.sessions.prune({ olderThan: soon() })).toEqual({ erased: 2, skipped: 0 });
      expect(await runner.sessions.prune({ olderThan: soon() })).toEqual({ erased: 4, skipped: 3 });
      answer.open();
      await working;
      const left = await runner.runs.list({ allTenants: true });
      expect(left.map(({ title }) => title)).toEqual(['scheduled', 'at work', '!pay']);
    });

    it('loses no message that arrives meanwhile', async () => {
      const ids = [...'abcdefgh'];
      for (const id of ids) await acme.run(Clerk, 'old', chat(id));
      await sleep(5);
      const olderThan = new Date();
      await sleep(5);
      await Promise.all([runner.sessions.prune({ olderThan }), ...ids.map((id) => acme.run(Clerk, 'new', chat(id)))]);
      expect((await acme.runs.list()).filter(({ title }) => title === 'new')).toHaveLength(ids.length);
    });
  });

  it('covers a call that is set aside: in lists, usage, prune and the export', async () => {
    const { runId } = await acme.run(Boss, '!Clerk {"input":"!refund"}', chat('a'));
    await acme.run(Boss, 'Thanks', chat('a'));
    expect(await runner.sessions.prune({ olderThan: soon() })).toEqual({ erased: 0, skipped: 1 });
    const [approval] = await runner.runs.approvals({ allTenants: true });
    expect(approval).toMatchObject({ tenantId: 'acme', runId, toolName: 'refund' });
    await globex.run(Clerk, '!ask');
    expect(await runner.runs.approvals({ allTenants: true, limit: 1 })).toMatchObject([{ runId }]);
    await globex.sessions.deleteAll();
    await acme.resume(Boss, runId, { approve: [approval!.callId], by: 'MANAGER' });

    const { requests } = (await acme.usage())[0].usage;
    const logged = (await acme.runs.list()).reduce((sum, { cost }) => sum + cost!, 0);
    expect({ requests, logged }).toEqual({ requests: 5, logged: 5 });
    const pieces = await collect(acme.sessions.exportUser('ann'));
    expect(pieces.filter(({ type }) => type === 'file')).toMatchObject([{ sessionId: 'a', name: 'receipt' }]);
    expect(JSON.stringify(pieces.filter(({ type }) => type === 'event'))).toMatch(/"approval_decided"[^}]*MANAGER/);

    expect(await runner.sessions.prune({ olderThan: soon() })).toEqual({ erased: 1, skipped: 0 });
    expect((await collect(acme.sessions.exportUser('ann'))).filter(({ type }) => type !== 'usage')).toEqual([]);
  });

  it('keeps a session whose background call is at work', async () => {
    await acme.run(Clerk, '!report', chat('a'));
    expect(await runner.sessions.prune({ olderThan: soon() })).toEqual({ erased: 0, skipped: 1 });
    await runner.close({ graceMs: 0 });
  });

  it('refuses on the runner itself what only tenants have, and names them', async () => {
    await acme.run(Clerk, 'Hi', chat('a'));
    await globex.run(Clerk, 'Hi', { userId: 'ann' });
    const { sessions } = runner;
    await expect(sessions.deleteUser('ann')).rejects.toThrow(/'acme', 'globex'.*tenant\(id\).sessions.deleteUser/);
    await expect(collect(sessions.exportUser('ann'))).rejects.toThrow('Only tenants have this user');
    await expect(sessions.delete(chat('a').session)).rejects.toThrow("Only tenants have this session: [ 'acme' ]");
    await sessions.deleteUser('nobody');

    await runner.run(Clerk, 'Hi', chat('a'));
    await sessions.deleteUser('ann');
    expect(await runner.runs.list({ allTenants: true })).toMatchObject([{ tenantId: 'acme' }]);
  });

  it("exports all that deleteUser erases, but no credential and nothing of anyone else's", async () => {
    const fill = async (of: Runner, userId: string, mark: string) => {
      const keep = (key: string, text: string) => `!keep ${JSON.stringify({ key, text: `${mark}-${text}` })}`;
      const first = await of.run(Clerk, `${mark}-edited`, {
        ...chat('a', userId),
        metadata: { m: `${mark}-metadata` },
      });
      await of.run(Clerk, keep('own', 'session'), { ...chat('a', userId), rewind: { runId: first.runId } });
      await of.run(Clerk, keep('user:own', 'user'), { userId });
      await of.run(Clerk, `!saveNote {"topic":"t","text":"${mark}-note"}`, { userId });
      await of.run(Clerk, '!pay', { userId, files: [{ name: 'f', data: `${mark}-upload` }] });
      await of.start(Clerk, `${mark}-scheduled`, { ...chat('b', userId), at: new Date(Date.now() + DAY) });
      await of.sessions.rename(chat('a', userId).session, `${mark}-title`);
      const grant = { key: `${mark}-server`, value: '"TOKEN"', version: '1', expected: undefined };
      await of.services.store.commit({ state: [{ owner: `credentials:${userId}`, ...grant }] });
    };
    const exported = async (of: Runner, userId: string) =>
      JSON.stringify(await collect(of.sessions.exportUser(userId)), (key, value) =>
        key === 'base64' ? Buffer.from(value, 'base64').toString() : value,
      );
    await fill(acme, 'ann', 'MINE');
    await fill(acme, 'bob', 'THEIRS');
    await fill(globex, 'ann', 'THEIRS');

    const [mine, theirs] = [await exported(acme, 'ann'), await exported(acme, 'bob')];
    const kept = ['session', 'user'].flatMap((owner) => ['state', 'old', 'new'].map((kind) => `${owner}-${kind}`));
    for (const part of ['edited', 'metadata', 'note', 'upload', 'scheduled', 'title', 'server', ...kept])
      expect(mine).toContain(`MINE-${part}`);
    expect(mine).toContain('"type":"usage"');
    expect(mine).not.toMatch(/THEIRS|TOKEN/);

    await acme.sessions.deleteUser('ann');
    expect(await exported(acme, 'ann')).toBe('[]');
    expect(await exported(acme, 'bob')).toBe(theirs);
  });
}
