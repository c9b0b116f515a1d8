import { Runner } from 'toolhand';
import { Client } from '../app';
import { model, Shop, world } from './app';

/** The runs that only the dumps of format 2 have. Those of Temporal's workers are on PostgreSQL alone. */
export function runsOfFormat2(restore: () => string | Promise<string>, hasWorkers: boolean): void {
  let runner: Runner;
  const errors: unknown[] = [];
  beforeAll(async () => {
    runner = new Runner({ model, store: await restore(), leaseMs: 800, onError: (error) => errors.push(error) });
  });
  beforeEach(() => void (world.shipped = []));
  afterEach(() => expect(errors).toEqual([]));
  afterAll(() => runner.close());

  const work = () => runner.work({ agents: [Shop], context: () => new Client(), once: true }).closed;
  const resume = async (runId: string, on = runner) => {
    const approve = (await on.runs.approvals({ userId: runId })).map(({ callId }) => callId);
    return (await on.resume(Shop, runId, { context: new Client(), approve })).finalOutput;
  };

  it('counts the requests that were logged, and covers tenants before it knows their ids', async () => {
    await using runner = new Runner({ store: await restore() });
    const unnamed = expect.stringMatching(/^toolhand-unnamed:/);
    const before = await runner.usage({ by: 'tenant' });
    expect(before.map(({ key }) => key)).toEqual([undefined, unnamed, unnamed]);
    expect(await runner.runs.list({ allTenants: true, userId: 'finished' })).toMatchObject([{ tenantId: unnamed }]);
    await expect(runner.sessions.deleteUser('finished')).rejects.toThrow('toolhand-unnamed:');
    expect(() => runner.tenant(before[1]!.key!)).toThrow('nameTenants');

    await runner.nameTenants(['acme', 'société 😀']);
    const counted = await runner.usage({ by: 'user', allTenants: true });
    const logged = new Map<string, number>();
    for (const { runId, tenantId, userId } of await runner.runs.list({ allTenants: true })) {
      const events = await (tenantId ? runner.tenant(tenantId) : runner).runs.events(runId);
      for (const event of events) {
        const requests = event.type !== 'run_failed' && 'usage' in event && event.usage?.requests;
        if (requests) logged.set(`${tenantId} ${userId}`, (logged.get(`${tenantId} ${userId}`) ?? 0) + requests);
      }
    }
    expect(logged.get('société 😀 finished')).toBe(1);
    expect(new Map(counted.map(({ tenantId, key, usage }) => [`${tenantId} ${key}`, usage.requests]))).toEqual(logged);
    const requestsIn = (rows: typeof counted) => rows.reduce((sum, { usage }) => sum + usage.requests, 0);
    expect(requestsIn(before)).toBe(requestsIn(counted));
  });

  it("lists a runner's dead runs as unfinished, and has a worker take only those that were the workers'", async () => {
    const unfinished = async () => (await runner.runs.unfinished()).map(({ runId }) => runId);
    const theirs = hasWorkers ? ['workers-dead', 'workers-first', 'workers-second'] : [];
    expect(await unfinished()).toEqual(['dead', 'overtaken', ...theirs]);
    await work();
    expect(await unfinished()).toEqual(['dead', 'overtaken']);
    expect(world.shipped).toEqual(hasWorkers ? ['first root', 'second root'] : []);
  });

  if (hasWorkers) {
    it("keeps a queued run's file, and resumes the run that workers had paused", async () => {
      const { artifacts } = (await runner.sessions.read({ id: 'line', userId: 'workers' }))!;
      expect((await artifacts.load('label.txt'))!.text()).toBe('fragile');
      expect(await resume('workers-paused')).toMatch(/^left 300/);
    });

    it("runs a tenant's queued runs in order, before a new one", async () => {
      const [session, context] = [{ id: 'line', userId: 'workers' }, new Client()];
      await runner.tenant('acme').start(Shop, 'hello', { session, context, at: new Date(0) });
      await work();
      expect(world.shipped).toEqual(['first tenant', 'second tenant']);
      const runs = await runner.tenant('acme').runs.list({ session });
      expect(runs.map(({ status }) => status)).toEqual(['done', 'done', 'done', 'done']);
    });
  }

  it('resumes a dead run without repeating the call that was under way', async () => {
    expect(await resume('dead')).toBe('shipped after dead');
    expect(world.shipped).toEqual(['after dead']);
  });

  it('lets a new message end a dead run', async () => {
    const session = { id: 'overtaken', userId: 'overtaken' };
    expect((await runner.run(Shop, 'hello', { session, context: new Client() })).finalOutput).toBe('ok');
    expect(await runner.runs.list({ session })).toMatchObject([{ status: 'done' }, { failure: 'superseded' }]);
    expect(world.shipped).toEqual([]);
  });

  it('resumes a failed run from its last step', async () => {
    expect(await resume('failed')).toBe('shipped unlucky');
    expect(world.shipped).toEqual([]);
  });

  it('resumes a paused script with the results and the random numbers that it had', async () => {
    const events = await runner.runs.events('script');
    const shipped = events.find((event) => event.type === 'tool_finished' && event.toolName === 'ship');
    const [luck, refund] = JSON.parse((await resume('script'))!);
    expect(shipped).toMatchObject({ output: `shipped ${luck}` });
    expect({ refund, shipped: world.shipped }).toEqual({ refund: expect.stringMatching(/^left 300/), shipped: [] });
  });

  it('keeps each tenant apart, with its runs and state', async () => {
    expect(await resume('paused', runner.tenant('acme'))).toBe('left 300, receipt 1, topped 500');
    expect(await runner.tenant('société 😀').sessions.list()).toMatchObject([{ id: 'finished', title: 'Bonjour' }]);
    await runner.tenant('acme').sessions.deleteAll();
    expect(await runner.tenant('acme').runs.list()).toEqual([]);
    expect(await runner.runs.list({ userId: 'ann' })).toHaveLength(1);
  });
}
