import {
  Agent,
  BaseAgent,
  Ctx,
  type GuardedCall,
  Persist,
  RunContext,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call, toolContext } from 'toolhand/testing';
import { setUp } from '../support/run';

type Work = (ctx: ToolContext<Desk>) => unknown;
class Desk {
  @Persist() notes: string[] = [];
  works: Work[] = [];
}

@Toolset()
class Tools {
  @Tool() act(@Ctx() ctx: ToolContext<Desk>, n: number) {
    return ctx.context.works[n]!(ctx);
  }
  @Tool({ readOnly: true, maxResultChars: 400 }) look(@Ctx() ctx: ToolContext<Desk>, n: number) {
    return this.act(ctx, n);
  }
}
const [act, look] = toolsOf(new Tools());

@Toolset({ lifetime: 'run' })
class Injected {
  constructor(private readonly run: RunContext) {}
  @Tool() relay(n: number) {
    return act!.invoke(JSON.stringify({ n }), this.run);
  }
}

const guard = ({ toolName, arguments: { n } }: GuardedCall) =>
  toolName === 'act' && n === 9 ? { block: 'No.' } : undefined;
@Agent()
class Other extends BaseAgent {}
@Agent({ toolsets: [Tools, Injected], handoffs: () => [Other], guardrails: { tool: [guard] } })
class Worker extends BaseAgent<Desk> {}

const session = { id: 's' };
async function go(works: Work[], options = {}, first = call('act', { n: 0 })) {
  const all = setUp([first, 'ok'], options);
  const context = Object.assign(new Desk(), { works });
  const result = await all.runner.run(Worker, 'go', { session, context });
  const { state, artifacts } = (await all.runner.sessions.read(session))!;
  return { ...all, result, state, files: await artifacts.list() };
}

const everything: Work = async ({ context, state, artifacts, actions }) => {
  context.notes.push('lost');
  state.set('lost', 1);
  await artifacts.save('lost.txt', 'x');
  actions.skipSummarization();
  actions.transferToAgent(Other);
  throw new ToolError('It broke.');
};

test.each<[string, Work[], object]>([
  ['the runner', [everything], {}],
  ['an outer tool', [(ctx) => act!.invoke('{"n":1}', ctx).catch(() => 'Fine.'), everything], {}],
  [
    'a hook',
    [everything],
    { hooks: [{ aroundTool: (_: never, next: () => Promise<unknown>) => next().catch(() => 'Fine.') }] },
  ],
])('nothing of a failed call survives when %s catches its error', async (_, works, options) => {
  const { result, state, files } = await go(works, options);
  expect([result.finalOutput, result.lastAgent, state, files]).toEqual(['ok', Worker, { notes: [] }, []]);
});

test("an inner call's changes join the outer's, in the objects that it holds", async () => {
  const outer: Work = async (ctx) => {
    const { notes } = ctx.context;
    notes.push('before');
    await act!.invoke('{"n":1}', ctx);
    notes.push('after');
  };
  const { state } = await go([outer, ({ context }) => context.notes.push('inner')]);
  expect(state).toEqual({ notes: ['before', 'inner', 'after'] });
});

test('nothing is written by a readOnly inner call, or from inside a readOnly outer one', async () => {
  const write: Work = ({ context }) => context.notes.push('x');
  const inner = await go([(ctx) => look!.invoke('{"n":1}', ctx), write]);
  const outer = await go([(ctx) => act!.invoke('{"n":1}', ctx), write], {}, call('look', { n: 0 }));
  for (const { state, results } of [inner, outer]) {
    expect(state).toEqual({ notes: [] });
    expect(results()[0]).toContain('A readOnly tool cannot change notes');
  }
});

test("the run's guardrails and hooks hold for an inner call, also through an injected context", async () => {
  const seen: string[] = [];
  const hooks = [{ aroundTool: ({ toolName }: GuardedCall, next: () => unknown) => (seen.push(toolName), next()) }];
  expect((await go([(ctx) => act!.invoke('{"n":9}', ctx)])).results()[0]).toContain('blocked');
  expect((await go([], {}, call('relay', { n: 9 }))).results()[0]).toContain('blocked');
  await go([(ctx) => look!.invoke('{"n":1}', ctx), () => 1], { hooks });
  expect(seen).toEqual(['act', 'look']);
});

test('a hook can invoke a tool without meeting itself again', async () => {
  const aroundTool = async (_: unknown, next: () => unknown, ctx: ToolContext<Desk>) => [
    await look!.invoke('{"n":1}', ctx),
    await next(),
  ];
  expect((await go([() => 'outer', () => 'audit'], { hooks: [{ aroundTool }] })).results()).toEqual([
    '["audit","outer"]',
  ]);
});

test('the model can read an oversized inner result that the outer call quotes', async () => {
  const works: Work[] = [(ctx) => look!.invoke('{"n":1}', ctx), () => `${'x'.repeat(1000)}END`];
  const { runner, results } = setUp([
    call('act', { n: 0 }),
    ({ items, tools }) =>
      call(tools.at(-1)!.name, { name: /"(look-result-\w+)"/.exec(String(items.at(-1)!.content))![1], offset: 1000 }),
    'ok',
  ]);
  await runner.run(Worker, 'go', { context: Object.assign(new Desk(), { works }) });
  expect(results()[1]).toMatch(/^END/);
});

test.each([
  ['throws', '{"n":1}', 'It broke.'],
  ['is blocked', '{"n":9}', 'This call was blocked and did not run. No.'],
  ['has bad arguments', '{}', expect.stringContaining('act did not run')],
])('an inner call that %s fails the outer call, with its text', async (_, json, output) => {
  const outer: Work = async (ctx) => {
    await act!.invoke(json, ctx);
    ctx.context.notes.push('shipped');
  };
  const { result, state } = await go([outer, everything]);
  expect(result.calls).toMatchObject([{ output, failure: 'tool' }]);
  expect(state).toEqual({ notes: [] });
});

test('outside a run, only the outermost call resolves to the text of a failure', async () => {
  const works: Work[] = [(ctx) => act!.invoke('{}', ctx).catch((error) => `Caught a ${error.name}.`)];
  const ctx = toolContext(Object.assign(new Desk(), { works }));
  expect(await act!.invoke('{}', ctx)).toContain('act did not run');
  expect(await act!.invoke('{"n":0}', ctx)).toBe('Caught a ToolError.');
});
