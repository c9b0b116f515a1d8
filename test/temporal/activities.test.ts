import fc from 'fast-check';
import { ConfigError, type Model, StoreError } from '../../src';
import { Clerk, Desk, Leave, setUp, sharedStore, Stranger, wordModel } from './support';

const never = () => new Promise<never>(() => {});

describe('a run that moves between workers', () => {
  test('keeps plain fields while it stays, and only stored state once it has moved', async () => {
    const { client, advance, calls } = setUp();
    const staying = await client.start(Clerk, 'charge charge charge');
    expect(await advance(staying)).toBe('ended');
    expect((await staying.result()).finalOutput).toBe('saved 3, plain 3');

    const moving = await client.start(Clerk, 'charge charge charge');
    expect(await advance(moving, { shouldYield: () => calls.length === 5 })).toBe('again');
    expect(await advance(moving)).toBe('ended');
    expect((await moving.result()).finalOutput).toBe('saved 3, plain 1');
  });

  test('keeps temp: state while it stays, and says that it is lost once it has moved', async () => {
    const { client, advance, calls, errors } = setUp();
    const staying = await client.start(Clerk, 'count charge count');
    await advance(staying);
    expect((await staying.result()).finalOutput).toBe('temp 2');

    const moving = await client.start(Clerk, 'count charge count');
    expect(await advance(moving, { shouldYield: () => calls.length === 2 })).toBe('again');
    await advance(moving);
    expect(errors).toMatchObject([{ message: expect.stringContaining('temp: values are never stored') }]);
  });

  test.each([
    ['sync', 2, 'saved 1'],
    ['charge', 1, 'unknown'],
  ])('is left unwritten by an abort inside %s', async (tool, times, outcome) => {
    const leave = new Leave();
    const { client, advance, calls, errors } = setUp({
      onCall: () => leave.aborted || (leave.abort(), never()),
    });
    const run = await client.start(Clerk, tool);

    expect(await advance(run, { leaving: leave })).toBe('again');
    expect((await client.runs.events(run.runId)).at(-1)!.type).toBe('tool_started');
    await advance(run);

    expect((await run.result()).finalOutput).toContain(outcome);
    expect(calls).toEqual(Array(times).fill(calls[0]));
    expect(errors).toEqual([]);
  });

  test('is not held up by a context that never comes', async () => {
    const leave = new Leave();
    const { client, advance } = setUp({ context: () => (leave.abort(), never()) });
    const run = await client.start(Clerk, 'charge');
    expect(await advance(run, { leaving: leave })).toBe('again');
    expect(await run.status()).toBe('queued');
  });

  test('finishes with no call repeated or lost, wherever aborts, yields and failed commits fall', async () => {
    const words = fc.array(fc.constantFrom('charge', 'sync', 'refund', 'charge+sync', 'refund+refund'), {
      minLength: 1,
      maxLength: 5,
    });
    const faults = fc.array(fc.constantFrom('none', 'none', 'abort', 'yield', 'refused', 'unacknowledged'), {
      size: 'medium',
      maxLength: 40,
    });
    const property = fc.asyncProperty(words, faults, fc.boolean(), async (script, faults, inSession) => {
      const store = sharedStore();
      const commit = store.commit.bind(store);
      let attempt: { leave: Leave; yielding: boolean } | undefined;
      let position = 0;
      store.commit = async (changes) => {
        const fault = attempt && faults[position++];
        if (fault === 'abort') attempt!.leave.abort();
        if (fault === 'yield') attempt!.yielding = true;
        const outcome = fault === 'refused' ? undefined : await commit(changes);
        if (!outcome || fault === 'unacknowledged') throw new StoreError('The database is down.');
        return outcome;
      };
      const { client, advance, calls } = setUp({ store });
      const run = await client.start(Clerk, script.join(' '), inSession ? { session: { id: 'chat' } } : {});

      for (let progress; progress !== 'ended';) {
        const now = (attempt = { leave: new Leave(), yielding: false });
        progress = await advance(run, { leaving: now.leave, shouldYield: () => now.yielding }).catch((error: unknown) =>
          expect(error).toBeInstanceOf(StoreError),
        );
        attempt = undefined;
        if (progress === 'waiting') await run.approve((await run.result()).approvals.at(-1)!.callId);
      }

      const finished = (await client.runs.events(run.runId)).filter((event) => event.type === 'tool_finished');
      expect(await run.status()).toBe('done');
      expect(finished.map(({ toolName }) => toolName)).toEqual(script.flatMap((word) => word.split('+')));
      for (const { callId, toolName, failure } of finished) {
        const times = calls.filter(({ key }) => key === callId).length;
        if (toolName === 'sync') expect([failure, times > 0]).toEqual([undefined, true]);
        else expect(failure ? [0, 1] : [1]).toContain(times);
      }
      const good = finished.filter(({ failure }) => !failure);
      expect(good.map(({ output }) => output.split(',')[0])).toEqual(good.map((_, index) => `saved ${index + 1}`));
    });
    await fc.assert(property, { seed: 8, numRuns: 150 });
  });
});

