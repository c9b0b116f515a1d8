import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, BaseAgent, Ctx, type Model, type RunEvent, Runner, Tool, ToolContext, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { collect, failure, gate, setUp } from '../support/run';

let onWait: (ctx: ToolContext) => unknown;
let wiped = 0;
@Toolset()
class Tools {
  @Tool() wait(@Ctx() ctx: ToolContext) {
    return onWait(ctx);
  }
  @Tool() wipe() {
    wiped++;
  }
  @Tool({ needsApproval: true }) pay() {}
}
@Agent({ toolsets: [Tools] })
class Chat extends BaseAgent {}

const folder = mkdtempSync(join(tmpdir(), 'toolhand-handle-'));
afterAll(() => rmSync(folder, { recursive: true }));
const session = { id: 's', userId: 'ann' };
const textOf = (events: RunEvent[]) => events.map((event) => (event.type === 'text_delta' ? event.delta : '')).join('');

/** Scripted: says the first part, and the rest only when told to. */
function halting(first: string, rest: string[]) {
  const [said, goOn] = [gate(), gate()];
  const model: Model = {
    name: 'scripted',
    async respond({ onText }) {
      onText!(first);
      said.open();
      await goOn.opened;
      rest.forEach((delta) => onText!(delta));
      return { text: first + rest.join(''), calls: [], finish: 'stop' };
    },
  };
  return { model, said: said.opened, goOn: goOn.open };
}

describe.each(['the same runner', 'another runner'])('from %s', (where) => {
  let count = 0;
  const open: Runner[] = [];
  afterEach(() => Promise.all(open.splice(0).map((runner) => runner.close())));
  function pair(script: Parameters<typeof setUp>[0], options = {}) {
    const store = join(folder, `${where}${++count}.db`);
    const all = setUp(script, { store, ...options });
    open.push(all.runner, new Runner({ store }));
    return { ...all, other: open.at(where === 'the same runner' ? 0 : 1)! };
  }

  test('a decision on a run that has been erased is refused as unknown', async () => {
    const { runner, other } = pair([call('pay')]);
    const { runId, approvals } = await runner.run(Chat, 'go', { session });
    await runner.sessions.delete(session);
    const deciding = other.resume(Chat, runId, { approve: [approvals[0]!.callId] });
    await expect(deciding).rejects.toMatchObject({ name: 'DecisionError', code: 'unknown' });
  });

  test("so is a decision through the run's handle", async () => {
    const { runner, other } = pair([call('pay')]);
    const run = await runner.start(Chat, 'go', { session });
    const { callId } = (await run.result()).approvals[0]!;
    await other.sessions.delete(session);
    for (const decide of [() => run.approve(callId), () => run.reject(callId), () => run.answer(callId, 1)])
      await expect(decide()).rejects.toMatchObject({ name: 'DecisionError', code: 'unknown' });
  });

  test('so is a decision whose run is erased just after it was found', async () => {
    const { runner, other } = pair([call('pay')]);
    const { runId, approvals } = await runner.run(Chat, 'go', { session });
    const { store } = runner.services;
    const getRun = store.getRun.bind(store);
    jest.spyOn(store, 'getRun').mockImplementationOnce(async (id) => {
      const record = await getRun(id);
      await other.sessions.delete(session);
      return record;
    });
    const deciding = runner.resume(Chat, runId, { approve: [approvals[0]!.callId] });
    await expect(deciding).rejects.toMatchObject({ name: 'DecisionError', code: 'unknown' });
  });

  test('a failure after an approval is reported, though the result before it was awaited', async () => {
    const { runner, errors } = pair([call('pay'), () => Promise.reject(new Error('The model is down.'))]);
    const run = await runner.start(Chat, 'go', { session });
    await run.approve((await run.result()).approvals[0]!.callId);
    while ((await run.status()) !== 'failed') await sleep(10);
    await runner.close();
    expect(errors).toHaveLength(1);
  });

  test('erasing a user while a tool saves a file reports no failure', async () => {
    const { runner, other, errors } = pair([call('wait')]);
    onWait = async ({ artifacts }) => {
      await other.sessions.deleteUser('ann');
      await artifacts.save('note.txt', 'Hello');
    };
    const { runId } = await runner.start(Chat, 'go', { session });
    while (runner.services.live.get(runId).length) await sleep(10);
    await runner.close();
    expect(errors).toEqual([]);
  });

  test('erasing a user in mid-reply reports no failure', async () => {
    const { model, said, goOn } = halting('Hello', [' there']);
    const { runner, other, errors } = pair([], { model });
    const { runId } = await runner.start(Chat, 'go', { session });
    await said;
    await other.sessions.deleteUser('ann');
    goOn();
    do await sleep(10);
    while (runner.services.live.get(runId).length);
    await runner.close();
    expect(errors).toEqual([]);
  });

  test('a follower that joins in mid-reply gets all of the text once, before the reply ends', async () => {
    const { model, said, goOn } = halting('Hello', [' there', '.']);
    const { runner, other } = pair([], { model });
    const { runId } = await runner.start(Chat, 'go', { session });
    await said;
    const events = [];
    for await (const event of other.runs.follow(runId, { userId: 'ann' })) {
      events.push(event);
      if (event.type === 'text_delta') goOn();
    }
    expect([textOf(events), events.flatMap(({ seq }) => seq ?? [])]).toEqual(['Hello there.', [0, 1, 2]]);
    expect(await collect(other.runs.follow(runId, { after: 1 }))).toMatchObject([{ type: 'run_finished' }]);
    await expect(collect(other.runs.follow(runId, { userId: 'bob' }))).rejects.toThrow('no run');
  });

  test('a cancel keeps what was said', async () => {
    const { model, said } = halting('Hello', []);
    const { runner, other, errors } = pair([], { model });
    const handle = await runner.start(Chat, 'go', { session });
    await said;
    expect(await other.runs.cancel(handle.runId)).toBe(true);
    expect((await failure(handle.result())).code).toBe('cancelled');
    expect([(await other.sessions.read(session))!.items.at(-1)!.content, errors]).toEqual(['Hello', []]);
  });

  test('a cancel lets no further call start', async () => {
    const { runner, other } = pair([[call('wait'), call('wipe')]]);
    const cancelled = gate<Promise<boolean>>();
    onWait = ({ runId }) => (
      cancelled.open(other.runs.cancel(runId)),
      new Promise((resolve) => setTimeout(resolve, 20))
    );
    expect((await failure(runner.run(Chat, 'go', { session }))).code).toBe('cancelled');
    expect([await cancelled.opened, wiped]).toEqual([true, 0]);
  });
});

