import { inspect } from 'node:util';
import { Min } from 'class-validator';
import { Agent, BaseAgent, Ctx, type Item, ModelError, RunContext, Runner, Tool, ToolContext, Toolset } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { barrier, collect, expectPaired, failure, gate, resultsIn, setUp } from '../support/run';

class Desk {
  notes: string[] = [];
  admin = false;
  secret = 'hunter2';
  @Min(0) credit = 0;
  work: (ctx: ToolContext<Desk>, label: string) => unknown = () => undefined;
}

@Toolset()
class DeskTools {
  @Tool() async note(@Ctx() { context }: ToolContext<Desk>, text: string) {
    await new Promise(setImmediate);
    return context.notes.push(text);
  }
  @Tool({ readOnly: true }) list(@Ctx() { context }: ToolContext<Desk>) {
    return context.notes;
  }
  @Tool() act(@Ctx() ctx: ToolContext<Desk>, label = '') {
    return ctx.context.work(ctx, label);
  }
  @Tool({ concurrent: true }) overlap(@Ctx() ctx: ToolContext<Desk>, label = '') {
    return ctx.context.work(ctx, label);
  }
  @Tool({ timeoutMs: 5 }) hurry(@Ctx() ctx: ToolContext<Desk>) {
    return ctx.context.work(ctx, '');
  }
  @Tool({ enabled: ({ context }: RunContext<Desk>) => context.admin }) purge() {}
}

@Agent({ toolsets: [DeskTools] })
class Clerk extends BaseAgent<Desk> {
  override async instructions({ context, usage }: RunContext<Desk>) {
    return `${context.notes.length} notes after ${usage.requests} requests`;
  }
}

const desk = (work?: Desk['work']) => ({ context: Object.assign(new Desk(), work && { work }) });

test('changes the context in place, and evaluates instructions on every turn', async () => {
  const usage = { inputTokens: 7, outputTokens: 2, cachedTokens: 3 };
  const { runner, model } = setUp([
    { calls: [call('note', { text: 'a' })], usage },
    { text: 'Noted.', usage },
  ]);
  const { context } = desk();
  const result = await runner.run(Clerk, 'Note a', { context });
  expect(result).toMatchObject({ status: 'done', finalOutput: 'Noted.', lastAgent: Clerk });
  expect(result.usage).toMatchObject({ requests: 2, totalTokens: 18, cachedTokens: 6 });
  expect(context.notes).toEqual(['a']);
  expect(model.requests.map((r) => r.instructions)).toEqual(['0 notes after 0 requests', '1 notes after 1 requests']);
  expect(JSON.stringify(model.requests)).not.toContain('hunter2');
});