describe('errors', () => {
  test.each([
    ['an unknown agent', Stranger, 'hi', 0, 'app', /no agent Stranger/],
    ['an invalid context', Clerk, 'charge', -1, 'app', /context is invalid/],
    ['a blocked input', Clerk, 'forbidden', 0, 'guardrail', /blocked the input/],
  ])('%s fails the run at once', async (_, agent, input, plain, code, message) => {
    const { client, advance, errors } = setUp({ context: () => Object.assign(new Desk(() => {}), { plain }) });
    const run = await client.start(agent, input, { session: { id: 'chat' } });
    expect(await advance(run)).toBe('ended');
    await expect(run.result()).rejects.toMatchObject({ name: 'RunError', code });
    await expect(run.events().next()).rejects.toMatchObject({ code });
    expect(errors).toMatchObject([{ message: expect.stringMatching(message) }]);
  });

  test("an error of the app's is tried again, up to the limit", async () => {
    const { client, advance } = setUp({ context: () => Promise.reject(new Error('The directory is down.')) });
    const run = await client.start(Clerk, 'charge');
    expect(await advance(run, { misses: { unready: 1, unknown: 3 } })).toBe('unready');
    await expect(advance(run, { misses: { unready: 2 }, shouldYield: () => true })).rejects.toThrow(
      'The directory is down.',
    );
    expect(await run.status()).toBe('queued');
    expect(await advance(run, { misses: { unready: 2 } })).toBe('ended');
    await expect(run.result()).rejects.toMatchObject({ code: 'app' });
  });

  test('a ConfigError from the context ends a run that has begun, and gives each call a result', async () => {
    let erased = false;
    const context = () => (erased ? Promise.reject(new ConfigError('No such user.')) : new Desk(() => {}));
    const { client, advance } = setUp({ context });
    const run = await client.start(Clerk, 'refund');
    await advance(run);
    await run.approve((await run.result()).approvals[0]!.callId);
    erased = true;
    expect(await advance(run)).toBe('ended');
    expect((await client.runs.events(run.runId)).slice(-2)).toMatchObject([
      { type: 'tool_finished' },
      { type: 'run_failed', code: 'app' },
    ]);
  });

  test("a model's failure is not retried by workers, but retry continues the run", async () => {
    let requests = 0;
    const respond: Model['respond'] = (request) =>
      ++requests === 2 ? Promise.reject(new Error('Overloaded.')) : wordModel.respond(request);
    const { client, advance, calls, errors } = setUp({ model: { name: 'scripted', respond } });
    const run = await client.start(Clerk, 'charge');
    expect([await advance(run), await advance(run), requests]).toEqual(['ended', 'ended', 2]);
    await expect(run.result()).rejects.toMatchObject({ code: 'model' });
    expect(errors).toMatchObject([{ message: 'Overloaded.' }]);

    await run.retry();
    await advance(run);
    expect((await run.result()).finalOutput).toContain('saved 1');
    expect(calls).toHaveLength(1);
  });

  test('a run that was deleted ends its workflow, and its id is free again', async () => {
    const { client, advance, errors } = setUp();
    const options = { runId: 'key', session: { id: 'chat' } };
    for (let round = 0; round < 2; round++) {
      await client.start(Clerk, 'charge', options);
      await client.sessions.delete(options.session);
    }
    expect([await advance(options), await advance(options, { misses: { unknown: 1 } })]).toEqual([
      'unknown',
      'unknown',
    ]);
    expect(errors).toMatchObject([{ message: expect.stringMatching(/deleted.*different stores/) }]);
  });

  test("another app's workflow does nothing to a run with the same id", async () => {
    const { client, advance, calls } = setUp();
    const run = await client.start(Clerk, 'charge', { session: { id: 'chat' } });
    expect(await advance(run, { workflowId: `${run.runId}-other` })).toBe('unknown');
    expect([await run.status(), calls]).toEqual(['queued', []]);
  });
});

