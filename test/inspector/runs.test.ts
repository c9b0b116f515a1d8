import type { Item, RunnerOptions } from 'toolhand';
import type { LoggedEvent } from '../../src/core/events';
import { InspectorApi } from '../../src/inspector/api';
import { App } from '../../src/app/app';
import { Timeline } from '../../src/inspector/page/timeline';
import { LiveApp } from '../../src/inspector/live-app';
import { Recorder } from '../../src/inspector/recorder';
import * as desk from '../cli/fixtures/desk';

const REFUND_REQUEST = 'My teapot arrived cracked. Can I have my money back?';

function inspect(debug: boolean, options: RunnerOptions = {}) {
  const recorder = new Recorder();
  const exported = { ...desk, options: { ...desk.options, ...options } };
  const app = new App('desk.ts', exported, { store: ':memory:', userId: 'sam', hooks: [recorder], debug });
  const api = new InspectorApi(new LiveApp(app), recorder);
  const say = async (text: string, more: object = { session: { id: 'visit', userId: 'sam' } }) =>
    app.runner.run(desk.FrontDesk, text, { context: await desk.context(), ...more });
  const approve = async ({ runId, approvals }: Awaited<ReturnType<typeof say>>) =>
    app.runner.resume(desk.FrontDesk, runId, { context: await desk.context(), approve: [approvals[0]!.callId] });
  const timelineOf = async (runId: string) => folded((await api.run({ runId, skip: 0 })).events);
  return { api, runner: app.runner, say, approve, timelineOf, [Symbol.asyncDispose]: () => app.close() };
}

function folded(events: readonly LoggedEvent[]) {
  const timeline = new Timeline();
  for (const event of events) timeline.add(event);
  return timeline;
}

describe.each([true, false])('a run with debug %s', (debug) => {
  it('gives for each turn exactly the history that the model got, across runs, delegates and compaction', async () => {
    const sent: (readonly Item[])[] = [];
    await using inspector = inspect(debug, {
      history: { maxTokens: 330, strategy: 'window' },
      hooks: [{ aroundModel: ({ items }, next) => (sent.push(items), next()) }],
    });
    const runIds = [(await inspector.say('Where is order A-1001?')).runId];
    runIds.push((await inspector.approve(await inspector.say(REFUND_REQUEST))).runId);
    for (let count = 0; count < 30; count++) runIds.push((await inspector.say('Hello')).runId);

    const shown = [];
    const titles = [];
    for (const runId of runIds) {
      for (const step of (await inspector.timelineOf(runId)).rows) {
        if (step.kind === 'model') shown.push(await inspector.api.history({ runId, position: step.position }));
        if (step.kind === 'note') titles.push(step.title);
      }
    }
    expect(titles).toContain('History compacted');
    expect(shown).toEqual(sent);
  });

  it('marks each failure with its cause, and nests a delegate under its call', async () => {
    await using inspector = inspect(debug);
    const result = await inspector.approve(await inspector.say(REFUND_REQUEST));
    const { rows, usage, cost } = await inspector.timelineOf(result.runId);
    const calls = rows.filter((step) => step.kind === 'tool');
    expect(calls.map(({ depth, name, blame }) => [depth, name, blame?.label])).toEqual([
      [0, 'lookUpOrder', 'model'],
      [0, 'lookUpOrder', undefined],
      [0, 'trackParcel', 'tool'],
      [0, 'transferToBilling', undefined],
      [0, 'Researcher', undefined],
      [1, 'lookUpOrder', undefined],
      [0, 'refund', undefined],
    ]);
    expect(calls.at(-1)).toMatchObject({
      written: expect.stringContaining('"24"'),
      repaired: expect.stringContaining(':24'),
    });
    expect([usage, cost]).toEqual([result.usage, result.cost]);
  });

  it('marks a failed request', async () => {
    await using inspector = inspect(debug);
    await expect(inspector.say('Are you open on Sundays?', { runId: 'failing', userId: 'sam' })).rejects.toThrow();
    const { rows } = await inspector.timelineOf('failing');
    expect(rows.at(-1)).toMatchObject({ kind: 'failed', blame: { label: 'request' } });
    expect(rows.every(({ end }) => end !== undefined)).toBe(true);
  });
});

