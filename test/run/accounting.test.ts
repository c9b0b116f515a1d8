import {
  Agent,
  BaseAgent,
  fallback,
  type Hooks,
  type Model,
  ModelError,
  type ModelReply,
  Runner,
  Tool,
  Toolset,
} from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { collect, failure, setUp } from '../support/run';

@Toolset()
class Tools {
  @Tool() book(when: Date, seats = 2) {
    return `${when.getUTCFullYear()} ${seats}`;
  }
  @Tool({ needsApproval: true }) pay() {}
}
@Agent({ toolsets: [Tools] })
class Chat extends BaseAgent {}

const session = { id: 's' };
const usage = { inputTokens: 100_000, outputTokens: 0 };
const named = (name: string, provider: string | undefined, ...script: Parameters<typeof scriptedModel>[0]): Model => ({
  name,
  provider,
  respond: scriptedModel(script).respond,
});
const book = { calls: [call('book', { when: '2030-01-01T00:00:00Z' })], usage };

test('a run read back has the usage of the live one, with every reply that was dropped', async () => {
  const again: Hooks = { aroundModel: async (_, next) => (await next(), next()) };
  const { runner } = setUp(
    [
      { text: 'a', usage },
      { text: 'b', usage, finish: 'filter' },
      { text: 'c', usage },
      { text: 'd', usage },
    ],
    { hooks: [again] },
  );
  const { run } = await failure(runner.run(Chat, 'go', { session }));
  const live = await runner.resume(Chat, run.runId);
  expect([run.usage.requests, live.usage]).toMatchObject([2, { requests: 4, inputTokens: 400_000 }]);
  expect((await runner.resume(Chat, run.runId)).usage).toEqual(live.usage);
});

test('a hook can pass next another model, which the log then names', async () => {
  const other = named('other', undefined, 'From the other.');
  const { runner, ofType } = setUp([], {
    hooks: [{ aroundModel: (request, next) => next({ ...request, model: other }) }],
  });
  expect((await runner.run(Chat, 'go')).finalOutput).toBe('From the other.');
  expect(ofType('model_replied')).toMatchObject([{ model: 'other' }]);
});

test.each([
  ['Hello there.', 'Hello there.', 'done'],
  ['Good day.', 'Hel', 'model'],
])('a retry after streamed text splices nothing: %s', async (second, heard, end) => {
  let attempts = 0;
  const model: Model = {
    name: 'scripted',
    async respond({ onText }) {
      onText!(attempts++ ? second : 'Hel');
      if (attempts === 1) throw new ModelError('Cut.');
      return { text: second, calls: [], finish: 'stop' };
    },
  };
  const stream = new Runner({ model, hooks: [{ aroundModel: (_, next) => next().catch(() => next()) }] }).stream(
    Chat,
    'go',
  );
  let text = '';
  const ending = (async () => {
    for await (const delta of stream.text) text += delta;
  })().then(
    () => 'done',
    (error) => error.code,
  );
  expect([await ending, text]).toEqual([end, heard]);
});

test('maxRequests bounds an agent that delegates to itself', async () => {
  @Agent({ delegates: () => [{ agent: Loop, concurrent: true }] })
  class Loop extends BaseAgent {}
  let requests = 0;
  const calls = () => (requests++, [call('Loop', { input: 'a' }), call('Loop', { input: 'b' })]);
  const runner = new Runner({
    model: { name: 'scripted', respond: async () => ({ text: '', calls: calls(), finish: 'stop' }) },
    onError() {},
  });
  expect([(await failure(runner.run(Loop, 'go'))).code, requests]).toEqual(['max_requests', 200]);
  expect([(await failure(runner.run(Loop, 'go', { maxRequests: 7 }))).code, requests]).toEqual(['max_requests', 207]);
});

describe.each(['onText', 'onReasoning'] as const)('a stream that ends early after %s', (listener) => {
  it.each(['signal', 'cancel', 'failure', 'failure with counts'])('is counted once, after a %s', async (ending) => {
    const controller = new AbortController();
    const model: Model = {
      name: 'scripted',
      async respond(request) {
        request[listener]!('word '.repeat(800));
        if (ending === 'signal') controller.abort();
        else if (ending === 'cancel') await runner.runs.cancel('r');
        else if (ending !== 'failure') request.onSpent!({ usage: { inputTokens: 7, outputTokens: 800 } });
        throw new Error('The connection was reset.');
      },
    };
    const prices = { scripted: { input: 0, output: 1000 } };
    const runner: Runner = new Runner({ model, store: ':memory:', prices, onError() {} });
    await failure(runner.stream(Chat, 'Hi', { session, runId: 'r', signal: controller.signal }).result);

    const [{ usage, cost }] = await runner.usage();
    const outputTokens = ending === 'failure with counts' ? 800 : 1000;
    expect({ usage, cost }).toMatchObject({ usage: { requests: 1, outputTokens }, cost: outputTokens / 1000 });
    expect(usage.inputTokens).toBeGreaterThan(0);
  });
});

