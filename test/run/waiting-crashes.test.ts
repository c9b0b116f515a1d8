import { Agent, BaseAgent, type Model, Runner, type Store } from 'toolhand';
import { call } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { expectPaired, gate } from '../support/run';
import { Clerk, echoModel, order, Payables, reset, until, world } from './waiting-app';

const session = { id: 's', userId: 'ann' };
const pay = call('pay', { id: 'A' });
const script = call('runScript', { code: 'await tools.ship({}); return await tools.pay({ id: "A" })' });
beforeEach(reset);

/** The store as a process sees it that dies just before or just after one of its commits. */
function mortal(store: Store, diesAt: number) {
  const died = gate();
  let points = 0;
  const isDead = () => points > diesAt;
  const pass = () => (++points > diesAt ? (died.open(), new Promise(() => {})) : undefined);
  const commit: Store['commit'] = async (changes) => {
    await pass();
    const outcome = await store.commit(changes);
    await pass();
    return outcome;
  };
  const get = (target: Store, name: keyof Store) => {
    if (name === 'commit') return commit;
    const member = target[name];
    if (typeof member !== 'function' || name === 'readStateNow') return Reflect.get(target, name)?.bind?.(target);
    return (...args: unknown[]) => (isDead() ? new Promise(() => {}) : Reflect.apply(member, target, args));
  };
  return { store: new Proxy(store, { get }), died: died.opened };
}

test.each([
  ['a call', pay],
  ['a script', script],
])('%s that is set aside runs at most once and is told once, wherever its process dies', async (_, waiting) => {
  for (let diesAt = 0, hasDied = true; hasDied; diesAt++) {
    reset();
    const store = openStore(':memory:');
    const options = { model: echoModel, leaseMs: 80, onError: () => {} };
    const survivor = new Runner({ ...options, store });
    const { runId, approvals } = await survivor.run(Clerk, order(waiting), { session });
    const approve = [approvals[0]!.callId];
    const doomed = mortal(store, diesAt);
    const first = new Runner({ ...options, store: doomed.store });
    const work = first.run(Clerk, 'ok thanks', { session }).then(() => first.resume(Clerk, runId, { approve }));
    hasDied = await Promise.race([doomed.died.then(() => true), work.then(() => false)]);

    await survivor.resume(Clerk, runId, { approve });
    await survivor.run(Clerk, 'bye', { session });
    const { items } = (await survivor.sessions.read(session))!;
    const told = items.filter(({ role, content }) => role === 'tool' && /paid A|outcome is unknown/.test(content));
    const paid = world.paid.filter((id) => id === 'A').length;
    expectPaired(items);
    expect({ diesAt, told: told.length }).toEqual({ diesAt, told: 1 });
    expect(String(told[0]!.content).includes('paid A') ? [1] : [0, 1]).toContain(paid);
    expect(world.paid.length - paid).toBe(waiting === script ? 1 : 0);
    await survivor.close();
  }
});

test('a script that a guardrail refuses when its time comes reports its writes', async () => {
  let isClosed = false;
  @Agent({
    toolsets: [Payables],
    scripts: true,
    guardrails: { tool: [() => (isClosed ? { block: 'Closed.' } : undefined)] },
  })
  class Guarded extends BaseAgent {}
  const runner = new Runner({ model: echoModel, store: ':memory:' });
  const { runId, approvals } = await runner.run(Guarded, order(script), { session });
  await runner.run(Guarded, 'ok thanks', { session });
  isClosed = true;
  const { finalOutput } = await runner.resume(Guarded, runId, { approve: [approvals[0]!.callId] });
  expect(finalOutput).toMatch(/blocked[^]*- ship/);
  expect(world.paid).toEqual(['shipped']);
});

test("an outcome's turn gives a typed answer, and its news meets no input guardrail", async () => {
  const seen: string[] = [];
  @Agent({ toolsets: [Payables], guardrails: { input: [({ text }) => void seen.push(text)] } })
  class Typed extends BaseAgent<unknown, { said: string }> {}
  const model: Model = {
    name: 'scripted',
    async respond(request) {
      const reply = await echoModel.respond(request);
      return reply.calls.length ? reply : { ...reply, text: JSON.stringify({ said: reply.text }) };
    },
  };
  const runner = new Runner({ model, store: ':memory:' });
  await runner.run(Typed, order(call('report')), { session });
  const [turn] = await until(async () =>
    (await runner.runs.list({ status: ['done'] })).length > 1 ? runner.runs.list() : undefined,
  );
  expect((await runner.resume(Typed, turn!.runId)).finalOutput.said).toMatch(/the report$/);
  expect(seen).toHaveLength(1);
});