test('continues a talk through toInputList, images and all', async () => {
  const { runner, model } = setUp([call('list'), 'None.', 'A cat.']);
  const first = await runner.run(Clerk, 'Any notes?', desk());
  const picture: Item = { role: 'user', content: [{ type: 'image', url: 'data:image/png;base64,AA==' }] };
  await runner.run(Clerk, [...first.toInputList(), picture], desk());
  expect(model.requests[2]!.items.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
  expect(model.requests[2]!.items[4]).toEqual(picture);
});

test.each([
  [[{ role: 'robot', content: 'x' }], 'Item 1 of the input needs the role'],
  [[{ role: 'tool', callId: 'a', content: 'x' }], 'answers no call'],
  [[{ role: 'assistant', content: '', calls: [call('list', {}, 'a')] }], 'no result for the call a'],
  [{ text: 'x' }, 'text or a list'],
])('refuses the input %j', async (input, message) => {
  await expect(setUp([]).runner.run(Clerk, input as Item[], desk())).rejects.toThrow(message);
});

test.each([
  [{ maxTurns: '3' }, "maxTurns must be a number of at least 1, not '3'"],
  [{ sessionId: 's' }, 'A run has no option sessionId'],
  [{ session: 's' }, 'session.id must be text'],
])('refuses the options %j', async (options, message) => {
  await expect(setUp([]).runner.run(Clerk, 'go', { ...desk(), ...(options as object) })).rejects.toThrow(message);
});

test.each([
  ['a factory', (hang: () => never) => ({ providers: [{ provide: DeskTools, useFactory: hang }] })],
  ['a hook', (hang: () => never) => ({ hooks: [{ aroundAgent: hang }] })],
])('stops waiting for %s on abort', async (_, options) => {
  const controller = new AbortController();
  const { runner } = setUp(
    [],
    options(() => new Promise(() => controller.abort()) as never),
  );
  expect((await failure(runner.run(Clerk, 'go', { ...desk(), signal: controller.signal }))).code).toBe('aborted');
});

test('checks the context before any request', async () => {
  const { context } = desk();
  context.credit = -1;
  await expect(setUp([]).runner.run(Clerk, 'hi', { context })).rejects.toThrow(/The context is invalid. credit/);
});

test('says which variable to set when there is no key', async () => {
  const environment = jest.replaceProperty(process, 'env', {});
  await expect(new Runner().run(Clerk, 'hi', desk())).rejects.toThrow('OPENAI_API_KEY');
  environment.restore();
});

describe('several calls in one reply', () => {
  test('run in order', async () => {
    const { runner, results } = setUp([[call('note', { text: 'a' }), call('note', { text: 'b' }), call('list')], 'ok']);
    await runner.run(Clerk, 'go', desk());
    expect(results()).toEqual(['1', '2', '["a","b"]']);
  });

  test('overlap where marked, keep their order, and are not overtaken', async () => {
    const second = gate();
    const ended: string[] = [];
    const { runner, results } = setUp([
      ['a', 'b'].map((label) => call('overlap', { label })).concat(call('act', { label: 'c' })),
      'ok',
    ]);
    const work: Desk['work'] = async (_, label) => {
      if (label === 'a') await second.opened;
      else setImmediate(second.open);
      ended.push(label);
      return label;
    };
    await runner.run(Clerk, 'go', desk(work));
    expect(ended).toEqual(['b', 'a', 'c']);
    expect(results()).toEqual(['a', 'b', 'c']);
  });

  test('overlap up to the limit', async () => {
    let now = 0;
    let most = 0;
    const { runner } = setUp([Array.from({ length: 9 }, () => call('overlap')), 'ok'], { maxConcurrentCalls: 3 });
    const work = async () => ((most = Math.max(most, ++now)), await new Promise(setImmediate), now--);
    await runner.run(Clerk, 'go', desk(work));
    expect(most).toBe(3);
  });
});

test('gives empty and reused ids ones of their own, and each call a key that no other run has', async () => {
  const script = [[call('act', {}, ''), call('act', {}, ''), call('act', {}, 'x')], call('act', {}, 'x'), 'ok'];
  const { runner, model } = setUp([...script, ...script]);
  const keys = new Set<string>();
  const options = { ...desk((ctx) => void keys.add(ctx.idempotencyKey)), runId: 'same' };
  await runner.run(Clerk, 'go', options);
  await runner.run(Clerk, 'go', options);
  expectPaired(model.requests.at(-1)!.items);
  expect(keys.size).toBe(8);
});

test('labels each failure by its cause, and replays bad JSON as {}', async () => {
  const circular: Record<string, unknown> = {};
  circular.self = circular;
  const calls = [call('nte'), call('note', '{"text":'), call('act', { label: 'throw' }), call('act'), call('purge')];
  const { runner, model, ofType, errors, results } = setUp([calls, 'ok']);
  const work: Desk['work'] = (_, label) => (label ? Promise.reject(new Error('password=hunter2')) : circular);
  await runner.run(Clerk, 'go', desk(work));
  expect(ofType('tool_finished').map(({ failure }) => failure)).toEqual(['model', 'model', 'tool', 'result', 'model']);
  expect(results()[0]).toMatch('The nearest names are: note');
  expect(results()[2]).toContain(ofType('tool_error')[0]!.reference);
  expect(errors[0]).toEqual(new Error('password=hunter2'));
  expect(JSON.stringify(model.requests)).not.toContain('hunter2');
  expect(model.requests[1]!.items[1]).toMatchObject({ calls: { 1: { arguments: '{}' } } });
});

test('replays an invented name in a form that providers take', async () => {
  const { runner, model, results } = setUp([call('functions.list'), 'ok']);
  await runner.run(Clerk, 'go', desk());
  expect(model.requests[1]!.items[1]).toMatchObject({ calls: [{ name: 'functions_list_' }] });
  expect(results()[0]).toMatch('No tool named');
});

test('offers a tool only while it is enabled', async () => {
  const { runner, model } = setUp([call('act'), 'ok']);
  await runner.run(
    Clerk,
    'go',
    desk(({ context }) => (context.admin = true)),
  );
  expect(model.requests.map(({ tools }) => tools.some(({ name }) => name === 'purge'))).toEqual([false, true]);
});

test('drops a forced choice once it has been met', async () => {
  @Agent({ modelSettings: { toolChoice: { name: 'list' }, temperature: 0 } })
  class Forced extends Clerk {}
  const { runner, model } = setUp([call('list'), 'ok']);
  await runner.run(Forced, 'go', desk());
  expect(model.requests.map(({ settings }) => settings)).toEqual([
    { toolChoice: { name: 'list' }, temperature: 0 },
    { toolChoice: 'auto', temperature: 0 },
  ]);
});

test('runs no call of a reply that was cut short, and never takes a fragment for an answer', async () => {
  const cut = { finish: 'length', usage: { inputTokens: 1 } } as const;
  const { runner, results } = setUp([
    { ...cut, calls: [call('note', { text: 'a' })] },
    { ...cut, text: 'The ans' },
  ]);
  const { context } = desk();
  const error = await failure(runner.run(Clerk, 'go', { context }));
  expect(error).toMatchObject({ code: 'truncated', run: { usage: { inputTokens: 2 } } });
  expect(context.notes).toEqual([]);
  expect(results()[0]).toMatch('cut off');
});

test('gives up on a tool that never returns', async () => {
  let signal!: AbortSignal;
  const { runner, results } = setUp([call('hurry'), 'ok']);
  await runner.run(
    Clerk,
    'go',
    desk((ctx) => new Promise(() => (signal = ctx.signal))),
  );
  expect(results()[0]).toMatch('outcome is unknown');
  expect(signal.reason.name).toBe('TimeoutError');
});

test('keeps an oversized result whole, and lets the model read on', async () => {
  const whole = Array.from({ length: 9000 }, (_, line) => `${line}😀`).join('');
  const { runner, model, results } = setUp([
    call('act'),
    ({ items }) => {
      const [, offset, name] = /Cut at (\d+) .* name "(.*)"/.exec(resultsIn(items)[0]!)!;
      return [
        call('readArtifact', { name, offset: Number(offset), length: 50 }),
        call('readArtifact', { name: 'private' }),
      ];
    },
    'ok',
  ]);
  const work: Desk['work'] = async (ctx) => (await ctx.artifacts.save('private', 'hunter2'), whole);
  const { artifacts } = await runner.run(Clerk, 'go', desk(work));
  const [start, next, refused] = results();
  expect(start!.length).toBeLessThanOrEqual(20_000);
  expect(whole.startsWith(start!.split('\n')[0]! + next!.split('\n')[0]!)).toBe(true);
  expect(refused).toMatch('no such artifact');
  expect(model.requests.map(({ tools }) => tools.at(-1)!.name === 'readArtifact')).toEqual([false, true, true]);
  expect((await artifacts.load((await artifacts.list())[0]!))!.text()).toBe(whole);
});

describe('a run that cannot finish carries its work so far', () => {
  test('after 20 turns', async () => {
    const { runner } = setUp(Array.from({ length: 20 }, () => call('list')));
    const { code, run } = await failure(runner.run(Clerk, 'go', desk()));
    expect(code).toBe('max_turns');
    expect(resultsIn(run.toInputList())).toHaveLength(20);
  });

  test('past its token budget', async () => {
    const { runner } = setUp([{ calls: [call('list')], usage: { inputTokens: 100 } }]);
    expect((await failure(runner.run(Clerk, 'go', { ...desk(), tokenBudget: 100 }))).code).toBe('token_budget');
  });

  test('when the model fails', async () => {
    const { runner } = setUp([call('note', { text: 'private' }), new ModelError('Overloaded', { status: 503 })]);
    const error = await failure(runner.run(Clerk, 'go', desk()));
    expect(error).toMatchObject({ code: 'model', cause: { status: 503 } });
    expect(resultsIn(error.run.toInputList())).toEqual(['1']);
    expect(inspect(error)).not.toContain('private');
  });

  test('when aborted in a tool that ignores its signal', async () => {
    const controller = new AbortController();
    const { runner } = setUp([[call('list'), call('act'), call('list')]]);
    const options = {
      ...desk(() => new Promise(() => setImmediate(() => controller.abort()))),
      signal: controller.signal,
    };
    const { code, run } = await failure(runner.run(Clerk, 'go', options));
    expect(code).toBe('aborted');
    expect(resultsIn(run.toInputList())).toEqual([
      '[]',
      expect.stringMatching('unknown'),
      expect.stringMatching('did not run'),
    ]);
  });

  test('when the runner closes', async () => {
    const arrive = barrier(2);
    const { runner } = setUp([call('act')]);
    const run = failure(
      runner.run(
        Clerk,
        'go',
        desk(() => new Promise(arrive)),
      ),
    );
    await arrive();
    await runner.close({ graceMs: 10 });
    expect((await run).code).toBe('aborted');
  });
});

describe('a stream', () => {
  test('gives events, text and the result, to late readers too', async () => {
    const stream = setUp([call('list'), 'No notes yet.']).runner.stream(Clerk, 'go', desk());
    expect((await stream.result).finalOutput).toBe('No notes yet.');
    expect(await collect(stream.text)).toEqual(['No ', 'notes ', 'yet.']);
    expect((await collect(stream)).map(({ type }) => type).join(' ')).toBe(
      'run_started arguments_delta model_replied tool_started tool_finished text_delta text_delta text_delta model_replied run_finished',
    );
  });

  test('aborts when its reader breaks out', async () => {
    const stream = setUp([call('act')]).runner.stream(
      Clerk,
      'go',
      desk(() => new Promise(() => {})),
    );
    for await (const { type } of stream) if (type === 'tool_started') break;
    expect((await failure(stream.result)).code).toBe('aborted');
  });

  test('throws to its reader, or with none tells onError', async () => {
    const reported = gate<unknown>();
    const { runner } = setUp([new Error('down'), new Error('unheard')], { onError: reported.open });
    await expect(collect(runner.stream(Clerk, 'go', desk()).text)).rejects.toThrow('down');
    runner.stream(Clerk, 'go', desk());
    expect(await reported.opened).toMatchObject({ message: 'unheard' });
  });
});

test('hooks wrap in order, and can answer for the model or refuse a call', async () => {
  const log: string[] = [];
  const { runner, results } = setUp(['real'], {
    hooks: [
      {
        aroundAgent: (_, next, ctx) => (log.push(ctx.agentName), next()),
        aroundModel: (request, next) => (log.push('outer'), next({ ...request, instructions: 'changed' })),
        aroundTool: async (call, next) => `${call.toolName} gave ${await next()}`,
      },
      {
        aroundModel: ({ instructions, items }, next) => {
          log.push(instructions);
          return items.length > 1 ? next() : { text: '', calls: [call('note', { text: 'a' })], finish: 'stop' };
        },
      },
    ],
  });
  await runner.run(Clerk, 'go', desk());
  expect(log).toEqual(['Clerk', 'outer', 'changed', 'outer', 'changed']);
  expect(results()).toEqual(['note gave 1']);
});

test('a scripted model fails on a missing or an unused reply', async () => {
  await expect(setUp([]).runner.run(Clerk, 'go', desk())).rejects.toThrow('no reply for request 1');
  const runner = new Runner({ model: scriptedModel(['one', 'two']) });
  await runner.run(Clerk, 'go', desk());
  await expect(runner.close()).rejects.toThrow('has 2 replies, and was asked for 1');
});

test('refuses settings that are written as fields', async () => {
  @Agent()
  class Mistaken extends BaseAgent {
    toolsets = [DeskTools];
  }
  await expect(setUp([]).runner.run(Mistaken, 'go')).rejects.toThrow('Write it as @Agent({ toolsets })');
});

test('shows no password when it is logged', () => {
  const runner = new Runner({ store: 'postgres://app:hunter2@127.0.0.1:9/db' });
  expect(inspect(runner, { depth: null })).not.toContain('hunter2');
});
