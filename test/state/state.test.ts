import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  Agent,
  BaseAgent,
  Ctx,
  MemoryTools,
  type Model,
  Persist,
  RunContext,
  Runner,
  type RunOptions,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { barrier, failure, gate, remote, resultsIn, setUp } from '../support/run';

type Work = (ctx: ToolContext<Shopper>) => unknown;

class Line {
  constructor(
    readonly sku: string,
    readonly added = new Date(0),
  ) {}
  label() {
    return `${this.sku} of ${this.added.getUTCFullYear()}`;
  }
}

class Shopper {
  @Persist() basket: Line[] = [];
  @Persist('user') likes: Record<string, number> = {};
  scratch = 0;
  works: Work[] = [];
}

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext<Shopper>, n: number) {
    return ctx.context.works[n]!(ctx);
  }
  @Tool({ concurrent: true }) overlap(@Ctx() ctx: ToolContext<Shopper>, n: number) {
    return this.act(ctx, n);
  }
  @Tool({ readOnly: true }) look(@Ctx() ctx: ToolContext<Shopper>, n: number) {
    return this.act(ctx, n);
  }
  @Tool() timed(@Ctx() ctx: ToolContext<Shopper>, n: number) {
    return this.act(ctx, n);
  }
}
@Toolset()
class HastyTools extends Tools {
  @Tool({ timeoutMs: 5 }) override timed(ctx: ToolContext<Shopper>, n: number) {
    return super.timed(ctx, n);
  }
}

@Agent({ toolsets: [HastyTools] })
class Shop extends BaseAgent<Shopper> {
  override instructions({ context, state }: RunContext<Shopper>) {
    return `${context.basket.length} ${state.get('mood', 'calm')}`;
  }
}

/** Scripted: calls the tools that the message names, then answers with their results. */
const model: Model = {
  name: 'scripted',
  async respond({ items, instructions }) {
    const asked = items.findLastIndex(({ role }) => role === 'user');
    const results = resultsIn(items.slice(asked));
    if (results.length) return { text: JSON.stringify([...results, instructions]), calls: [], finish: 'stop' };
    return {
      text: '',
      calls: String(items[asked]!.content)
        .split(' ')
        .map((name, n) => call(name, { n })),
      finish: 'stop',
    };
  },
};

const folder = mkdtempSync(join(tmpdir(), 'toolhand state '));
afterAll(() => rmSync(folder, { recursive: true }));
const session = { id: 's', userId: 'u' };
const conflict = expect.stringMatching(/^The tool ran, but its state was not saved/);
let files = 0;

