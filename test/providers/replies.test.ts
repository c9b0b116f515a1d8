/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
import { inspect } from 'node:util';
import fc from 'fast-check';
import { Agent, aiSdk, BaseAgent, fallback, type Model, openai, Runner } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { after, chunk, completion, message, response, scripted, scriptedFetch, sse, streamOf } from '../openai/server';
import { KEY, providerModel, requestOf } from './servers';
import { serveTarget, targetOf, TARGETS } from './targets';

const STREAMED = { onText() {} };

describe('a failure inside a Responses stream', () => {
  const failed = (code: string) =>
    sse({
      type: 'response.failed',
      response: { status: 'failed', output: [], error: { code, message: 'Try again in 1ms.' } },
    });
  const done = sse({ type: 'response.completed', response: response([message('Done.')]) });

  it.each(['rate_limit_exceeded', 'server_is_overloaded', 'server_error'])(
    'is tried again if it is %s',
    async (code) => {
      const { ask } = scripted({ api: 'responses', maxRetries: 1 }, failed(code), done);
      expect((await ask(STREAMED)).text).toBe('Done.');
    },
  );

  it.each([
    ['is about the request', failed('invalid_prompt')],
    ['follows text', sse({ type: 'response.output_text.delta', delta: 'Hm' }) + failed('server_error')],
  ])('is not tried again if it %s', async (_, first) => {
    await expect(scripted({ api: 'responses', maxRetries: 1 }, first, done).ask(STREAMED)).rejects.toThrow('Try again');
  });
});

describe('a model that goes silent', () => {
  const stalled = async () => streamOf([': hello\n\n'], 'hang');
  const silent = () => new Promise<never>(() => {});

  beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] }));
  afterEach(() => void jest.useRealTimers());

  it.each<[string, () => Model]>([
    ['openai()', () => openai('gpt-5.4', { fetch: stalled, apiKey: 'none', baseURL: 'https://api.openai.com/v1' })],
    ['an AI SDK model in mid-stream', () => aiSdk(providerModel('generate', 'v4', 'gemini-3.8-flash', stalled))],
    ['an AI SDK model before its headers', () => aiSdk(providerModel('messages', 'v4', 'claude-sonnet-5-5', silent))],
    ['a model of the app', () => ({ name: 'own', respond: silent })],
  ])('gives way to its fallback after two minutes: %s', async (_, model) => {
    const onReply = jest.fn();
    const replied = fallback(model(), scriptedModel(['Here.']))
      .respond(requestOf(STREAMED))
      .then(onReply);
    for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
    await jest.advanceTimersByTimeAsync(119_000);
    expect(onReply).not.toHaveBeenCalled();
    await jest.advanceTimersByTimeAsync(1000);
    await replied;
    expect(onReply).toHaveBeenCalledWith(expect.objectContaining({ text: 'Here.' }));
  });

  it.each([
    [undefined, 600],
    [5000, 5],
  ])("fails the run if it is the app's own, and its idleTimeoutMs is %s", async (idleTimeoutMs, seconds) => {
    @Agent({ model: { name: 'own', respond: silent, idleTimeoutMs } })
    class Waiter extends BaseAgent {}

    const failed = expect(new Runner().run(Waiter, 'Hi')).rejects.toThrow(`nothing came for ${seconds} s`);
    await jest.advanceTimersByTimeAsync(seconds * 1000);
    await failed;
  });
});