it.each(['cancel', 'failure'])(
  'bills a stream to the member of a fallback that sent it, after a %s',
  async (ending) => {
    const streaming = (name: string, listener: 'onText' | 'onReasoning', words: number): Model => ({
      name,
      async respond(request) {
        request[listener]!('word'.repeat(words));
        if (listener === 'onText' && ending === 'cancel') await runner.runs.cancel('r');
        throw new ModelError('The connection was reset.');
      },
    });
    const model = fallback(streaming('first', 'onReasoning', 30), streaming('second', 'onText', 500));
    const runner: Runner = new Runner({ model, store: ':memory:', onError() {} });
    await failure(runner.stream(Chat, 'Hi', { session, runId: 'r' }).result);

    const rows = await runner.usage({ by: 'model' });
    expect(Object.fromEntries(rows.map(({ key, usage }) => [key, usage.outputTokens]))).toEqual({
      first: 30,
      second: 500,
    });
  },
);

describe('cost', () => {
  test('is summed request by request, also in a listing and after a pause', async () => {
    const model = named('claude-sonnet-4-5', 'anthropic', book, { calls: [call('pay')], usage }, { text: 'ok', usage });
    const { runner } = setUp([], { model });
    const { runId, approvals, cost } = await runner.run(Chat, 'go');
    const result = await runner.resume(Chat, runId, { approve: [approvals[0]!.callId] });
    expect([cost, result.cost, (await runner.runs.list())[0]!.cost]).toEqual(
      [0.6, 0.9, 0.9].map((n) => expect.closeTo(n)),
    );
  });

  test('counts the cache at its own prices, and is undefined without a price', async () => {
    const reply = {
      text: 'ok',
      usage: { inputTokens: 6e6, cachedTokens: 2e6, cacheWriteTokens: 3e6, outputTokens: 1e6 },
    };
    const runner = new Runner({ prices: { mine: { input: 1, cachedInput: 10, cacheWrite: 100, output: 1000 } } });
    expect((await runner.run(Chat, 'go', { model: named('mine', undefined, reply) })).cost).toBe(1321);
    expect((await runner.run(Chat, 'go', { model: named('unheard-of', undefined, reply) })).cost).toBeUndefined();
  });

  test('is that of the model that answered, and nothing for a reply that a hook had ready', async () => {
    const reply = { text: 'ok', usage };
    const model = fallback(
      named('free', undefined, new ModelError('Down.', { status: 503 })),
      named('dear', undefined, reply),
    );
    const prices = { free: { input: 0, output: 0 }, dear: { input: 1, output: 1 } };
    let cached: Promise<ModelReply> | undefined;
    const runner = new Runner({ model, prices, hooks: [{ aroundModel: (_, next) => (cached ??= next()) }] });
    expect([(await runner.run(Chat, 'go')).cost, (await runner.run(Chat, 'go')).cost]).toEqual([0.1, 0]);
  });

  test('has a budget, which needs a price before anything is spent', async () => {
    const runner = new Runner({ prices: { mine: { input: 1, output: 1 } } });
    const { code, run } = await failure(
      runner.run(Chat, 'go', { costBudget: 0.15, model: named('mine', undefined, book, book, book) }),
    );
    expect([code, run.cost]).toEqual(['cost_budget', 0.2]);
    await expect(runner.run(Chat, 'go', { costBudget: 1, model: named('unheard-of', undefined) })).rejects.toThrow(
      'needs a price for unheard-of',
    );
  });
});

test('result.calls has the arguments as the method got them', async () => {
  const { calls } = await setUp([book, call('nope'), 'ok']).runner.run(Chat, 'go');
  expect(calls).toMatchObject([
    { toolName: 'book', arguments: { when: new Date('2030-01-01'), seats: 2 }, output: '2030 2', failure: undefined },
    { toolName: 'nope', arguments: {}, failure: 'model' },
  ]);
});

test("a run's settings stand in for the runner's, under the agent's", async () => {
  @Agent({ modelSettings: { temperature: 0 } })
  class Cold extends BaseAgent {}
  const { runner, model } = setUp(['a', 'b'], { modelSettings: { topP: 0.5 } });
  await runner.run(Cold, 'go');
  await runner.run(Cold, 'go', { modelSettings: { temperature: 1, maxOutputTokens: 9 } });
  expect(model.requests.map(({ settings }) => settings)).toEqual([
    { temperature: 0, topP: 0.5 },
    { temperature: 0, maxOutputTokens: 9 },
  ]);
});

test('partialOutput grows to the validated answer, and never shows half a number', async () => {
  @Agent()
  class Lister extends BaseAgent<unknown, { name: string; n: number }[]> {}
  const text = '{"value":[{"name":"Ann","n":120}]}';
  const model: Model = {
    name: 'scripted',
    respond: async ({ onText }) => ([...text].forEach((c) => onText!(c)), { text, calls: [], finish: 'stop' }),
  };
  const values = await collect(new Runner({ model }).stream(Lister, 'go').partialOutput);
  expect(values).toContainEqual([{ name: 'An' }]);
  expect(new Set(values.map(([first]) => first?.n))).toEqual(new Set([undefined, 120]));
  expect(values.at(-1)).toEqual([{ name: 'Ann', n: 120 }]);
});

test('an output guardrail holds back reasoning and arguments as well as text', async () => {
  @Agent({ guardrails: { output: [() => ({ block: 'No.' })] } })
  class Guarded extends Chat {}
  const { runner, events } = setUp([
    { text: 'secret', reasoning: 'secret', calls: [call('book', { when: 'secret' })] },
  ]);
  await failure(runner.stream(Guarded, 'go').result);
  expect(JSON.stringify(events)).not.toContain('secret');
});