describe('the inspector', () => {
  it('lists runs that no store has beside stored ones, each once', async () => {
    await using inspector = inspect(true);
    await inspector.say('Stored');
    await inspector.say('Not stored', { userId: 'sam' });
    await inspector.say(REFUND_REQUEST, { userId: 'sam' });
    const runs = (await inspector.api.runs({})).items.map(({ title, status }) => `${title}: ${status}`);
    expect(runs.sort()).toEqual([`${REFUND_REQUEST}: waiting`, 'Not stored: done', 'Stored: done']);
  });

  it('finds a run whose record has no title, as in format 1', async () => {
    await using inspector = inspect(true);
    const { store } = inspector.runner.services;
    const record = await store.getRun((await inspector.say('From long ago')).runId);
    await store.commit({ runs: [{ record: { ...record!, title: undefined }, from: 'done' }] });
    expect((await inspector.runner.runs.list())[0]!.title).toBeUndefined();
    expect((await inspector.api.runs({ text: 'long ago' })).items).toMatchObject([{ title: 'From long ago' }]);
  });

  it('leaves what was rewound out of a conversation', async () => {
    await using inspector = inspect(true);
    const titles = async () =>
      (await inspector.api.conversation({ sessionId: 'visit', limit: 9 })).items.map(({ title }) => title);
    await inspector.say('Kept');
    const { runId } = await inspector.say('Taken back');
    expect(await titles()).toEqual(['Taken back', 'Kept']);
    await inspector.runner.sessions.rewind({ id: 'visit', userId: 'sam' }, runId);
    expect(await titles()).toEqual(['Kept']);
  });

  it('finds a cache that was lost between runs, and none in a handoff or a delegate', async () => {
    await using inspector = inspect(true);
    const { api, say, approve } = inspector;
    expect(await api.cacheBreaks(await approve(await say(REFUND_REQUEST, { userId: 'sam' })))).toEqual([]);
    await say('Hello');
    const context = Object.assign(await desk.context(), { name: 'Kim' });
    const { runId } = await say('Hello', { session: { id: 'visit', userId: 'sam' }, context });
    const { position } = (await inspector.timelineOf(runId)).rows[1]!;
    expect(await api.cacheBreaks({ runId })).toMatchObject([
      { position, instructions: { before: expect.stringContaining('Sam'), after: expect.stringContaining('Kim') } },
    ]);
  });

  it('does not count the wait for an approval as time', async () => {
    await using inspector = inspect(true);
    const { runId } = await inspector.approve(await inspector.say(REFUND_REQUEST));
    const { events } = await inspector.api.run({ runId, skip: 0 });
    const pause = events.findIndex(({ type }) => type === 'run_paused');
    const late = events.map((event, index) => (index > pause ? { ...event, at: event.at + 3_600_000 } : event));
    expect(folded(late).duration).toBe(folded(events).duration);
  });

  it("does not decide or end another user's run", async () => {
    await using inspector = inspect(true);
    const { runId, approvals } = await inspector.say(REFUND_REQUEST, { userId: 'kim' });
    await expect(inspector.api.decide({ runId, callId: approvals[0]!.callId, approved: true })).rejects.toThrow(
      '--user kim',
    );
    await expect(inspector.api.stop({ runId })).rejects.toThrow('--user kim');
    expect((await inspector.api.runs({})).items[0]!.status).toBe('waiting');
  });

  it('runs a tried call only with approval of those very arguments', async () => {
    await using inspector = inspect(true);
    const { api } = inspector;
    const refund = async (euros: number, approved?: string) => {
      const json = `{"orderId":"A-1","euros":${euros}}`;
      const started = await api.startCall({ group: 1, name: 'refund', arguments: json, approved });
      for (let news = {}; ; news = await api.changes(news)) {
        const { outcome } = await api.call(started);
        if (outcome) return outcome;
      }
    };
    const { awaiting } = await refund(1);
    expect((await refund(1000, awaiting)).awaiting).toContain('1000');
    expect(await refund(1, awaiting)).toMatchObject({
      output: 'Refunded 1 euros. That is refund 1.',
      awaiting: undefined,
    });
  });
});