describe.each(['memory', 'SQLite', 'a store that is read ahead'])('on %s', (kind) => {
  let runner: Runner;
  let errors: unknown[];
  beforeEach(() => {
    const location = kind === 'SQLite' ? join(folder, `${++files}.db`) : ':memory:';
    const store = kind.endsWith('ahead') ? remote(openStore(location)) : location;
    ({ runner, errors } = setUp([], { model, store }));
  });
  afterEach(() => runner.close());

  async function go(tools: string, works: Work[], options: RunOptions & { context?: Shopper } = { session }) {
    const context = Object.assign(options.context ?? new Shopper(), { works });
    return JSON.parse((await runner.run(Shop, tools, { ...options, context })).finalOutput).slice(0, -1) as string[];
  }
  const one = async (work: Work, options?: RunOptions) => (await go('act', [work], options))[0];

  test('scopes keys by their prefix', async () => {
    const keys = ['k', 'user:k', 'app:k', 'temp:k'];
    const seen: Work = ({ state }) => keys.filter((key) => state.get(key)).join();
    expect((await go('act act', [({ state }) => keys.forEach((key) => state.set(key, 1)), seen]))[1]).toBe(keys.join());
    expect(await one(seen)).toBe('k,user:k,app:k');
    expect(await one(seen, { session: { id: 'other', userId: 'u' } })).toBe('user:k,app:k');
    expect(await one(seen, { userId: 'u' })).toBe('user:k,app:k');
    expect(await one(seen, { session: { id: 's', userId: 'other' } })).toBe('app:k');
  });

  test('refuses user data without a user', async () => {
    await expect(one(() => 1, { session: { id: 's' } })).rejects.toThrow('user:likes belongs to a user');
  });

  test('keeps changes made in place, and never alters a fallback', async () => {
    const empty: string[] = [];
    const push =
      (item: string): Work =>
      (ctx) =>
        ctx.state.get('cart', empty).push(item);
    await one(push('x'));
    await go('act act', [push('y'), push('z')]);
    expect(await one(({ state }) => state.get('cart'))).toBe('["x","y","z"]');
    expect(empty).toEqual([]);
    await one(({ state }) => (state.delete('cart'), state.get('cart', ['fallback'])));
    expect(await one(({ state }) => state.get('cart', 'gone'))).toBe('gone');
  });

  test('brings back instances and dates over what the caller gave, and shows them to instructions', async () => {
    const context = new Shopper();
    const { basket } = context;
    await go('act', [({ context, state }) => (context.basket.push(new Line('mug')), state.set('mood', 'glad'))], {
      session,
      context,
    });
    expect(basket).toEqual([]);
    expect(inspect(context)).toMatch(/^Shopper {\s+basket: \[ Line { sku: 'mug'/);

    const later = Object.assign(new Shopper(), { works: [(({ context }) => context.basket[0]!.label()) as Work] });
    expect((await runner.run(Shop, 'act', { session, context: later })).finalOutput).toBe('["mug of 1970","1 glad"]');
  });

  test("persists a plain object that stands for the agent's context class", async () => {
    await go('act', [({ context }) => context.basket.push(new Line('mug'))], {
      session,
      context: { ...new Shopper() },
    });
    expect(await one(({ context }) => context.basket[0]!.label())).toBe('mug of 1970');
  });

  test('keeps the value that the caller first gave a field', async () => {
    await go('act', [() => 0], { session, context: Object.assign(new Shopper(), { likes: { tea: 1 } }) });
    expect(await one(({ context }) => context.likes)).toBe('{"tea":1}');
  });

  test("never carries one user's data to another in a context that is used again", async () => {
    const context = new Shopper();
    const as = (userId: string, work: Work) => go('act', [work], { context, session: { id: 's', userId } });
    await as('ann', ({ context }) => [context.basket.push(new Line('mug')), (context.likes.tea = 1)]);
    expect(await as('bob', ({ context }) => [context.basket, context.likes])).toEqual(['[[],{}]']);
    expect(await as('ann', ({ context }) => context.likes)).toEqual(['{"tea":1}']);
  });

  test('shows saved values to code that read them while the call ran', async () => {
    const context = Object.assign(new Shopper(), { works: [] as Work[] });
    context.works[0] = async ({ context }) => (await new Promise(setImmediate), context.basket.push(new Line('mug')));
    const sizes: string[] = [];
    const stream = runner.stream(Shop, 'act', { session, context });
    for await (const { type } of stream) if (type.startsWith('tool')) sizes.push(`${type} ${context.basket.length}`);
    expect(sizes).toEqual(['tool_started 0', 'tool_finished 1']);
    expect((await stream.result).finalOutput).toContain('1 calm');
  });

  test('starts each call from what other runs have saved', async () => {
    const elsewhere = () => one(({ state }) => state.set('user:new', 1), { userId: 'u' });
    expect((await go('act act', [elsewhere, ({ state }) => state.get('user:new')]))[1]).toBe('1');
  });

  test('makes a tool that another invokes part of that call', async () => {
    const [act] = toolsOf(new Tools());
    const outer: Work = async (ctx) => {
      ctx.state.set('k', 'outer');
      throw new ToolError(await act!.invoke('{"n":1}', ctx));
    };
    const inner: Work = ({ state }) => (state.set('inner', 1), state.get('k'));
    expect(await go('act', [outer, inner])).toEqual(['outer']);
    expect(await one(({ state }) => state.get('inner', 0))).toBe('0');
  });

  test('undoes the state of a call that throws, but not of its overlapping neighbour', async () => {
    const meet = barrier(2);
    const context = new Shopper();
    const add =
      (sku: string, fails: boolean): Work =>
      async (ctx) => {
        ctx.context.basket.push(new Line(sku));
        ctx.state.set(sku, true);
        ctx.context.scratch++;
        await meet();
        if (fails) throw new Error('no');
      };
    await go('overlap overlap', [add('bad', true), add('good', false)], { session, context });
    expect(context).toMatchObject({ basket: [{ sku: 'good' }], scratch: 2 });
    expect(Object.keys((await runner.sessions.read(session))!.state).sort()).toEqual(['basket', 'good']);
  });

  test('refuses what a timed-out call writes later', async () => {
    const [wake, wrote] = [gate(), gate<PromiseSettledResult<unknown>[]>()];
    const late: Work = async ({ context, state, artifacts }) => {
      const { basket } = context;
      await wake.opened;
      basket.push(new Line('late'));
      const writes = [
        () => (context.likes.late = 1),
        () => (context.likes = {}),
        () => state.set('late', 1),
        () => state.update('user:late', () => 1),
        () => artifacts.save('late', 'x'),
      ];
      wrote.open(await Promise.allSettled(writes.map(async (write) => write())));
    };
    await go('timed act', [late, () => (wake.open(), wrote.opened)]);
    expect(await wrote.opened).toMatchObject([
      { status: 'rejected' },
      ...Array(4).fill({ reason: { name: 'StateError' } }),
    ]);
    expect(
      await one(({ context, state }) => [
        context.basket,
        context.likes,
        state.get('late', 0),
        state.get('user:late', 0),
      ]),
    ).toBe('[[],{},0,0]');
  });

  test('lets no readOnly tool write', async () => {
    const results = await go('look look act', [
      ({ state }) => state.set('k', 1),
      ({ context }) => context.basket.push(new Line('x')),
      ({ context, state }) => [context.basket, state.get('k', 0)],
    ]);
    expect(results[2]).toBe('[[],0]');
    expect(errors.map(String).sort()).toEqual(
      ['basket', 'k'].map((key) => `StateError: A readOnly tool cannot change ${key}.`),
    );
  });

  test('fails a call by the name of what cannot be stored', async () => {
    expect(await one(({ state }) => state.set('job', { steps: [() => 1] }))).toMatch(
      'job.steps.0 cannot be stored: it is a function',
    );
  });

  test('merges overlapping runs by key, and reports a clash even when they agree', async () => {
    const together = (keys: string[]) => {
      const meet = barrier(2);
      const like =
        (key: string): Work =>
        ({ context: { likes } }) => ((likes[key] = (likes[key] ?? 0) + 1), meet());
      return Promise.all(keys.map((key, n) => one(like(key), { session: { id: `s${n}`, userId: 'u' } })));
    };
    expect(await together(['tea', 'jam'])).toEqual(['Done.', 'Done.']);
    expect((await together(['tea', 'tea'])).sort()).toEqual(['Done.', conflict]);
    expect(JSON.parse((await one(({ context }) => context.likes))!)).toEqual({ tea: 2, jam: 1 });
    expect(errors).toHaveLength(1);
  });

  test('loses no update to a counter', async () => {
    const count: Work = ({ state }) => state.update<number>('app:n', (n = 0) => n + 1);
    const runs = await Promise.all([1, 2, 3].map((n) => go('overlap overlap', [count, count], { userId: `u${n}` })));
    const { runId } = await runner.run(Shop, 'act', {
      session,
      context: Object.assign(new Shopper(), { works: [count] }),
    });
    expect(await runner.runs.events(runId)).toContainEqual(expect.objectContaining({ stateKeys: ['app:n'] }));
    expect(runs.flat().sort()).toEqual(['1', '2', '3', '4', '5', '6']);
  });

  test('makes runs on one session take turns, in order, obeying their signals', async () => {
    const [inside, leave] = [gate(), gate()];
    const first = one(() => (inside.open(), leave.opened));
    await inside.opened;
    const controller = new AbortController();
    const impatient = failure(one(() => 'never', { session, signal: controller.signal }));
    const rest = [one(() => 'second'), one(() => 'third')];
    controller.abort();
    expect((await impatient).code).toBe('aborted');
    leave.open();
    await Promise.all([first, ...rest]);
    expect(resultsIn((await runner.sessions.read(session))!.items)).toEqual(['Done.', 'second', 'third']);
  });

  test('refuses a run nested in its own session', async () => {
    await one(() => one(() => 'inner'));
    expect(String(errors[0])).toMatch('would wait for ever');
  });

  test('versions artifacts, by session or by user, under any name', async () => {
    const name = '../../etc/é\0.bin';
    const files = [{ name: 'notes.csv', data: '\ufeffa,b' }];
    await one(
      async ({ artifacts }) => [
        await artifacts.save(name, Uint8Array.of(0, 255)),
        await artifacts.save(name, 'two'),
        await artifacts.save('user:avatar', 'me'),
      ],
      { session, files },
    );
    const { artifacts, items } = (await runner.sessions.read(session))!;
    expect(items[0]!.content).toBe('The user uploaded these files: "notes.csv".');
    expect([...(await artifacts.load(name, 0))!.data]).toEqual([0, 255]);
    expect(await artifacts.load(name)).toMatchObject({ version: 1 });
    expect(await artifacts.load('notes.csv').then((file) => [file!.mimeType, file!.text()])).toEqual([
      'text/csv',
      'a,b',
    ]);
    expect(await one(({ artifacts }) => artifacts.list(), { session: { id: 'other', userId: 'u' } })).toBe(
      '["user:avatar"]',
    );
  });

  test('lets a run save nothing once its user is erased', async () => {
    const work: Work = async ({ artifacts }) => {
      await runner.sessions.deleteUser('u');
      await artifacts.save('user:late', 'private');
    };
    expect((await failure(one(work))).code).toBe('store');
    expect(await one(({ artifacts }) => artifacts.list())).toBe('[]');
  });

  test('lists, deletes and erases', async () => {
    const remember: Work = ({ state }) =>
      [state.get('k', 0), state.get('user:k', 0), state.set('k', 1), state.set('user:k', 1)].slice(0, 2);
    await one(remember);
    await one(remember, { session: { id: 's', userId: 'other' } });
    expect(await runner.sessions.list({ userId: 'u' })).toMatchObject([session]);
    await expect(runner.sessions.list({ userId: undefined })).rejects.toThrow('userId must be text');
    await runner.sessions.delete(session);
    expect(await runner.sessions.read(session)).toBeUndefined();
    expect(await one(remember)).toBe('[0,1]');
    await runner.sessions.deleteUser('u');
    expect(await runner.sessions.list()).toMatchObject([{ userId: 'other' }]);
    expect(await one(remember)).toBe('[0,0]');
  });
});

test('creates no database for a run that stores nothing', async () => {
  const store = join(folder, 'unused', 'store.db');
  @Agent({ toolsets: [Tools] })
  class Plain extends BaseAgent<Pick<Shopper, keyof Shopper>> {}
  const context = Object.assign(
    { ...new Shopper() },
    {
      works: [({ state }: RunContext) => state.set('k', state.get('app:k', 1))],
    },
  );
  const { runner } = setUp([], { model, store });
  await runner.run(Plain, 'act', { context });
  await runner.close();
  expect(existsSync(join(folder, 'unused'))).toBe(false);
});

test('MemoryTools keeps notes for one user across sessions', async () => {
  @Agent({ toolsets: [MemoryTools] })
  class Cook extends BaseAgent {}
  const save = (topic: string, text: string) => call('saveNote', { topic, text });
  const { runner, results } = setUp([
    [save('allergies', 'Peanuts'), save('__proto__', 'Lives by the sea')],
    'ok',
    [
      call('searchNotes', { query: 'allergy' }),
      call('forgetNote', { topic: 'allergies' }),
      call('recallNotes', { topic: 'allergies' }),
      call('recallNotes'),
    ],
    'ok',
    call('recallNotes'),
    'ok',
  ]);
  await runner.run(Cook, 'Remember', { session });
  await runner.run(Cook, 'Recall', { session: { id: 'later', userId: 'u' } });
  expect(results()).toEqual([
    '{"allergies":"Peanuts"}',
    'Done.',
    'No note has that topic. The topics are: "__proto__".',
    '{"__proto__":"Lives by the sea"}',
  ]);
  await runner.run(Cook, 'Recall', { userId: 'other' });
  expect(results()).toEqual(['{}']);
});

test('saves only the attempt that succeeded when a hook tries again', async () => {
  const { runner } = setUp([], { model, hooks: [{ aroundTool: (_, next) => next().catch(() => next()) }] });
  const context = new Shopper();
  context.works[0] = ({ context }) => context.basket.push(new Line('mug')) && (context.scratch++ || Promise.reject());
  await runner.run(Shop, 'act', { session, context });
  expect(context).toMatchObject({ scratch: 2, basket: [{ sku: 'mug' }] });
});

test('lets a guardrail run another agent on the same context, and keeps what it set before blocking', async () => {
  const { runner } = setUp([], { model });
  async function check(_: unknown, { context, userId, state }: RunContext<Shopper>) {
    state.set('user:strikes', 1);
    return { block: (await runner.run(Shop, 'act', { context, userId })).finalOutput };
  }
  @Agent({ guardrails: { input: [check] } })
  class Checked extends Shop {}
  const context = new Shopper();
  context.works[0] = ({ state }) => state.get('user:strikes', 0);
  expect(await failure(runner.run(Checked, 'act', { session, context }))).toMatchObject({ reason: '["0","0 calm"]' });
  expect((await runner.run(Shop, 'act', { session, context })).finalOutput).toBe('["1","0 calm"]');
});
