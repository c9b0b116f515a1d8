import {
  Agent,
  aiSdk,
  BaseAgent,
  ConfigError,
  fallback,
  type Model,
  ModelError,
  type ModelRequest,
  Runner,
  Tool,
  Toolset,
} from 'toolhand';
import { bodyOf } from '../openai/server';
import { refusal, requestOf, serve } from './servers';

const usage = { inputTokens: 1_000_000, outputTokens: 0 };
const answering = (name: string, more?: Partial<Model>): Model => ({
  name,
  respond: jest.fn(async () => ({ text: name, calls: [], finish: 'stop' as const, usage })),
  ...more,
});
const failing = (error: Error, before?: (request: ModelRequest) => void): Model => ({
  name: 'first',
  respond: async (request) => (before?.(request), Promise.reject(error)),
});
const down = new ModelError('Down.', { status: 503 });

@Toolset()
class Desk {
  @Tool()
  look(): string {
    return 'Shipped.';
  }
}

@Agent({ toolsets: [Desk] })
class Clerk extends BaseAgent {}

it('takes a run over from Claude to Gemini between a call and its result', async () => {
  const claude = serve('messages', [{ thought: 'Hmm.', calls: [{ name: 'look' }] }, refusal(529, 'Overloaded')]);
  const gemini = serve('generate', [{ text: 'It has shipped.' }]);
  const result = await new Runner({ model: fallback(aiSdk(claude.model, { maxRetries: 0 }), gemini.model) }).run(
    Clerk,
    'Hi',
  );
  expect([result.finalOutput, gemini.faults]).toEqual(['It has shipped.', []]);
  expect(JSON.stringify(gemini.bodies)).not.toContain('Hmm.');
});

it("charges the price of the model that answered, and never another's", async () => {
  const model = fallback(failing(down), answering('second'));
  const first = { input: 1, output: 1 };
  expect((await new Runner({ model, prices: { first, second: { input: 2, output: 2 } } }).run(Clerk, 'Hi')).cost).toBe(
    2,
  );
  expect((await new Runner({ model, prices: { first } }).run(Clerk, 'Hi')).cost).toBeUndefined();
});

const controller = new AbortController();
it.each<[string, Error, (request: ModelRequest) => void]>([
  ['a request that is too long', new ModelError('Long.', { contextTooLong: true }), () => {}],
  ['a fault of the set-up', new ConfigError('No key.'), () => {}],
  ['text has streamed', down, ({ onText }) => onText!('Half')],
  ['arguments have streamed', down, ({ onArguments }) => onArguments!({ index: 0, name: 'look', delta: '{' })],
  ['an abort', down, () => controller.abort(down)],
])('does not move on after %s', async (_, error, before) => {
  const request = requestOf({ onText() {}, onArguments() {}, signal: controller.signal });
  await expect(fallback(failing(error, before), answering('second')).respond(request)).rejects.toBe(error);
});

it("keeps an AI SDK provider's options from a server that speaks OpenAI's API", async () => {
  const body = await bodyOf({}, { settings: { extra: { anthropic: { metadata: {} }, provider: { sort: 'price' } } } });
  expect([body.anthropic, body.provider]).toEqual([undefined, { sort: 'price' }]);
});

it('names every failure when none answers', async () => {
  const reply = fallback(failing(down), failing(new ModelError('Slow down.', { status: 429 }))).respond(requestOf());
  await expect(reply).rejects.toMatchObject({ message: 'Every model failed.\nDown.\nSlow down.', status: 429 });
});

it.each([{ status: 400 }, { status: 400, contextTooLong: true }])(
  'reports an outage, not the refusal %j that follows it',
  async (why) => {
    const reply = fallback(failing(down), failing(new ModelError('Refused.', why))).respond(requestOf());
    await expect(reply).rejects.toMatchObject({ status: 503, contextTooLong: false });
  },
);

it('has the limits of its least able member, and closes them all', async () => {
  const close = jest.fn(async () => {});
  const model = fallback(
    answering('a', { maxTools: 9, close }),
    fallback(answering('b', { maxTools: 3, close }), answering('c')),
  );
  expect([model.members!.map(({ name }) => name), model.maxTools]).toEqual([['a', 'b', 'c'], 3]);
  await model.close!();
  expect(close).toHaveBeenCalledTimes(2);
  expect(() => fallback('gpt-5', undefined as never)).toThrow(ConfigError);
});