test('a run without a session can be cancelled in its own runner, and one that has ended says so', async () => {
  const { runner } = setUp([call('wait'), 'ok']);
  const cancelled = gate<Promise<boolean>>();
  onWait = ({ runId }) => cancelled.open(runner.runs.cancel(runId));
  expect([(await failure(runner.run(Chat, 'go'))).code, await cancelled.opened]).toEqual(['cancelled', true]);
  expect(await runner.runs.cancel((await runner.run(Chat, 'go', { session })).runId)).toBe(false);
});

test('a follower that does not read holds nothing up, and then catches up', async () => {
  const { model, said, goOn } = halting('a', Array(20_000).fill('b'));
  const handle = await new Runner({ model, store: ':memory:' }).start(Chat, 'go');
  await said;
  const follower = handle.follow();
  const first = [(await follower.next()).value, (await follower.next()).value];
  goOn();
  const { finalOutput } = await handle.result();
  const rest = await collect(follower);
  expect([textOf([...first, ...rest]), rest.length < 3000]).toEqual([finalOutput, true]);
});

test('followers are told when the process that had the run has died', async () => {
  const store = openStore(':memory:');
  const { model, said } = halting('a', []);
  const runner = new Runner({ model, store, leaseMs: 100 });
  store.renew = async () => {};
  const { runId } = await runner.start(Chat, 'go', { session });
  await said;
  expect((await failure(collect(new Runner({ store }).runs.follow(runId)))).code).toBe('interrupted');
  await runner.close({ graceMs: 0 });
});

test('a handle goes through a pause', async () => {
  const handle = await setUp([call('pay'), 'Paid.']).runner.start(Chat, 'go');
  const events = collect(handle.events());
  const { approvals } = await handle.result();
  expect(await handle.status()).toBe('paused');
  await handle.approve(approvals[0]!.callId);
  expect((await handle.result()).finalOutput).toBe('Paid.');
  expect((await events).map(({ type }) => type).filter((type) => type.startsWith('run_'))).toEqual([
    'run_started',
    'run_paused',
    'run_resumed',
    'run_finished',
  ]);
});

test('the id of a stored or live run cannot be used again, even without a session', async () => {
  const { runner } = setUp([call('pay')]);
  const both = await Promise.allSettled([1, 2].map(() => runner.run(Chat, 'go', { runId: 'once' })));
  expect(both.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  await expect(runner.run(Chat, 'go', { runId: 'once' })).rejects.toThrow('There is a run once already');
});
