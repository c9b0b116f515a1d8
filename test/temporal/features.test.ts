import { Agent, ask, BaseAgent, type Integer, type Model, type Question, Tool, Toolset } from '../../src';
import { call, scriptedModel } from '../../src/testing';
import { WorkerClient } from '../../src/workers/temporal';
import { advanceRun, forTenant } from '../../src/workers/temporal/activities';
import { workflowIdOf } from '../../src/workers/temporal/dispatcher';
import { Clerk, Desk, setUp, temporal, wordModel, Leave } from './support';

const ran: unknown[] = [];
afterEach(() => void (ran.length = 0));

@Toolset()
class Seats {
  @Tool()
  howMany(): Question<Integer> {
    ran.push('asked');
    return ask({ text: 'How many?' });
  }

  @Tool({ needsApproval: true })
  book(seats: Integer): string {
    ran.push(seats);
    return `Booked ${seats}.`;
  }
}

@Agent({ toolsets: [Seats] })
class Usher extends BaseAgent {}

test('a question waits for an answer that fits, and its method runs once', async () => {
  const { client, advance, woken } = setUp({ agent: Usher });
  const run = await client.start(Usher, 'howMany');
  expect(await advance(run)).toBe('waiting');
  const { questions } = await run.result();
  expect(await client.runs.questions()).toMatchObject([{ runId: run.runId, details: { text: 'How many?' } }]);

  const { callId } = questions[0]!;
  await expect(run.answer(callId, 'lots')).rejects.toMatchObject({ code: 'invalid' });
  expect([await run.status(), woken.length]).toEqual(['paused', 1]);
  await run.answer(callId, 3);
  await run.answer(callId, 3);
  await expect(run.answer(callId, 4)).rejects.toMatchObject({ code: 'decided' });
  expect(await advance(run)).toBe('ended');
  expect([(await run.result()).finalOutput, ran]).toEqual(['3', ['asked']]);
});

test('an approver can edit a call, and the log says who did', async () => {
  const { client, advance } = setUp({ agent: Usher, model: scriptedModel([call('book', { seats: 90 }), 'Done.']) });
  const run = await client.start(Usher, 'Book');
  await advance(run);
  const { callId } = (await run.result()).approvals[0]!;
  await expect(run.approve({ callId, arguments: { seats: 1.5 } })).rejects.toMatchObject({ code: 'invalid' });
  await run.approve({ callId, arguments: { seats: 9 }, by: 'max' });
  await advance(run);
  expect(ran).toEqual([9]);
  expect(await client.runs.events(run.runId)).toContainEqual(expect.objectContaining({ approved: true, by: 'max' }));
});

test('a follower reads text before the reply has ended', async () => {
  let finish!: () => void;
  const heard = new Promise<void>((resolve) => (finish = resolve));
  const respond: Model['respond'] = async ({ onText }) => {
    onText!('Hello');
    await heard;
    onText!(' there');
    return { text: 'Hello there', calls: [], finish: 'stop' };
  };
  const { client, advance } = setUp({ model: { name: 'scripted', respond } });
  const run = await client.start(Clerk, 'Hi');
  const working = advance(run);
  const deltas = [];
  for await (const event of run.follow()) {
    if (event.type !== 'text_delta') continue;
    deltas.push(event.delta);
    finish();
  }
  expect([deltas, await working]).toEqual([['Hello', ' there'], 'ended']);
});

describe('a cost budget', () => {
  const prices = { priced: { input: 1, output: 0 } };
  const respond: Model['respond'] = async (request) => ({
    ...(await wordModel.respond(request)),
    usage: { inputTokens: 1e6, outputTokens: 0 },
  });

  test('stops a run on workers, and the client knows the cost', async () => {
    const { client, advance, calls } = setUp({ model: { name: 'priced', respond }, prices });
    const [tight, ample] = [
      await client.start(Clerk, 'charge charge charge', { costBudget: 1.5 }),
      await client.start(Clerk, 'charge', { costBudget: Infinity }),
    ];
    await advance(tight);
    await expect(tight.result()).rejects.toMatchObject({ code: 'cost_budget' });
    expect(calls).toHaveLength(2);
    await advance(ample);
    expect((await ample.result()).cost).toBe(2);
  });

  test('fails a run at once on a model with no price', async () => {
    const { client, advance, calls } = setUp();
    const run = await client.start(Clerk, 'charge', { costBudget: 1 });
    expect([await advance(run), await run.status(), calls]).toEqual(['ended', 'failed', []]);
  });
});

test('a queued run can replace an earlier one of its session', async () => {
  const { client, advance } = setUp();
  const session = { id: 'chat' };
  const first = await client.start(Clerk, 'sync', { session });
  await advance(first);
  await advance(await client.start(Clerk, 'charge', { session, rewind: { runId: first.runId } }));
  const said = (await client.sessions.read(session))!.items.map(({ content }) => content);
  expect([said.includes('sync'), said.includes('charge')]).toEqual([false, true]);
});

test('tenants that use the same ids share workers and nothing else', async () => {
  const identities: unknown[] = [];
  const { client, store, worker } = setUp({
    context: ({ tenantId }) => (identities.push(tenantId), new Desk(() => {})),
  });
  const wake = jest.spyOn(worker.dispatcher, 'wake');
  const options = { runId: 'key', session: { id: 'chat', userId: 'ann' } };
  const runs = [
    await client.tenant('acme').start(Clerk, 'charge charge', options),
    await client.tenant('other').start(Clerk, 'charge', options),
  ];
  for (const [ref] of wake.mock.calls) {
    const attempt = { workflowId: workflowIdOf(ref), misses: {}, leaving: new Leave() };
    await advanceRun(forTenant(worker, ref.tenantId), ref.runId, { ...attempt, shouldYield: () => false });
  }
  const results = await Promise.all(runs.map((run) => run.result()));
  expect(results.map(({ finalOutput }) => finalOutput.split(',')[0])).toEqual(['saved 2', 'saved 1']);
  expect(identities).toEqual(['acme', 'other']);
  await expect(client.get(Clerk, 'key')).rejects.toThrow('There is no run key');
  await expect(client.tenant('acme').close()).rejects.toThrow('shares its client');
  expect(() => client.tenant('acme').tenant('other')).toThrow("another's");
  expect(() => new WorkerClient({ store, temporal }).tenant(undefined as never)).toThrow('tenantId must be');
});