describe('the line of a session', () => {
  const session = { id: 'chat', userId: 'ann' };

  test('is served in the order of starting, even by a clock that is behind, and each run wakes the next', async () => {
    const { client, advance, woken, calls } = setUp();
    const first = await client.start(Clerk, 'charge charge', { session });
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - 60_000);
    const second = await client.start(Clerk, 'charge', { session }).finally(() => clock.mockRestore());

    expect(await advance(second)).toBe('waiting');
    expect(await advance(first, { shouldYield: () => calls.length === 1 })).toBe('again');
    expect(await advance(second)).toBe('waiting');
    woken.length = 0;
    expect(await advance(first)).toBe('ended');
    expect(woken).toEqual([second.runId]);
    await advance(second);
    expect((await second.result()).finalOutput).toContain('saved 3');
  });

  test("shows a run its own file, not a later run's of the same name", async () => {
    const seen: unknown[] = [];
    const { client, advance } = setUp({
      onCall: async ({ artifacts }) => seen.push((await artifacts.load('a.csv'))?.text()),
    });
    const upload = (data: string) => client.start(Clerk, 'charge', { session, files: [{ name: 'a.csv', data }] });
    for (const run of [await upload('première'), await upload('seconde')]) await advance(run);
    expect(seen).toEqual(['première', 'seconde']);
    expect(await (await client.sessions.read(session))!.artifacts.load('a.csv')).toMatchObject({
      version: 1,
      mimeType: 'text/csv',
    });
  });

  test('lets a queued run be cancelled while the run ahead holds the session', async () => {
    const { client, advance, calls } = setUp({ onCall: () => second.cancel() });
    const first = await client.start(Clerk, 'charge', { session });
    const second = await client.start(Clerk, 'charge', { session });
    expect([await advance(first), await advance(second)]).toEqual(['ended', 'ended']);
    await expect(second.result()).rejects.toMatchObject({ code: 'cancelled' });
    expect(calls).toHaveLength(1);
  });

  test('never begins a run that was cancelled while its context was being built', async () => {
    const { client, advance } = setUp({ context: () => run.cancel().then(() => new Desk(() => {})) });
    const run = await client.start(Clerk, 'charge', { session });
    expect(await advance(run)).toBe('ended');
    expect(await client.sessions.read(session)).toBeUndefined();
  });

  test('supersedes a paused run, whose late approval is then an error', async () => {
    const { client, advance, calls } = setUp();
    const paused = await client.start(Clerk, 'refund', { session });
    await advance(paused);
    const { approvals } = await paused.result();
    await advance(await client.start(Clerk, 'sync', { session }));
    await expect(paused.approve(approvals[0]!.callId)).rejects.toMatchObject({ code: 'superseded' });
    expect(calls).toMatchObject([{ tool: 'sync' }]);
  });

  test('holds at most 100 runs, and a repeated start still finds its own', async () => {
    const { client } = setUp();
    for (let index = 0; index < 100; index++) await client.start(Clerk, 'sync', { session, runId: `run${index}` });
    await expect(client.start(Clerk, 'sync', { session })).rejects.toThrow('100 runs queued');
    expect((await client.start(Clerk, 'sync', { session, runId: 'run7' })).runId).toBe('run7');
  });
});
