import { setTimeout as sleep } from 'node:timers/promises';
import { type Item, type Model, type RunEvent, Runner, type RunnerOptions, type Store } from 'toolhand';
import { call } from 'toolhand/testing';
import { sessionLog } from '../../src/log/names';
import { sideRunIdOf } from '../../src/log/outstanding';
import { stop } from '../../src/run/line/cancel';
import { storeDecisions } from '../../src/run/line/stored-decisions';
import { expectPaired, gate } from '../support/run';
import { Clerk, Desk, echoModel, Manager, order, reset, until, world } from './waiting-app';

const pay = order(call('pay', { id: 'A' }));
const session = { id: 's', userId: 'ann' };

/** What calls that wait must do on every store. `create` gives a new, empty one. */
export function waitingRules(create: () => Promise<Store | string>) {
  let store: Store | string;
  let requests: { items: readonly Item[]; tools: string[] }[];
  let errors: unknown[];
  let events: RunEvent[];
  let runner: Runner;
  const runners: Runner[] = [];

  const model: Model = {
    ...echoModel,
    respond(request) {
      requests.push({ items: [...request.items], tools: request.tools.map(({ name }) => name) });
      return echoModel.respond(request);
    },
  };
  const replica = (options: RunnerOptions = {}) => {
    const hooks = [{ onEvent: (event: RunEvent) => void events.push(event) }];
    runners.push(new Runner({ model, store, hooks, onError: (error) => void errors.push(error), ...options }));
    return runners.at(-1)!;
  };
  const send = (text: string, more = {}) => runner.run(Clerk, text, { session, ...more });
  const answers = async (on = runner) =>
    (await on.sessions.events(session)).flatMap((event) => (event.type === 'run_finished' ? event.output : []));
  const answerWith = (text: string, on = runner) =>
    until(async () => (await answers(on)).find((answer) => answer.includes(text)));
  async function overtaken(message = pay) {
    const { runId, approvals, questions } = await send(message);
    await send('ok thanks');
    return { runId, callId: [...approvals, ...questions].at(-1)!.callId };
  }

  beforeEach(async () => {
    reset();
    [store, requests, errors, events] = [await create(), [], [], []];
    runner = replica();
  });
  afterEach(async () => {
    for (const one of runners.splice(0)) await one.close({ graceMs: 0 });
    for (const { items } of requests) expectPaired(items);
    expect(errors).toEqual([]);
  });

  describe('two calls of one reply that are set aside', () => {
    async function setAside(first: string) {
      const { runId, approvals } = await send(order(call(first), call('pay', { id: 'A' })));
      await send('ok thanks');
      const callIds = approvals.map(({ callId }) => callId);
      return { runId, callIds, approve: (...approve: string[]) => replica().resume(Clerk, runId, { approve }) };
    }
    const slowly = async () => (await sleep(100), world.paid.push('deposit'));

    it.each([1, 2])('run in order on a worker that takes %i at a time', async (maxConcurrentRuns) => {
      world.work = slowly;
      const { runId, callIds } = await setAside('deposit');
      const found = (await runner.services.store.getRun(runId))!;
      await storeDecisions(runner.services, undefined, found, { approve: callIds });
      await replica().work({ agents: [Clerk], once: true, maxConcurrentRuns }).closed;
      expect(world.paid).toEqual(['deposit', 'A']);
    });

    it('run in order when the second is approved while the first is running', async () => {
      const { callIds, approve } = await setAside('deposit');
      world.work = slowly;
      const first = approve(callIds[0]!);
      await until(() => events.find(({ type }) => type === 'tool_started'));
      await Promise.all([first, approve(callIds[1]!)]);
      expect(world.paid).toEqual(['deposit', 'A']);
    });

    describe('while the first is running', () => {
      async function running(work: typeof world.work) {
        const calls = await setAside('deposit');
        world.work = work;
        const first = calls.approve(calls.callIds[0]!);
        await until(() => events.find(({ type }) => type === 'tool_started'));
        return { ...calls, first };
      }
      const storeApproval = async (runId: string, callId: string) =>
        storeDecisions(runner.services, undefined, (await runner.services.store.getRun(runId))!, { approve: [callId] });

      it('the second runs once the first is withdrawn', async () => {
        const { runId, callIds, first } = await running(() => new Promise(() => {}));
        const second = runner.resume(Clerk, runId, { approve: [callIds[1]!] });
        await until(() => runner.services.live.get(sideRunIdOf(callIds[0]!)).length);
        const withdrawn = expect(first).rejects.toMatchObject({ code: 'cancelled' });
        await Promise.all([runner.runs.cancel(runId, { callId: callIds[0]! }), withdrawn, second]);
        expect(world.paid).toEqual(['A']);
      });

      it('its tool gets an error if it waits for the second', async () => {
        const { runId, callIds, approve } = await setAside('deposit');
        world.work = () => runner.resume(Clerk, runId, { approve: [callIds[1]!] }).catch(String);
        expect((await approve(callIds[0]!)).finalOutput).toContain('would wait for ever');
        await approve(callIds[1]!);
        expect(world.paid).toEqual(['A']);
      });

      it("the second takes none of a worker's places", async () => {
        const { runId, callIds, first } = await running(() => until(() => world.paid.includes('shipped')));
        await storeApproval(runId, callIds[1]!);
        const starter = replica();
        const at = new Date(Date.now() + 200);
        await starter.start(Clerk, order(call('ship')), { session: { id: 'other', userId: 'bob' }, at });
        await starter.close();
        replica().work({ agents: [Clerk], maxConcurrentRuns: 1 });
        await Promise.all([first, answerWith('paid A')]);
        expect(world.paid).toEqual(['shipped', 'A']);
      });

      it('the second is not reported as overdue', async () => {
        const { runId, callIds, first } = await running(() => until(() => world.paid.length));
        await storeApproval(runId, callIds[1]!);
        const { store, overdue } = runner.services;
        const due = await store.due({ limit: 2 });
        const spy = jest.spyOn(store, 'due').mockResolvedValueOnce(due);
        await overdue.check().finally(() => spy.mockRestore());
        expect({ due: due.length, errors }).toEqual({ due: 1, errors: [] });
        world.paid.push('deposit');
        await first;
      });
    });

    it("do not overlap because another agent's tool of that name may", async () => {
      world.work = async () => (world.paid.push('start'), await sleep(100), world.paid.push('end'));
      const { runId, approvals } = await runner.run(Manager, order(call('deposit'), call('deposit')), { session });
      await runner.run(Manager, 'ok thanks', { session });
      const found = (await runner.services.store.getRun(runId))!;
      await storeDecisions(runner.services, undefined, found, { approve: approvals.map(({ callId }) => callId) });
      await replica().work({ agents: [Manager], once: true }).closed;
      expect(world.paid).toEqual(['start', 'end', 'start', 'end']);
    });

    it('overlap if they are calls of a concurrent delegate', async () => {
      const help = (name: string) => call('Helper', { input: order(call(name, name === 'pay' ? { id: 'A' } : {})) });
      const { runId, approvals } = await runner.run(Manager, order(help('deposit'), help('pay')), { session });
      await runner.run(Manager, 'ok thanks', { session });
      world.work = async () => world.paid.push(`after ${await until(() => world.paid[0])}`);
      const approve = (name: string) =>
        replica().resume(Manager, runId, { approve: [approvals.find(({ toolName }) => toolName === name)!.callId] });
      const first = approve('deposit');
      await until(() => events.find((event) => event.type === 'tool_started' && event.toolName === 'deposit'));
      await Promise.all([first, approve('pay')]);
      expect(world.paid).toEqual(['A', 'after A']);
    });

    it('do not wait for a first one that is undecided', async () => {
      const { callIds, approve } = await setAside('deposit');
      await approve(callIds[1]!);
      expect(world.paid).toEqual(['A']);
    });

    it('do not wait for a first one that runs in the background', async () => {
      const { callIds, approve } = await setAside('audit');
      world.work = () => until(() => world.paid[0]);
      const first = approve(callIds[0]!);
      await until(() => events.find(({ type }) => type === 'tool_started'));
      await Promise.all([first, approve(callIds[1]!)]);
      expect(await answerWith('audit')).toMatch(/\nA$/);
    });
  });

  describe("an approval that is the app's", () => {
    it.each(['approve', 'reject'])(
      'takes a decision to %s that was under way as the call was set aside',
      async (kind) => {
        const { runId, approvals } = await send(pay);
        const before = (await runner.services.store.getRun(runId))!;
        await send('ok thanks');
        await storeDecisions(runner.services, undefined, before, { [kind]: [approvals[0]!.callId] });
        expect(await runner.runs.approvals()).toEqual([]);
        await replica().work({ agents: [Clerk], once: true }).closed;
        expect(world.paid).toEqual(kind === 'approve' ? ['A'] : []);
      },
    );

    it('outlasts later messages, and its outcome comes as a turn, once', async () => {
      const { runId, callId } = await overtaken();
      expect(await runner.runs.approvals({ session })).toMatchObject([{ runId, callId, details: { cents: 9000 } }]);
      expect(await runner.runs.list({ status: ['paused'] })).toMatchObject([{ runId, approvals: [{ callId }] }]);
      expect(await runner.resume(Clerk, runId)).toMatchObject({ status: 'paused', setAside: [{ callId }] });

      const decide = () => replica().resume(Clerk, runId, { approve: [callId], by: 'mia' });
      const results = [...(await Promise.all([decide(), decide()])), await decide()];
      expect(new Set(results.map((result) => `${result.runId} ${result.finalOutput}`)).size).toBe(1);
      expect(results[0]!.runId).not.toBe(runId);
      expect(results[0]!.finalOutput).toMatch(/pay \{"id":"A"\}.*\npaid A$/);
      expect(world.paid).toEqual(['A']);
      expect((await runner.sessions.read(session))!.state).toEqual({ last: 'A' });
      expect((await runner.runs.list()).map(({ status }) => status)).toEqual(['done', 'done', 'done']);
      expect(await runner.sessions.list()).toHaveLength(1);
      expect(await runner.runs.events(runId, { callId })).toContainEqual(expect.objectContaining({ runId, by: 'mia' }));
      expect(events.filter(({ type }) => type === 'tool_finished')).toMatchObject([{ runId, callId }]);
      expect(events.filter(({ type }) => type === 'run_finished')).toHaveLength(2);
      await expect(runner.resume(Clerk, runId, { reject: [callId] })).rejects.toMatchObject({ code: 'decided' });

      const told = requests.at(-1)!.items.filter((item) => String(item.content).includes('paid A'));
      expect(told.map(({ role }) => role)).toEqual(['tool']);
      requests
        .slice(1)
        .forEach(({ items }, at) => expect(items.slice(0, requests[at]!.items.length)).toEqual(requests[at]!.items));
    });

    it("is not the user's to give", async () => {
      const { runId, callId } = await overtaken();
      await expect(runner.resume(Clerk, runId, { approve: [callId], userId: 'ann' })).rejects.toThrow("the app's");
      expect(await runner.runs.approvals()).toHaveLength(1);
    });

    it('lapses if its details have changed', async () => {
      const { runId, callId } = await overtaken();
      world.cents = 990_000;
      expect((await runner.resume(Clerk, runId, { approve: [callId] })).finalOutput).toContain('has changed since');
      expect(world.paid).toEqual([]);
    });

    it('is asked for once, however the model repeats the call', async () => {
      await overtaken();
      expect((await send(pay)).finalOutput).toContain('already');
      expect((await send(order(call('Helper', { input: pay })))).finalOutput).toContain('already');
      expect(await runner.runs.approvals()).toHaveLength(1);
      expect((await send(order(call('pay', { id: 'B' })))).status).toBe('paused');
    });

    it('is not asked for again by a script that is set aside', async () => {
      const code = 'await tools.pay({ id: "B" }); return await tools.pay({ id: "A" })';
      const first = await overtaken();
      const { runId, callId } = await overtaken(order(call('runScript', { code })));
      expect((await runner.resume(Clerk, runId, { approve: [callId] })).finalOutput).toContain('already');
      expect(await runner.runs.approvals()).toMatchObject([first]);
    });

    it("is kept while the user's own is declined and later calls do not run", async () => {
      const calls = [call('confirm'), call('pay', { id: 'A' }), call('ship'), call('pay', { id: 'B' })];
      const { runId, approvals } = await send(order(...calls));
      await send('ok thanks');
      const [own, ...others] = approvals.map(({ callId }) => callId);
      const ended = events.flatMap((event) => (event.type === 'tool_finished' ? event.reason : []));
      expect(ended).toEqual(['declined', 'not_run']);
      await expect(runner.resume(Clerk, runId, { approve: [own!] })).rejects.toMatchObject({ code: 'unknown' });
      expect((await runner.resume(Clerk, runId, { approve: others })).finalOutput).toContain('paid B');
      expect(world.paid).toEqual(['A', 'B']);
    });

    it.each([
      ['a delegate', call('Helper', { input: pay })],
      ['a script', call('runScript', { code: 'await tools.ship({}); return await tools.pay({ id: "A" })' })],
    ])('may be deep inside %s', async (kind, outer) => {
      const { runId, callId } = await overtaken(order(outer));
      const [{ usage: before }] = await runner.usage();
      expect(before.requests).toBe(requests.length);
      const handle = await replica().get(Clerk, runId);
      await handle.approve(callId);
      expect((await (await runner.get(Clerk, runId)).result()).finalOutput).toContain('paid A');
      expect(world.paid).toEqual(kind === 'a script' ? ['shipped', 'A'] : ['A']);
    });

    it('holds for a question too', async () => {
      const { runId, callId } = await overtaken(order(call('fraud')));
      expect(await runner.runs.questions()).toMatchObject([{ runId, callId, details: 'Is it fraud?' }]);
      await expect(runner.resume(Clerk, runId, { answers: { [callId]: {} } })).rejects.toMatchObject({
        code: 'invalid',
      });
      expect((await runner.resume(Clerk, runId, { answers: { [callId]: false } })).finalOutput).toMatch(/\nfalse$/);
    });

    it('is acted on whether a decision or a message wins the race', async () => {
      for (const id of 'ABCDEF') {
        const { runId, approvals } = await send(order(call('pay', { id })));
        const approve = [approvals[0]!.callId];
        await Promise.all([
          send('ok'),
          sleep(id.charCodeAt(0) % 3).then(() => replica().resume(Clerk, runId, { approve })),
        ]);
      }
      expect(world.paid.join('')).toBe('ABCDEF');
    });

    it("stays with its tenant, whose context and metadata the outcome's turn has", async () => {
      const acme = runner.tenant('acme');
      const { runId, approvals } = await acme.run(Clerk, pay, { session, metadata: { plan: 'pro' }, maxTurns: 7 });
      await acme.run(Clerk, 'ok', { session });
      expect(await runner.runs.approvals()).toEqual([]);
      expect(await runner.runs.approvals({ allTenants: true, session })).toMatchObject([{ runId, tenantId: 'acme' }]);
      const turn = await acme.resume(Clerk, runId, { approve: [approvals[0]!.callId] });
      expect((await acme.runs.list())[0]).toMatchObject({ runId: turn.runId, metadata: { plan: 'pro' } });
      expect((await acme.runs.events(turn.runId))[0]).toMatchObject({ maxTurns: 7, cause: { runId, toolName: 'pay' } });
    });
  });

  describe('a deadline', () => {
    it.each([false, true])('refuses a late decision with no worker (set aside: %s)', async (isSetAside) => {
      world.expiresInMs = 300;
      const { runId, approvals } = await send(pay);
      if (isSetAside) await send('ok');
      await until(() => Date.now() > approvals[0]!.expiresAt!);
      const late = runner.resume(Clerk, runId, { approve: [approvals[0]!.callId] });
      await expect(late).rejects.toMatchObject({ name: 'DecisionError', code: 'expired' });
      expect(await runner.runs.approvals()).toEqual([]);
      await send('Any news?');
      await answerWith('before the deadline');
      expect(world.paid).toEqual([]);
    });

    it.each([false, true])('is told to the agent by a worker (set aside: %s)', async (isSetAside) => {
      world.expiresInMs = 300;
      await send(pay);
      if (isSetAside) await send('ok');
      replica().work({ agents: [Clerk] });
      await answerWith('before the deadline');
      expect(await runner.runs.list({ status: ['paused'] })).toEqual([]);
    });
  });

  describe('a background call', () => {
    it('lets the chat go on, shares its context, and brings its result with no worker', async () => {
      const [started, finish] = [gate(), gate()];
      const context = new Desk();
      world.work = async (ctx) => {
        if (ctx.toolName === 'act') return ++ctx.context.count;
        started.open();
        await finish.opened;
        await ctx.artifacts.save('report.txt', 'text');
        ctx.state.set('report', ctx.runId);
        return 'the report';
      };
      const result = await send(order(call('report')), { context });
      expect(result).toMatchObject({ status: 'done', setAside: [{ toolName: 'report' }] });
      await started.opened;
      expect((await send(order(call('act')), { context })).finalOutput).toBe('1');
      expect((await send(order(call('report')), { context })).finalOutput).toContain('already');
      await stop(runner.services, sessionLog(session).id);
      finish.open();
      await answerWith('the report');
      const { state, artifacts } = (await runner.sessions.read(session))!;
      expect(Object.values(state).sort()).toEqual([1, result.runId].sort());
      expect(await artifacts.list()).toEqual(['report.txt']);
      expect((await runner.resume(Clerk, result.runId)).setAside).toEqual([]);
    });

    it('is waited for in place with no session, and inside a script', async () => {
      expect((await runner.run(Clerk, order(call('report')))).finalOutput).toBe('the report');
      expect((await send(order(call('runScript', { code: 'return await tools.report({})' })))).finalOutput).toBe(
        'the report',
      );
    });

    it.each([
      ['report', 1, 'outcome is unknown'],
      ['sync', 2, 'the report'],
    ])('that a deploy cuts off keeps the rules of a crash: %s', async (name, times, told) => {
      let calls = 0;
      world.work = () => (++calls > 1 ? 'the report' : new Promise(() => {}));
      await send(order(call(name)));
      await until(() => calls);
      await runner.close({ graceMs: 0 });
      const next = replica();
      await until(async () => (await next.runs.unfinished()).length);
      await next.work({ agents: [Clerk], once: true }).closed;
      expect((await answers(next)).at(-1)).toContain(told);
      expect(calls).toBe(times);
    });

    it("sets aside the user's own approval when its outcome comes, and declines nothing", async () => {
      const finish = gate<string>();
      world.work = () => finish.opened;
      await send(order(call('report')));
      const { runId, approvals } = await send(order(call('confirm')));
      finish.open('the report');
      await answerWith('the report');
      await runner.resume(Clerk, runId, { approve: [approvals[0]!.callId], userId: 'ann' });
      expect(world.paid).toEqual(['confirmed']);
    });
  });

  describe('a reminder', () => {
    it('is saved with its call or not at all, and runs once when it is due', async () => {
      await send(order(call('remind', { ms: 0, fails: true })));
      const { finalOutput: runId } = await send(order(call('remind', { ms: 200 })));
      expect(await runner.runs.list({ status: ['queued'] })).toMatchObject([{ runId, at: expect.any(Number) }]);
      for (const worker of [replica(), replica()]) worker.work({ agents: [Clerk] });
      expect((await (await runner.get(Clerk, runId)).result()).finalOutput).toContain('Call the bank.');
      expect(requests.at(-1)!.items.at(-1)!.role).toBe('tool');
      expect(await answers()).toHaveLength(3);
    });

    it('costs an idle worker nothing while it is not due', async () => {
      const { store } = runner.services;
      const record = (await store.getRun((await send(order(call('remind', { ms: 1e9 })))).finalOutput))!;
      const copies = Array.from({ length: 200 }, (_, at) => ({ ...record, runId: `${at}`, logId: `${at}` }));
      await store.commit({ newRuns: copies });
      const spies = (['due', 'getRun', 'poll', 'acquire'] as const).map((name) => jest.spyOn(store, name));
      await runner.work({ agents: [Clerk], once: true }).closed;
      expect(spies.map(({ mock }) => mock.calls.length)).toEqual([1, 0, 0, 0]);
    });

    it('needs a session', async () => {
      await runner.run(Clerk, order(call('remind', { ms: 0 })));
      expect(errors.splice(0)).toMatchObject([{ message: expect.stringContaining('Run it with a session') }]);
    });

    it('is refused past the limit', async () => {
      const { calls } = await send(order(...Array(51).fill(call('remind', { ms: 1e9 }))));
      expect(calls.map(({ failure }) => failure).lastIndexOf(undefined)).toBe(49);
      expect(calls[50]!.output).toContain('which is the limit');
      expect((await send(pay)).finalOutput).toContain('which is the limit');
    });

    it('cannot go on scheduling itself for ever', async () => {
      const looping: Model = {
        name: 'scripted',
        async respond({ items }) {
          const isNew = items.length === 1 || String(items.at(-1)!.content).includes('Call the bank');
          return { text: 'ok', calls: isNew ? [call('remind', { ms: -1000 })] : [], finish: 'stop' };
        },
      };
      const own = replica({ model: looping });
      await own.run(Clerk, 'go', { session });
      await until(() => events.some((event) => event.type === 'tool_finished' && event.output.includes('50 turns')));
      expect(await runner.runs.list()).toHaveLength(51);
    });
  });

  describe('withdrawing', () => {
    it('is open to the model once something is outstanding', async () => {
      const { runId, callId } = await overtaken();
      expect(requests.map(({ tools }) => tools.includes('cancelPending'))).toEqual([false, true]);
      await send(order(call('remind', { ms: 1e9 })));
      const ids = [...(await send(order(call('cancelPending')))).finalOutput.matchAll(/\(id (\w+)\)/g)];
      expect(ids).toHaveLength(2);
      for (const [, id] of ids)
        expect((await send(order(call('cancelPending', { id })))).finalOutput).toMatch(/^Cancelled/);
      expect(await runner.runs.list({ status: ['queued', 'paused'] })).toEqual([]);
      await expect(runner.resume(Clerk, runId, { approve: [callId] })).rejects.toThrow('withdrawn');
      expect((await send(order(call('cancelPending')))).finalOutput).toBe('Nothing is pending.');
    });

    it.each([true, false])(
      'by the app starts no turn, and the model hears of it once (by callId: %s)',
      async (isNamed) => {
        const { runId, callId } = await overtaken();
        await expect(runner.runs.cancel(runId, { callId, userId: 'bob' })).rejects.toThrow('There is no run');
        expect(await runner.runs.cancel(runId, isNamed ? { callId } : {})).toBe(true);
        expect(await runner.runs.list({ status: ['failed'] })).toMatchObject([{ runId, failure: 'cancelled' }]);
        expect(await runner.runs.list()).toHaveLength(2);
        await send('Any news?');
        await send('And now?');
        expect(
          requests.at(-1)!.items.filter(({ content }) => String(content).startsWith('Cancelled: pay')),
        ).toHaveLength(1);
      },
    );

    it('stops a background call', async () => {
      const started = gate<AbortSignal>();
      world.work = ({ signal }) => (started.open(signal), new Promise(() => {}));
      const { runId } = await send(order(call('report')));
      const signal = await started.opened;
      expect(await replica().runs.cancel(runId)).toBe(true);
      expect(signal.aborted).toBe(true);
      await send('Any news?');
      expect(requests.at(-1)!.items.at(-2)!.content).toContain('outcome is unknown');
    });

    it('comes with an edit, but not with a regeneration or Stop', async () => {
      const { runId } = await overtaken();
      await stop(runner.services, sessionLog(session).id);
      await runner.run(Clerk, [], { session, rewind: { runId, keepCalls: true } });
      expect(await runner.runs.approvals()).toHaveLength(1);
      await send('Never mind.', { rewind: { runId } });
      expect(await runner.runs.approvals()).toEqual([]);
      expect(requests.at(-1)!.items).toHaveLength(1);
    });

    it('does not hide an outcome whose turn an edit drops', async () => {
      const { runId, callId } = await overtaken();
      const [thanks] = await runner.runs.list();
      await runner.resume(Clerk, runId, { approve: [callId] });
      await send('Edited.', { rewind: { runId: thanks!.runId } });
      expect(JSON.stringify(requests.at(-1)!.items)).toContain('paid A');
    });

    it.each(['delete', 'deleteUser'] as const)(
      'reaches everything with %s, and pruning leaves it all',
      async (erase) => {
        const finish = gate();
        world.work = async ({ state }) => (await finish.opened, state.set('late', true));
        const { runId, callId } = await overtaken();
        await send(order(call('report'), call('remind', { ms: 1e9 })));
        const { store } = runner.services;
        expect(await store.prune(Date.now() + 1000)).toEqual({ erased: 0, skipped: 1 });
        await (erase === 'delete' ? runner.sessions.delete(session) : runner.sessions.deleteUser('ann'));
        finish.open();
        await expect(runner.resume(Clerk, runId, { approve: [callId] })).rejects.toThrow('There is no run');
        await runner.close();
        const left = replica().services.store;
        expect(await left.listRuns({ withSideRuns: true })).toEqual([]);
        expect(await left.readEvents(`set-aside:${callId}`, 0)).toEqual([]);
        expect(await left.readState([`log:${sessionLog(session).id}`])).toEqual([]);
        errors.length = 0;
      },
    );
  });
}
