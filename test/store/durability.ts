import { Runner } from '../../src';
import { App } from './app/launch';
import type { Task } from './app/main';

const LEASE_MS = 100;
const UNKNOWN = /outcome is unknown/;

export interface Backend {
  /** The location of a new, empty store. */
  create(): Promise<string> | string;
  /** All that the database holds, as text. */
  dump(location: string): Promise<string> | string;
}

/** What must hold for real processes that share a store, and die. The model is a scripted one. */
export function durability(backend: Backend): void {
  let app: App;
  let reader: Runner;
  beforeEach(async () => {
    app = new App(await backend.create());
    reader = new Runner({ store: app.location });
  });
  afterEach(() => reader.close());

  const effects = (userId: string) => app.facts(userId).filter(({ label }) => label);
  const storedEvents = async (userId: string) =>
    (await reader.runs.list({ userId })).some(({ runId }) => runId === userId) ? reader.runs.events(userId) : [];

  describe.each([
    { name: 'with tools', input: 'order', labels: ['a', 'b', 'reserve'], agent: 'Desk' },
    {
      name: 'with a handoff, a delegate and an approval',
      input: 'complain',
      labels: ['a', 'b', 'refund'],
      agent: 'Billing',
    },
  ])('a run $name, killed before and after each commit', ({ input, labels, agent }) => {
    const session = (userId: string) => ({ id: 'chat', userId });
    const start = (userId: string): Task => ({ input, session: session(userId), runId: userId, approveAll: true });
    const hello = (userId: string): Task => ({ input: 'hello', session: session(userId) });

    /** Kills one process at each point. Gives the events that each left, by its user, who also names its run. */
    async function killEverywhere() {
      const { points } = await app.run({ tasks: [start('unharmed')] });
      expect(effects('unharmed').map(({ label }) => label)).toEqual(labels);
      expect(points).toBeGreaterThan(labels.length * 4);
      const jobs = Array.from({ length: points }, (_, killAt) => ({
        tasks: [start(`user ${killAt}`)],
        killAt,
        leaseMs: LEASE_MS,
      }));
      for (let first = 0; first < points; first += 4) await app.together(jobs.slice(first, first + 4));

      const left = new Map<string, unknown[]>();
      for (const { killAt } of jobs) {
        const userId = `user ${killAt}`;
        left.set(userId, await storedEvents(userId));
        expect(left.get(userId)).toEqual(
          app
            .facts(userId)
            .at(-1)!
            .acknowledged!.map((text) => JSON.parse(text)),
        );
      }
      return left;
    }

    /** Gives the labels of the calls that finished, and the tools whose outcome is unknown. */
    async function expectNothingLostOrRepeated(userId: string, left: unknown[]) {
      const events = await storedEvents(userId);
      expect(events.slice(0, left.length)).toEqual(left);
      const results = events.flatMap((event) => (event.type === 'tool_finished' ? event : []));
      const calls = events.flatMap((event) => (event.type === 'model_replied' ? event.callIds : []));
      expect(results.map(({ callId }) => callId).sort()).toEqual(calls.sort());

      const finished = results.flatMap(({ output }) => /^did (.*)/.exec(output)?.[1] ?? []);
      const { state } = (await reader.sessions.read(session(userId)))!;
      expect({ userId, charged: state.charged ?? [] }).toEqual({ userId, charged: finished });
      for (const label of labels) {
        const keys = effects(userId).flatMap((effect) => (effect.label === label ? effect.key! : []));
        const wasFinished = left.some((event) => (event as { output?: string }).output === `did ${label}`);
        expect(keys.length).toBeLessThanOrEqual(label === 'reserve' && !wasFinished ? 2 : 1);
        expect(keys.length).toBeGreaterThanOrEqual(Number(finished.includes(label)));
        for (const key of keys) {
          expect(key).toBe(keys[0]);
          expect(results.find(({ callId }) => callId === key)!.output).toMatch(
            finished.includes(label) ? 'did' : UNKNOWN,
          );
          if (label !== 'refund') continue;
          expect(events).toContainEqual(expect.objectContaining({ type: 'approval_decided', callId: key }));
        }
      }
      return {
        finished,
        unknown: results.filter(({ output }) => UNKNOWN.test(output)).map(({ toolName }) => toolName),
      };
    }

    it('is finished by resume, and the session goes on', async () => {
      const left = await killEverywhere();
      const tasks = [...left].flatMap(([userId, events]) => [
        events.length ? { runId: userId, approveAll: true } : start(userId),
        hello(userId),
      ]);
      const { results } = await app.run({ tasks, leaseMs: LEASE_MS });
      expect(results.map(({ output }) => output)).toEqual([...left].flatMap(() => ['settled', 'hello']));
      for (const [userId, events] of left) {
        const { finished, unknown } = await expectNothingLostOrRepeated(userId, events);
        // Only a call that was under way, and is not safe to repeat, may be in doubt.
        expect(['', 'charge', 'refund']).toContain(unknown.join());
        expect(finished.length + unknown.length).toBe(labels.length);
        expect({ userId, agent: (await reader.sessions.read(session(userId)))!.agent }).toEqual({ userId, agent });
      }
      expect(await reader.runs.unfinished()).toEqual([]);
    });

    it('gives way to a new message, which runs none of its calls', async () => {
      const left = await killEverywhere();
      const before = [...left.keys()].map(effects);
      const { results } = await app.run({ tasks: [...left.keys()].map(hello), leaseMs: LEASE_MS });
      expect(results.map(({ output }) => output)).toEqual([...left].map(() => 'hello'));
      expect([...left.keys()].map(effects)).toEqual(before);
      for (const [userId, events] of left) await expectNothingLostOrRepeated(userId, events);
      expect(await reader.runs.unfinished()).toEqual([]);
    });
  });

  it('loses no turn and no update when four processes start on one session and one counter', async () => {
    const session = { id: 'shared', userId: 'ann' };
    // Runs on one session take turns, so the runs without one are what makes the updates collide.
    const tasksOf = (worker: number) =>
      Array.from({ length: 15 }, (_, turn) => [
        { input: `count ${worker}.${turn}`, session },
        { input: 'count', userId: 'ann' },
      ]).flat();
    const jobs = [0, 1, 2, 3].map((worker) => ({ tasks: tasksOf(worker) }));
    const results = (await app.together(jobs)).flatMap((report) => report.results);

    const counts = results.map(({ items }) => Number(items!.at(-2)!.content));
    expect(counts.sort((a, b) => a - b)).toEqual(Array.from({ length: 120 }, (_, index) => index + 1));
    const { items, state } = (await reader.sessions.read(session))!;
    expect(state.turns).toBe(60);
    expect(items.map(({ role }) => role)).toEqual(Array(60).fill(['user', 'assistant', 'tool', 'assistant']).flat());
    const sent = jobs.flatMap(({ tasks }) => tasks.filter((task) => task.session).map((task) => task.input));
    expect(items.flatMap(({ role, content }) => (role === 'user' ? String(content) : [])).sort()).toEqual(sent.sort());
  });

  it('runs a call once that two processes approve at once, and gives both the answer', async () => {
    const users = Array.from({ length: 12 }, (_, index) => `user ${index}`);
    const paused = await app.run({
      tasks: users.map((userId, index) => ({
        input: index % 4 < 2 ? 'return' : 'complain',
        ...(index % 2 ? { userId } : { session: { id: 'chat', userId } }),
      })),
    });
    expect(await reader.runs.approvals()).toHaveLength(users.length);
    for (const { runId, approvals } of paused.results) {
      const job = { tasks: [{ runId, approve: approvals }] };
      const reports = await app.together([job, job]);
      expect(reports.map(({ results }) => results[0]!.output)).toEqual(['settled', 'settled']);
    }
    for (const userId of users) expect(effects(userId).filter(({ label }) => label === 'refund')).toHaveLength(1);
  });

  it("shows no user another's history, state or files, whatever the ids hold", async () => {
    const users = [
      'a',
      'A',
      'a ',
      'a:b',
      'a/b',
      '../a',
      'a\0',
      'a\0b',
      '\\u0000',
      '😀',
      '\ud83d',
      '\ufffd',
      '1:a',
      '%',
    ];
    const ids = ['b', 'b:c', 'c', '/b', '\0b'];
    const sessions = users.flatMap((userId) => ids.map((id) => ({ id, userId })));
    const round = (name: string) => ({
      tasks: sessions.map((session, index) => ({ input: `swap ${name}${index}`, session })),
    });
    await app.run(round('first'));
    const { results } = await app.run(round('second'));

    results.forEach(({ items }, index) => {
      const ofUser = index % ids.length ? `second${index - 1}` : `first${index + ids.length - 1}`;
      const ofSession = `first${index}`;
      expect(JSON.parse(items!.at(-2)!.content as string)).toEqual([ofUser, ofSession, ofSession, ofUser, ofUser]);
      const messages = items!.filter(({ role }) => role === 'user').map(({ content }) => content);
      expect(messages).toEqual([`swap first${index}`, `swap second${index}`]);
    });
    for (const userId of users) {
      expect(await reader.sessions.list({ userId })).toMatchObject(ids.map((id) => ({ id, userId })).reverse());
      await reader.sessions.deleteUser(userId);
    }
    expect(await backend.dump(app.location)).not.toMatch(/(first|second)\d/);
  });

  it('stores no context field without @Persist, though the instructions quote it', async () => {
    const session = { id: 'chat', userId: 'ann' };
    const tasks = [
      { input: 'swap Annie', session },
      { input: 'complain', session },
      { input: 'return', userId: 'bob' },
    ];
    const { results } = await app.run({ tasks });
    await app.run({ tasks: [{ runId: results[1]!.runId, approveAll: true }] });
    const dump = await backend.dump(app.location);
    expect(dump).toMatch(/user:nickname.*Annie/);
    expect(dump).not.toContain('sk-never-stored');
  });

  it('lets a process end that never closes its store', async () => {
    const { resources } = await app.run({ tasks: [{ input: 'order', session: { id: 'chat', userId: 'ann' } }] });
    expect(resources.filter((resource) => /TCP|Timeout/.test(resource))).toEqual([]);
  });
}
