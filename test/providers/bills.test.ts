import { calcPrice } from '@pydantic/genai-prices';
import {
  Agent,
  aiSdk,
  BaseAgent,
  fallback,
  type Model,
  type ModelChoice,
  openai,
  Runner,
  Tool,
  Toolset,
} from 'toolhand';
import { completion, scripted, scriptedFetch } from '../openai/server';
import { requestOf, serve } from './servers';
import { serveTarget, targetOf } from './targets';

@Toolset()
class Desk {
  @Tool()
  look(): string {
    return 'Shipped.';
  }
}

@Agent({ toolsets: [Desk] })
class Clerk extends BaseAgent {}

const DONE = { text: 'Done.' };
const run = (model: ModelChoice, options = {}) => new Runner({ model }).run(Clerk, 'Hi', options);
const claude = (stop_reason: string, usage: object) =>
  Response.json({
    type: 'message',
    model: 'claude-sonnet-4-5',
    content: [{ type: 'text', text: 'a' }],
    stop_reason,
    usage: { output_tokens: 0, ...usage },
  });
const malformed = () =>
  Response.json({
    candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }],
    usageMetadata: { promptTokenCount: 150_000 },
  });
const gemini = (script: () => Response = malformed) => serve('generate', script, { model: 'gemini-2.5-pro' });

it('prices a write for an hour at twice the input', async () => {
  const written = { input_tokens: 0, cache_creation_input_tokens: 100_000 };
  const cost = async (usage: object, cache: true | '1h') =>
    (await run(aiSdk(serve('messages', [claude('end_turn', usage)]).model, { cache }))).cost;
  expect(await cost(written, true)).toBeCloseTo(0.375);
  expect(await cost(written, '1h')).toBeCloseTo(0.6);
  expect(await cost({ ...written, cache_creation: { ephemeral_1h_input_tokens: 50_000 } }, '1h')).toBeCloseTo(0.4875);
});

it('prices the requests of a paused reply one by one, below the rate for long input', async () => {
  const replies = ['pause_turn', 'end_turn'].map((stop) => claude(stop, { input_tokens: 120_000 }));
  const { cost, usage } = await run(serve('messages', replies, { model: 'claude-paused' }).model);
  expect([cost, usage.requests]).toEqual([expect.closeTo(0.72), 2]);
});

it('charges for the requests of a model that fails', async () => {
  await expect(run(gemini().model)).rejects.toMatchObject({ run: { cost: expect.closeTo(3 * 0.1875) } });
});

it("charges a failed member's requests at its own price, and holds them to the budget", async () => {
  const second = () => serve('messages', [{ calls: [{ name: 'look' }] }, DONE]).model;
  const alone = await run(second());
  expect((await run(fallback(gemini().model, second()))).cost).toBeCloseTo(alone.cost! + 6 * 0.1875, 6);
  await expect(run(fallback(gemini().model, second()), { costBudget: 0.1 })).rejects.toMatchObject({
    code: 'cost_budget',
  });
});

it('reports a request before an abort can end the next', async () => {
  const controller = new AbortController();
  const onSpent = jest.fn();
  const { model, bodies } = gemini(
    () => (bodies.length > 1 && controller.abort(onSpent.mock.calls.length), malformed()),
  );
  await aiSdk(model)
    .respond(requestOf({ signal: controller.signal, onSpent }))
    .catch(() => {});
  expect(controller.signal.reason).toBe(1);
});

it.each(['messages', 'generate'] as const)(
  'charges for a stream of %s that was cut and asked for again',
  async (api) => {
    const { model } = serve(api, [{ thought: 'Hmm.', cut: true }, DONE]);
    expect((await new Runner({ model }).stream(Clerk, 'Hi').result).usage).toMatchObject({
      requests: 2,
      inputTokens: 120,
    });
  },
);

it.each(['messages', 'converse'] as const)('estimates the output of a stream of %s that was cut', async (api) => {
  const [thought, text] = ['word'.repeat(300), 'word'.repeat(700)];
  const { model } = serve(api, [
    { thought, cut: true },
    { text, cut: true },
  ]);
  await expect(new Runner({ model }).stream(Clerk, 'Hi').result).rejects.toMatchObject({
    run: { usage: { requests: 2, outputTokens: 1000 } },
  });
});

