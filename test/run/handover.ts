import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, BaseAgent, type Model, Runner, type RunnerOptions, type Store, type ToolContext } from 'toolhand';
import type { ChatOptions } from 'toolhand/http';
import { openStore } from '../../src/store/open';
import {
  asked,
  calls,
  chatOn,
  Desk,
  endOf,
  errors,
  GuardedDesk,
  modelOf,
  open,
  resetBeforeEach,
  runnerOptions,
  session,
  until,
} from './line';
import { failure } from '../support/run';

@Agent()
class Other extends BaseAgent {}

/** What holds when a run goes from one runner to another: after a deploy, a crash, an outage or a pause. */
export function handoverRules(create: () => Promise<string> | string) {
  let store: Store;
  let runners: Runner[];
  resetBeforeEach();
  beforeEach(async () => {
    [store, runners] = [openStore(await create()), []];
  });
  afterEach(async () => {
    await Promise.all(runners.map((runner) => runner.close({ graceMs: 0 })));
    await store.close();
  });

  /** A runner with a link of its own to the store. While the link is cut its operations wait, as they do in an outage. */
  function replica(options: RunnerOptions = {}) {
    const link = { isCut: false, isDead: false, polls: 0 };
    const linked = (target: Store): Store =>
      new Proxy(target, {
        get(_, name: keyof Store) {
          if (name === 'tenant') return (id: string) => linked(target.tenant(id));
          if (name === 'readStateNow' || typeof target[name] !== 'function') return undefined;
          return async (...args: unknown[]) => {
            if (link.isDead) await new Promise(() => {});
            while (link.isCut) await sleep(5);
            link.polls++;
            return (target[name] as (...args: unknown[]) => unknown)(...args);
          };
        },
      });
    const runner = new Runner({ ...runnerOptions(), store: linked(store), ...options });
    runners.push(runner);
    const crash = () => {
      link.isDead = true;
      runners.splice(runners.indexOf(runner), 1);
      void runner.close({ graceMs: 0 });
    };
    return Object.assign(runner, { link, crash });
  }

  const mortal = (options?: RunnerOptions) => replica({ leaseMs: 400, ...options });
  const workOnce = (runner = mortal()) => runner.work({ agents: [Desk, GuardedDesk], once: true }).closed;
  const lapsed = (count = 1) =>
    until(async () => (await store.listRuns({ unheld: true, status: ['running'] })).length === count);
  const statuses = async () => (await store.listRuns({})).reverse().map((run) => run.failure ?? run.status);

  describe('closing', () => {
    it('lets a run at work finish, and begins none', async () => {
      const old = replica();
      await old.start(Desk, 'm1 hold pay', { session });
      await old.start(Desk, 'm2 pay', { session });
      const closing = old.close();
      await expect(old.start(Desk, 'm3')).rejects.toThrow('This runner is closed');
      expect((await chatOn(old).send('m4')).status).toBe(503);
      open('m1');
      await closing;
      expect(await statuses()).toEqual(['done', 'queued']);
      await workOnce();
      expect({ calls, errors }).toEqual({ calls: ['m1', 'm1', 'm2'], errors: [] });
    });

    it('leaves the second of two approved refunds for the next process', async () => {
      const old = replica();
      const { runId, approvals } = await old.run(Desk, 'm1 refund+refund', { session });
      await old.resumeStart(Desk, runId, { approve: approvals.map(({ callId }) => callId), by: 'staff' });
      await until(() => calls.length);
      const closing = old.close({ graceMs: 3000 });
      await until(() => old.services.jobs.isYielding);
      open('m1');
      await closing;

      const next = replica();
      expect(await next.runs.unfinished()).toMatchObject([{ runId, status: 'running' }]);
      open('m1.1');
      expect((await next.resume(Desk, runId)).finalOutput).toBe('Paid.');
      expect({ calls, errors }).toEqual({ calls: ['m1', 'm1.1'], errors: [] });
    });

    it('treats a call that outlasts the grace as after a crash', async () => {
      const old = replica();
      const { runId } = await old.start(Desk, 'm1 hold', { session });
      await until(() => calls.length);
      await old.close({ graceMs: 20 });
      await workOnce();
      expect((await replica().resume(Desk, runId)).finalOutput).toMatch(/outcome is unknown/);
      expect(calls).toEqual(['m1']);
    });

    it('counts against no run, however often', async () => {
      let runner = replica();
      await runner.start(Desk, 'm1 wait', { session });
      for (let deploys = 1; deploys <= 7; deploys++) {
        await until(() => asked.length === deploys);
        await runner.close({ graceMs: 0 });
        (runner = replica()).work({ agents: [Desk] });
      }
      open('m1');
      await until(async () => (await statuses())[0] !== 'running');
      expect({ statuses: await statuses(), errors }).toEqual({ statuses: ['done'], errors: [] });
    });

    it("leaves a chat's answer and its queued message to whichever replica is asked for the stream", async () => {
      const old = replica();
      await chatOn(old).send('m1 wait pay');
      await chatOn(old).send('m2 pay');
      await old.close({ graceMs: 0 });
      open('m1');
      const chat = chatOn(replica());
      expect([await endOf(chat.stream()), await endOf(chat.stream())]).toEqual(['done', 'done']);
      expect({ calls, errors }).toEqual({ calls: ['m1', 'm2'], errors: [] });
    });
  });

  describe('after a crash', () => {
    it('fails the run that keeps killing its process, and not its neighbour', async () => {
      const shared = modelOf('shared');
      let current: ReturnType<typeof mortal>;
      const model: Model = {
        name: 'shared',
        async respond(request) {
          const own = current;
          if (request.items[0]!.content === 'guilty') {
            await until(() => asked.length);
            own.crash();
          } else if (!asked.length) return shared.respond(request);
          return own.link.isDead ? new Promise(() => {}) : { text: 'OK.', calls: [], finish: 'stop' };
        },
      };
      current = mortal({ model });
      await current.start(Desk, 'innocent wait');
      await current.start(Desk, 'guilty');
      await until(async () => {
        if (current.link.isDead) (current = mortal({ model })).work({ agents: [Desk] });
        return !(await statuses()).includes('running');
      });
      expect(await statuses()).toEqual(['done', 'crashed']);
      await until(() => errors.some((error) => /its process died 5 times/.test(String(error))));
    });

    it('lets the same runId be run again, if its first try died in a guardrail', async () => {
      const dying = mortal();
      dying.run(GuardedDesk, 'm1 moderate', { session, runId: 'r' }).catch(() => {});
      await until(() => store.getRun('r'));
      dying.crash();
      expect((await mortal().run(GuardedDesk, 'm1 pay', { session, runId: 'r' })).finalOutput).toBe('Paid.');
    });

    it('keeps the limits of a run, however many jobs resume it', async () => {
      const dying = mortal();
      const { runId } = await dying.start(Desk, 'm1 wait loop', { session, maxTurns: 5 });
      await until(() => asked.length);
      dying.crash();
      await lapsed();
      open('m1');
      const sweeps = await Promise.all([mortal(), mortal()].map((runner) => failure(runner.resume(Desk, runId))));
      sweeps.push(await failure(mortal().resume(Desk, runId)));
      await workOnce();
      expect(sweeps.map(({ code }) => code)).toEqual(['max_turns', 'max_turns', 'max_turns']);
      expect(calls).toHaveLength(5);
    });

    it("continues a chat's message that waits behind a turn which only a worker would take", async () => {
      const old = replica();
      await chatOn(old).send('m1 wait');
      await old.start(Other, 'due', { session, at: new Date(0) });
      await chatOn(old).send('m2 pay');
      await old.close({ graceMs: 0 });
      open('m1');
      const chat = chatOn(mortal());
      expect([await endOf(chat.stream()), await endOf(chat.stream())]).toEqual(['done', 'done']);
    });
  });

  describe("a message's context", () => {
    it('is not lent by resume to the message ahead of it, which is left for its own resume', async () => {
      const old = replica();
      const first = await old.start(Desk, 'm1 wait pay', { session, context: { role: 'guest' } });
      const { runId } = await old.start(Desk, 'm2 pay', { session, context: { role: 'admin' } });
      await old.close({ graceMs: 0 });
      open('m1');
      const runner = mortal();
      const resumeSecond = () => runner.resume(Desk, runId, { context: { role: 'admin' } });
      expect(await failure(resumeSecond())).toMatchObject({
        code: 'interrupted',
        message: expect.stringContaining('waits behind'),
      });
      await runner.resume(Desk, first.runId, { context: { role: 'guest' } });
      await resumeSecond();
      expect(calls).toEqual(['m1 as guest', 'm2 as admin']);
    });

    it('is not lent to a message ahead of it that prepare now refuses', async () => {
      const optionsFor = (...roles: string[]): Partial<ChatOptions> => ({
        body: { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } },
        prepare({ body }) {
          const { role } = body as { role: string };
          return roles.includes(role) ? { context: { role } } : new Response(null, { status: 403 });
        },
      });
      const old = replica();
      const before = chatOn(old, Desk, 'c', optionsFor('guest', 'admin'));
      await before.send('m1 wait pay', { role: 'guest' });
      await before.send('m2 pay', { role: 'admin' });
      await old.close({ graceMs: 0 });
      open('m1');
      await endOf(chatOn(mortal(), Desk, 'c', optionsFor('admin')).stream());
      await until(async () => (await statuses())[1] === 'done');
      expect(calls).toEqual(['m2 as admin']);
    });
  });

  describe('work', () => {
    it("builds each run's context from its identity, for every tenant", async () => {
      const [front, identities] = [replica(), [] as unknown[]];
      const options = { session, at: new Date(0), metadata: { plan: 'pro' } };
      await front.start(Desk, 'm1 pay', { ...options, runId: 'root' });
      await front.tenant('acme').start(Desk, 'm2 pay', { ...options, runId: 'tenant' });
      await replica().work({ agents: [Desk], once: true, context: (run) => void identities.push(run) }).closed;
      const identity = { agent: 'Desk', userId: 'ann', sessionId: 'c', metadata: { plan: 'pro' } };
      expect(identities).toHaveLength(2);
      expect(identities).toContainEqual({ ...identity, runId: 'root' });
      expect(identities).toContainEqual({ ...identity, runId: 'tenant', tenantId: 'acme' });
      expect(calls.sort()).toEqual(['m1', 'm2']);
    });

    it('leaves alone a failed run, an agent that it does not list, and a run whose model or context it lacks', async () => {
      const [front, at] = [replica(), new Date(0)];
      await failure(front.run(Desk, 'failed loop', { session, maxTurns: 1 }));
      await front.start(Other, 'unlisted', { at });
      await front.start(Desk, 'private', { at, model: modelOf('private') });
      await front.start(Desk, 'needy', { at, context: {} });
      await workOnce();
      expect(asked.map(({ id }) => id)).toEqual(['failed']);
      expect(await statuses()).toEqual(['max_turns', 'queued', 'queued', 'queued']);
      expect(errors.map(String).sort()).toEqual([
        expect.stringContaining('began with'),
        expect.stringContaining('began with'),
      ]);
    });
  });

  describe('the model of a run', () => {
    it("is never swapped for the runner's, and keeps its settings", async () => {
      const [runner, model] = [replica(), modelOf('private')];
      const paused = await runner.run(Desk, 'm1 refund', { model, modelSettings: { maxOutputTokens: 50 } });
      const approve = paused.approvals.map(({ callId }) => callId);
      open('m1');
      await expect(runner.resume(Desk, paused.runId, { approve })).rejects.toThrow('began with the model private');
      expect(calls).toEqual([]);
      await runner.resume(Desk, paused.runId, { approve, model });
      expect(asked).toEqual(Array(2).fill({ model: 'private', id: 'm1', maxOutputTokens: 50 }));
    });

    it('is chosen again from its metadata, in any process', async () => {
      const model = ({ metadata }: Pick<ToolContext, 'metadata'>) => modelOf(metadata!.model as string);
      const paused = await replica({ model }).run(Desk, 'm1 refund', { metadata: { model: 'private' } });
      open('m1');
      await replica({ model }).resume(Desk, paused.runId, { approve: [paused.approvals[0]!.callId] });
      expect(asked.map((request) => request.model)).toEqual(['private', 'private']);
    });
  });

  it('retries a run whose signal has aborted it', async () => {
    const stop = new AbortController();
    const run = await replica().start(Desk, 'm1 wait', { session, signal: stop.signal });
    stop.abort();
    expect((await failure(run.result())).code).toBe('aborted');
    open('m1');
    await run.retry();
    expect((await run.result()).finalOutput).toBe('OK.');
  });

  it('takes no live run, and calls none dead, after an outage that outlasts its lease', async () => {
    const [a, b] = [replica({ leaseMs: 2400 }), replica({ leaseMs: 2400 })];
    const streams = [await chatOn(a).send('m1 hold'), await chatOn(b).stream(), await chatOn(b).send('m2 pay')];
    b.work({ agents: [Desk] });
    await until(() => calls.length);
    a.link.isCut = b.link.isCut = true;
    await lapsed();
    // The holder comes back last.
    const { polls } = b.link;
    b.link.isCut = false;
    await until(() => b.link.polls > polls + 4);
    a.link.isCut = false;
    await lapsed(0);
    open('m1');
    expect(await Promise.all(streams.map(endOf))).toEqual(['done', 'done', 'done']);
    expect((await a.sessions.read(session))!.items.map(({ content }) => content)).toContain('Paid.');
    expect({ calls, errors }).toEqual({ calls: ['m1', 'm2'], errors: [] });
  });
}