describe('a <think> block', () => {
  const TEXT = '\n<think>Is 1 < 2?</think>\n\nYes. <think> is a tag.';

  it('at the start is reasoning, wherever a stream splits it', async () => {
    const property = fc.asyncProperty(fc.uniqueArray(fc.nat(TEXT.length)), async (cuts) => {
      const ends = [0, ...cuts.sort((a, b) => a - b), TEXT.length];
      const pieces = ends.slice(1).map((end, at) => chunk({ content: TEXT.slice(ends[at], end) }));
      const heard = { text: '', reasoning: '' };
      const { text } = await scripted({}, sse(...pieces, chunk({}, 'stop'), '[DONE]')).ask({
        onText: (delta) => (heard.text += delta),
        onReasoning: (delta) => (heard.reasoning += delta),
      });
      expect(heard).toEqual({ text, reasoning: 'Is 1 < 2?' });
      expect(text).toBe('Yes. <think> is a tag.');
    });
    await fc.assert(property, { seed: 25, numRuns: 50 });
  });

  it('goes back to the model that wrote it', async () => {
    const tool_calls = [{ id: 'a', type: 'function', function: { name: 'look', arguments: '{}' } }];
    const { ask, requests } = scripted({}, completion({ content: '<think>Hm.</think>', tool_calls }));
    await ask({ items: after(await ask()) });
    expect(requests[1]!.body.messages[1].content).toBe('<think>Hm.</think>');
  });

  it('is reasoning through an AI SDK provider too', async () => {
    const { model } = serveTarget(targetOf('compatible qwen3'), () => ({ text: TEXT }));
    expect((await aiSdk(model).respond(requestOf())).text).toBe('Yes. <think> is a tag.');
  });
});

describe('keys', () => {
  afterEach(() => void jest.restoreAllMocks());

  it.each([
    ['https://api.openai.com/v1', undefined, true],
    ['http://127.0.0.1:8080/v1', 'http://127.0.0.1:8080/v1', true],
    ['http://127.0.0.1:8080/v1', undefined, false],
    ['http://127.0.0.1:8080/v1', 'http://127.0.0.1:8081/v1', false],
    ['http://models.internal/v1', undefined, false],
  ])('OPENAI_API_KEY for %s, with OPENAI_BASE_URL %s, is sent: %s', async (baseURL, OPENAI_BASE_URL, isSent) => {
    jest.replaceProperty(process, 'env', { OPENAI_API_KEY: 'from-environment', OPENAI_BASE_URL });
    const { ask, requests } = scripted({ baseURL, api: 'chat' }, completion({ content: 'ok' }));
    await ask();
    expect([...requests[0]!.headers.values()].join().includes('from-environment')).toBe(isSent);
  });

  const KEYS = ['q7Z', 'hunter2', 'AbC+d/Ef9=GhIjKl==', 'lowercaseonlypassphrase', `ABSK${'x1Y'.repeat(40)}`];
  const providers = [...new Map(TARGETS.map((target) => [target.title.split(' ')[0] + target.wire, target])).values()];
  const makers = [
    ...providers.map(({ title, create }) => ({
      title,
      make: (options: object) => aiSdk(create(options), { maxRetries: 0 }),
    })),
    {
      title: 'openai()',
      make: (options: object) => openai('m', { ...options, baseURL: 'https://llm.invalid/v1', maxRetries: 0 }),
    },
  ];

  it.each(makers)('of $title reach no error, whatever their shape or the status', async ({ title, make }) => {
    // These two hide the key from toolhand, which then cannot tell one of three characters from a word. They issue none so short.
    const keys = /^(bedrock|vertex)/.test(title) ? KEYS.slice(1) : KEYS;
    // Vertex signs in to Claude with a token.
    for (const apiKey of title.startsWith('vertex claude') ? [KEY] : keys) {
      const said = `The key ${apiKey} is not allowed.`;
      const error = { type: 'api_error', code: 400, status: 'FAILED', message: said };
      for (const status of [200, 400, 401, 429, 500]) {
        for (const body of [said, JSON.stringify({ type: 'error', error, message: said })]) {
          const { fetch } = scriptedFetch(() => new Response(body, { status }));
          const thrown = await make({ apiKey, fetch })
            .respond(requestOf())
            .then(
              () => 'no error',
              (failure: any) => failure,
            );
          const logged = inspect(thrown, { depth: null, maxStringLength: null });
          expect({ status, leak: logged.split('\n').find((line) => line.includes(apiKey)) }).toEqual({ status });
        }
      }
    }
  });
});
