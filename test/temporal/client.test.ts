import { inspect } from 'node:util';
import { Agent, BaseAgent } from '../../src';
import { startWorker, WorkerClient } from '../../src/workers/temporal';
import { workflowIdOf } from '../../src/workers/temporal/dispatcher';
import { Clerk, Desk, setUp, sharedStore, Stranger, temporal, wordModel as model } from './support';

describe('a key', () => {
  test('gives the first run again, and wakes it in case the first start died halfway', async () => {
    const { client, advance, calls, woken } = setUp();
    await client.start(Clerk, 'charge', { runId: 'key', userId: 'ann' });
    await advance(await client.start(Clerk, 'sync', { runId: 'key', userId: 'ann' }));
    expect(woken).toEqual(['key', 'key']);
    expect(calls).toMatchObject([{ tool: 'charge' }]);
  });

  test('opens nothing to another user, session or agent', async () => {
    const { client } = setUp();
    await client.start(Clerk, 'charge', { runId: 'key', userId: 'ann' });
    for (const other of [{ userId: 'bob' }, {}, { session: { id: 'chat', userId: 'ann' } }]) {
      await expect(client.start(Clerk, 'charge', { runId: 'key', ...other })).rejects.toThrow('is taken');
    }
    await expect(client.start(Stranger, 'hi', { runId: 'key', userId: 'ann' })).rejects.toThrow('is taken');
    await expect(client.get(Clerk, 'key', { userId: 'bob' })).rejects.toThrow('There is no run key');
    await expect(client.get(Clerk, 'key', { userId: undefined })).rejects.toThrow('userId must be');
    await expect(client.get(Stranger, 'key')).rejects.toThrow('began with Clerk');
  });

  test("gives a runner's own run, and does not run it again", async () => {
    const { client, runner, desk, calls } = setUp();
    await runner.run(Clerk, 'refund', { runId: 'key', context: desk() });
    expect(await (await client.start(Clerk, 'refund', { runId: 'key' })).status()).toBe('paused');
    expect(await runner.runs.list()).toHaveLength(1);
    expect(calls).toEqual([]);
  });

  test('of any text has a plain workflow id of its own', () => {
    const ids = ['é', 'è', '\0', '\ud800', '\ud801'].map((runId) => workflowIdOf({ runId, createdAt: 1 }));
    ids.push(workflowIdOf({ runId: 'é', createdAt: 2 }));
    expect(new Set(ids).size).toBe(6);
    expect(ids.join('')).toMatch(/^[\w-]+$/);
  });
});

describe('a remote run', () => {
  test('stays paused until the call in front is decided, and refuses a reversal', async () => {
    const { client, advance, calls } = setUp();
    const run = await client.start(Clerk, 'refund+refund');
    expect(await advance(run)).toBe('waiting');
    const [first, second] = (await run.result()).approvals;

    await run.approve(second!.callId);
    expect((await run.result()).approvals).toEqual([first]);
    await run.reject(first!.callId);
    await run.reject(first!.callId);
    expect(await run.status()).toBe('running');
    await expect(run.approve(first!.callId)).rejects.toThrow('rejected already');
    await expect(run.approve('other')).rejects.toThrow('no approval with the callId other');
    await advance(run);
    expect(calls).toEqual([{ tool: 'refund', key: second!.callId }]);
  });

  test('gives its own events only, from where a reader left off', async () => {
    const { client, advance } = setUp();
    const start = () => client.start(Clerk, 'charge', { session: { id: 'chat' } });
    const runs = [await start(), await start(), await start()];
    const reading = (async () => {
      const types = [];
      for await (const { type } of runs[1]!.events({ skip: 2 })) types.push(type);
      return types;
    })();
    for (const run of runs) await advance(run);
    expect(await reading).toEqual(['tool_started', 'tool_finished', 'model_replied', 'run_finished']);
    await expect(runs[1]!.events({ skip: -1 }).next()).rejects.toThrow('skip must be');
  });

  test('can be cancelled with no worker up, for good', async () => {
    const { client, advance, calls } = setUp();
    const [queued, paused] = [await client.start(Clerk, 'charge'), await client.start(Clerk, 'refund')];
    await advance(paused);
    for (const run of [queued, paused]) {
      await run.cancel();
      await run.cancel();
      expect(await advance(run)).toBe('ended');
      await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
      await expect(run.retry()).rejects.toThrow('is final');
    }
    expect(calls).toEqual([]);
  });

  test('outlives a wait that was aborted, and a client that closed', async () => {
    const { client, advance } = setUp();
    const run = await client.start(Clerk, 'charge');
    await expect(run.result({ signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
    const waiting = expect(run.result()).rejects.toThrow('client is closed');
    await client.close();
    await waiting;
    expect(await advance(run)).toBe('ended');
  });
});

describe('a wrong set-up', () => {
  const options = { agents: [Stranger], model, temporal, store: sharedStore() };

  test.each([undefined, ':memory:', 'runs.db'])('with the store %s is refused on both sides', async (location) => {
    const store = location as string;
    await expect(startWorker({ ...options, store })).rejects.toThrow('postgres://');
    expect(() => new WorkerClient({ store, temporal })).toThrow('postgres://');
  });

  test('stops a worker before it connects', async () => {
    @Agent({ name: 'Stranger' })
    class Twin extends BaseAgent {}
    @Agent()
    class Needy extends BaseAgent {
      constructor(readonly clock: Date) {
        super();
      }
    }
    await expect(startWorker({ ...options, agents: [] })).rejects.toThrow('needs agents');
    await expect(startWorker({ ...options, agents: [Stranger, Twin] })).rejects.toThrow('two agents named Stranger');
    await expect(startWorker({ ...options, agents: [Needy] })).rejects.toThrow('Needy cannot be given');
    await expect(startWorker({ ...options, temporal: { address: '' } })).rejects.toThrow('Say where Temporal is');
    await expect(startWorker({ ...options, maxConcurrentRuns: 0 })).rejects.toThrow('maxConcurrentRuns');
  });

  test('of a run stores nothing', async () => {
    const { client } = setUp();
    const start = (options: object) => client.start(Clerk, 'charge', options);
    await expect(start({ context: {} })).rejects.toThrow('not sent to workers');
    await expect(start({ signal: AbortSignal.abort() })).rejects.toThrow('cancel');
    await expect(start({ sessionId: 'chat' })).rejects.toThrow('sessionId');
    await expect(start({ runId: '' })).rejects.toThrow('runId must be');
    await expect(start({ files: [{ name: 'user:a', data: '' }] })).rejects.toThrow('belongs to a user');
    await expect(start({ files: [{ name: 'a', data: Buffer.alloc(51 * 2 ** 20) }] })).rejects.toThrow('50 MiB');
    expect(await client.runs.list()).toEqual([]);
  });

  /** Never called: `tsc` checks it. */
  void (() => {
    void startWorker({ ...options, agents: [Stranger, Clerk], context: async () => new Desk(() => {}) });
    // @ts-expect-error Clerk needs a context.
    void startWorker({ ...options, agents: [Stranger, Clerk] });
    // @ts-expect-error This is not a Desk.
    void startWorker({ ...options, agents: [Clerk], context: () => ({ saved: 0 }) });
  });
});

test('a logged client shows no password or key', async () => {
  const store = 'postgres://app:hunter2@127.0.0.1:1/runs';
  await using client = new WorkerClient({ store, temporal: { ...temporal, apiKey: 'hunter2' } });
  expect(inspect(client, { depth: 8 })).not.toContain('hunter2');
});