describe('a stream of Chat Completions', () => {
  const WORDS = 'word'.repeat(300);
  const stream = (choice: object, usage?: object) =>
    new Response(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }], usage })}\n\n`, {
      headers: { 'content-type': 'text/event-stream' },
    });
  const thinking = (usage?: object) => stream({ delta: { reasoning_content: WORDS } }, usage);
  const whole = () => stream({ delta: { content: 'Hi' }, finish_reason: 'stop' }, { completion_tokens: 2 });
  const modelOf = (...replies: Response[]) =>
    openai('scripted', {
      ...{ api: 'chat', apiKey: 'none', baseURL: 'https://chat.invalid/v1' },
      maxRetries: replies.length - 1,
      fetch: async () => replies.shift()!,
    });
  const usageOn = (model: Model) => new Runner({ model }).stream(Clerk, 'Hi').result.then(({ usage }) => usage);

  it.each([undefined, { prompt_tokens: 20, completion_tokens: 0 }])('is estimated if cut after %j', async (counts) => {
    expect(await usageOn(modelOf(thinking(counts), whole()))).toMatchObject({ requests: 2, outputTokens: 302 });
  });

  it("is estimated when the app's own model goes on to another", async () => {
    const [first, second] = [modelOf(thinking()), modelOf(whole())];
    const respond: Model['respond'] = (request) => first.respond(request).catch(() => second.respond(request));
    expect(await usageOn({ name: 'own', respond })).toMatchObject({ requests: 2, outputTokens: 302 });
  });

  it("is not billed again with a request that the app's own model reports", async () => {
    const respond: Model['respond'] = (request) =>
      modelOf(whole())
        .respond(request)
        .finally(() => request.onSpent!({ usage: { inputTokens: 5 } }));
    expect(await usageOn({ name: 'own', respond })).toMatchObject({ requests: 2, outputTokens: 2 });
  });

  it('is estimated with the text that was held back from a typed answer', async () => {
    @Agent({ toolsets: [Desk] })
    class Typed extends BaseAgent<unknown, { name: string }> {}
    const { result } = new Runner({ model: modelOf(stream({ delta: { content: WORDS } })) }).stream(Typed, 'Hi');
    await expect(result).rejects.toMatchObject({ run: { usage: { requests: 1, outputTokens: 300 } } });
  });
});

it.each([
  ['responses', { status: 'failed', error: { message: 'No.' }, usage: { input_tokens: 7 } }],
  ['chat', { error: { message: 'No.' }, usage: { prompt_tokens: 7 } }],
] as const)('charges for a failure on %s that comes with a count', async (api, body) => {
  await expect(run(scripted({ api }, body).model)).rejects.toMatchObject({ run: { usage: { inputTokens: 7 } } });
});

describe('cost is right or undefined', () => {
  const COUNTS = { input_tokens: 100_000, output_tokens: 1000 };
  const chatReply = (more: object, usage = {}) => ({
    ...completion({ content: 'ok' }),
    ...more,
    usage: { prompt_tokens: 100_000, completion_tokens: 1000, total_tokens: 101_000, ...usage },
  });
  const onChat = (name: string, options: object, reply: object) =>
    run(openai(name, { api: 'chat', baseURL: 'http://127.0.0.1:9/v1', fetch: scriptedFetch(reply).fetch, ...options }));

  it.each(['priority', 'flex'])('at the service tier %s', async (service_tier) => {
    const listed = calcPrice(COUNTS, 'gpt-5.6-terra', { providerId: 'openai', priceContext: { service_tier } })!;
    expect((await onChat('gpt-5.6-terra', { server: 'openai' }, chatReply({ service_tier }))).cost).toBe(
      listed.total_price,
    );
  });

  it('at a tier that the price list lacks', async () => {
    expect(
      (await onChat('gpt-5.6-terra', { server: 'openai' }, chatReply({ service_tier: 'gold' }))).cost,
    ).toBeUndefined();
  });

  it("on OpenRouter, where only the reply's own figure counts", async () => {
    const cost = async (usage: object) =>
      (await onChat('openai/gpt-5.4', { server: 'openrouter' }, chatReply({}, usage))).cost;
    expect({ reported: await cost({ cost: 0.53 }), missing: await cost({}) }).toEqual({
      reported: 0.53,
      missing: undefined,
    });
    const { model } = serveTarget(targetOf('openrouter openai/gpt-5.6-terra'), () =>
      Response.json(chatReply({}, { cost: 0.53 })),
    );
    expect((await run(model)).cost).toBe(0.53);
  });

  it.each(['gpt-oss-120b', 'gpt-5.4', 'llama3.3'])('for a local model called %s', async (name) => {
    expect((await onChat(name, {}, chatReply({ model: name }))).cost).toBeUndefined();
    expect(
      (await onChat(name, { server: 'ollama', contextWindow: 200_000 }, chatReply({ model: name }))).cost,
    ).toBeUndefined();
    const { model } = serveTarget(targetOf('compatible qwen3'), () => Response.json(chatReply({ model: name })));
    expect((await run(model)).cost).toBeUndefined();
  });

  it.each([
    [
      'gemini-2.5-flash',
      { promptTokensDetails: [{ modality: 'AUDIO', tokenCount: 100_000 }] },
      { input_audio_tokens: 100_000 },
    ],
    [
      'gemini-2.5-flash-image',
      { candidatesTokensDetails: [{ modality: 'IMAGE', tokenCount: 1000 }] },
      { output_image_tokens: 1000 },
    ],
  ])('for audio and pictures on %s', async (name, details, units) => {
    const reply = Response.json({
      candidates: [{ finishReason: 'STOP', content: { role: 'model', parts: [{ text: 'ok' }] } }],
      usageMetadata: { promptTokenCount: 100_000, candidatesTokenCount: 1000, ...details },
    });
    const { cost } = await run(serve('generate', [reply], { model: name }).model);
    expect(cost).toBe(calcPrice({ ...COUNTS, ...units }, name, { providerId: 'google' })!.total_price);
  });

  it("for an hour's cache at the app's own prices", async () => {
    const { model } = serve('messages', [
      claude('end_turn', { input_tokens: 0, cache_creation_input_tokens: 100_000 }),
    ]);
    const prices = { 'claude-sonnet-4-5': { input: 3, output: 15 } };
    expect((await new Runner({ model: aiSdk(model, { cache: '1h' }), prices }).run(Clerk, 'Hi')).cost).toBeCloseTo(0.6);
  });
});
