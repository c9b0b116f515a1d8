import fc from 'fast-check';
import { Agent, BaseAgent, type Model, ModelError, type ModelRequest, Runner, Tool, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { expectPaired, failure, remote } from '../support/run';

@Toolset()
class Pages {
  @Tool() page() {
    return 'x'.repeat(300);
  }
}
@Agent({ toolsets: [Pages] })
class Reader extends BaseAgent {}

const session = { id: 's' };

/** Scripted: two calls, then an answer. It refuses a request past `window` characters. */
function reader(window = Infinity) {
  const requests: ModelRequest[] = [];
  const summaries: string[] = [];
  const model: Model = {
    name: 'scripted',
    async respond(request) {
      if (JSON.stringify(request.items).length > window) throw new ModelError('Too long', { contextTooLong: true });
      if (!request.tools.length)
        return { text: `Summary ${summaries.push(String(request.items[0]!.content))}`, calls: [], finish: 'stop' };
      requests.push(request);
      const calls = request.items.at(-1)!.role === 'user' ? [call('page'), call('page')] : [];
      return { text: 'Read.', calls, finish: 'stop' };
    },
  };
  return { model, requests, summaries };
}

async function talk(runner: Runner, turns: number, from = 0) {
  for (let turn = from; turn < from + turns; turn++) await runner.run(Reader, `Message ${turn}.`, { session });
}

test('summarises past the budget, seldom moves the prefix, and keeps the whole log', async () => {
  const { model, requests, summaries } = reader();
  const runner = new Runner({ model, store: ':memory:', history: { maxTokens: 2000 } });
  await talk(runner, 30);
  const moves = requests.filter(({ items }, n) => n && !requests[n - 1]!.items.every((item, at) => items[at] === item));
  expect(moves.length).toBeGreaterThan(1);
  expect(moves.length).toBeLessThan(6);
  expect(summaries[0]).toContain('Message 0.');
  expect(requests.at(-1)!.items[0]!.content).toContain(`Summary ${summaries.length}`);
  expect(summaries.at(-1)).toContain(`Summary ${summaries.length - 1}`);
  expect((await runner.sessions.read(session))!.items).toHaveLength(30 * 5);
});

test('continues in another process from the last compaction, without reading the whole log', async () => {
  const { model, requests } = reader();
  const history = { maxTokens: 1000 };
  const first = new Runner({ model, store: ':memory:', history });
  await talk(first, 40);
  const before = requests.at(-1)!.items;
  const { store } = first.services;
  const read = jest.spyOn(store, 'acquire');

  await talk(new Runner({ model, store: remote(store) }), 1, 40);
  expect(requests.at(-1)!.items.slice(0, before.length)).toEqual(before);
  expect((await read.mock.results[0]!.value).events.length).toBeLessThan(8 * 6);
});

test('summarises when the provider says that the context is too long', async () => {
  const { model, summaries } = reader(4000);
  await talk(new Runner({ model, store: ':memory:' }), 12);
  expect(summaries.length).toBeGreaterThan(0);
});

test('fails when the one message is itself too long', async () => {
  const error = await failure(new Runner({ model: reader(100).model }).run(Reader, 'x'.repeat(200)));
  expect(error).toMatchObject({ code: 'model', message: 'Too long' });
});

test('parts no call from its result and keeps the task, at any window size', async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 900 }), async (maxTokens) => {
      const { model, requests, summaries } = reader();
      const runner = new Runner({ model, store: ':memory:', history: { maxTokens, strategy: 'window' } });
      await talk(runner, 6);
      requests.forEach(({ items }, n) => {
        expectPaired(items);
        expect(items).toContainEqual({ role: 'user', content: `Message ${n >> 1}.` });
      });
      expect(requests.at(-1)!.items.length).toBeLessThan(29);
      expect([summaries.length, (await runner.sessions.read(session))!.items.length]).toEqual([0, 30]);
    }),
    { seed: 3, numRuns: 40 },
  );
});

test('keeps one copy of a system message that every run sends', async () => {
  const { model, requests } = reader();
  const runner = new Runner({ model, store: ':memory:', history: { maxTokens: 500 } });
  const input = [
    { role: 'system', content: 'Be kind.' },
    { role: 'user', content: 'go' },
  ] as const;
  for (let turn = 0; turn < 30; turn++) await runner.run(Reader, input, { session });
  expect(requests.at(-1)!.items.filter(({ role }) => role === 'system').length).toBeLessThan(4);
});
