import { getEventListeners, once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { runInThisContext } from 'node:vm';
import { ModelError } from '../../src/core/errors';
import { chunk, completion, failing, onBothClients, scripted, sse, streamOf } from './server';

const ok = completion({ content: 'ok' });
const started = sse(chunk({ content: 'a' }));
const errorOf = (reply: Promise<unknown>) =>
  reply.then(
    () => Promise.reject(new Error('It succeeded.')),
    (error: ModelError) => error,
  );

async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { options: { baseURL, fetch }, close: () => void server.close().closeAllConnections() };
}

afterEach(() => void jest.useRealTimers());

onBothClients(() => {
  it('retries a 5xx, then fails with its status and words', async () => {
    const { ask, requests } = scripted({ maxRetries: 2 }, failing(502, 'Bad gateway', { 'retry-after-ms': '1' }));
    const error = await errorOf(ask());
    expect(error).toBeInstanceOf(ModelError);
    expect(error).toMatchObject({ status: 502, contextTooLong: false, cause: { status: 502 } });
    expect(error.message).toBe('The request to test-model at 127.0.0.1:9 failed: 502 Bad gateway');
    expect(requests).toHaveLength(3);
  });

  it.each([
    ['30', 29_000, 1],
    ['30', 30_000, 2],
    ['86400', 1000, 2],
    ['Fri, 01 Jan 2100 00:00:00 GMT', 1000, 2],
  ])('with Retry-After %s has after %d ms sent %d', async (wait, ms, count) => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const { ask, requests } = scripted({ maxRetries: 1 }, failing(429, {}, { 'retry-after': wait }), ok);
    const reply = ask();
    await jest.advanceTimersByTimeAsync(ms);
    expect(requests).toHaveLength(count);
    await jest.advanceTimersByTimeAsync(1000);
    expect((await reply).text).toBe('ok');
  });

  it.each([
    [400, { error: { code: 'context_length_exceeded', message: 'Too much.' } }, true],
    [400, { error: { type: 'exceed_context_size_error', message: 'Too much.' } }, true],
    [500, { error: { message: 'the request exceeds the available context size, try increasing it' } }, true],
    [400, { object: 'error', message: "This model's maximum context length is 4096 tokens." }, true],
    [400, { message: 'The prompt (length 9000) is longer than the maximum model length of 4096.' }, true],
    [400, [{ error: { message: 'The input token count (9000) exceeds the maximum number of tokens allowed' } }], true],
    [
      400,
      { error: { message: 'Provider returned error', metadata: { raw: 'prompt is too long: 9000 tokens' } } },
      true,
    ],
    [
      400,
      { error: 'Trying to keep the first 9000 tokens when context overflows. The context length is only 4096' },
      true,
    ],
    [200, { error: { message: 'Your input exceeds the context window of this model.' } }, true],
    [400, { error: { message: 'Invalid request: Your request exceeded model token limit: 262144' } }, true],
    [400, { error: { message: 'prompt token count of 140000 exceeds the limit of 128000' } }, true],
    [429, { error: { message: 'Too many tokens a minute. Reduce the length of the prompt.' } }, false],
    [400, { error: { message: 'max_tokens is too large: 9000.' } }, false],
    [400, { error: { message: "Invalid 'tools[0].name': string too long." } }, false],
  ])('reads %d %j as context too long: %s', async (status, body, contextTooLong) => {
    expect(await errorOf(scripted({}, failing(status, body)).ask())).toMatchObject({ contextTooLong });
  });

  it.each([
    [{ apiKey: 'private-value' }, failing(401, { error: { message: 'Bad key private-value' } })],
    [{ apiKey: async () => 'private-value' }, failing(200, { error: { message: 'Bad', key: 'private-value' } })],
    [{ apiKey: 'private-value\nmore' }, ok],
    [{ defaultHeaders: { 'x-api-key': 'private-value' } }, failing(403, 'No', { 'x-got': 'private-value' })],
    [{ defaultQuery: { key: 'private-value' } }, failing(404, 'No /v1?key=private-value')],
    [
      {
        baseURL: 'http://me:private-value@127.0.0.1:9/v1',
        fetch: async (url: unknown) => Promise.reject(new Error(String(url))),
      },
      ok,
    ],
  ])('keeps keys out of errors (%#)', async (options, reply) => {
    const error = await errorOf(scripted(options, reply).ask());
    expect(error).toBeInstanceOf(ModelError);
    expect(inspect(error, { depth: null })).not.toContain('private-value');
  });

  it('fails on a stream that breaks', async () => {
    await expect(scripted({}, () => streamOf([started], 'break')).ask()).rejects.toThrow(/failed: terminated/);
  });

  it.each([started, '{"choices":'])('fails on a body that stalls after %j, and hangs up', async (start) => {
    let closed: Promise<unknown> | undefined;
    const server = await serve((_, response) => {
      closed = once(response, 'close');
      response.write(start);
    });
    try {
      await expect(scripted({ ...server.options, timeout: 500 }).ask()).rejects.toThrow('the reply stalled');
      await closed;
    } finally {
      server.close();
    }
  });

  it('fails once the timeout has passed, without asking again', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const { ask, requests } = scripted({ timeout: 900_000, maxRetries: 2 }, () => new Promise<Response>(() => {}));
    const outcome = errorOf(ask());
    await jest.advanceTimersByTimeAsync(3_000_000);
    expect([(await outcome).message, requests.length]).toEqual([expect.stringContaining('nothing came for 900 s'), 1]);
  });

  it("lifts Node's own limits on silence, and keeps the app's dispatcher", async () => {
    const server = await serve((_, response) => response.end(JSON.stringify(ok)));
    try {
      expect((await scripted(server.options).ask()).text).toBe('ok');
      const global = runInThisContext("globalThis[Symbol.for('undici.globalDispatcher.1')]");
      const dispatch = jest.fn((options, handler) => global.dispatch(options, handler));
      await scripted({ ...server.options, fetchOptions: { dispatcher: { dispatch } as never } }).ask();
      expect(dispatch.mock.calls).toMatchObject([[{ headersTimeout: 0, bodyTimeout: 0 }, {}]]);
    } finally {
      server.close();
    }
  });

  it('retries a lost connection', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const reply = scripted({ maxRetries: 1 }, () => Promise.reject(new TypeError('fetch failed')), ok).ask();
    await jest.advanceTimersByTimeAsync(500);
    expect((await reply).text).toBe('ok');
  });

  it('lets a slow stream outlast the timeout while it keeps coming', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    const reply = scripted({ timeout: 100 }, () => new Response(readable)).ask();
    for (const piece of [started, started, started, sse('[DONE]')]) {
      await jest.advanceTimersByTimeAsync(60);
      await writer.write(Buffer.from(piece));
    }
    expect((await reply).text).toBe('aaa');
  });

  it('says why it could not connect', async () => {
    const server = await serve(() => {});
    server.close();
    await expect(scripted(server.options).ask()).rejects.toThrow('ECONNREFUSED');
  });

  it('answers at the last event, and soon closes a stream that stays open', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const cancel = jest.fn();
    expect((await scripted({}, () => streamOf([started, sse('[DONE]')], 'hang', cancel)).ask()).text).toBe('a');
    await jest.advanceTimersByTimeAsync(1000);
    expect(cancel).toHaveBeenCalled();
  });

  it.each([
    ['for headers', () => new Promise<Response>(() => {})],
    ['to retry', failing(429, {}, { 'retry-after': '50' })],
    ['for the next event', () => streamOf([started], 'hang')],
  ])('aborts at once while it waits %s', async (_, reply) => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] });
    const controller = new AbortController();
    const { ask, requests } = scripted({ maxRetries: 1 }, reply);
    const outcome = errorOf(ask({ signal: controller.signal }));
    await jest.advanceTimersByTimeAsync(10);
    controller.abort('stop');
    expect(await outcome).toBe('stop');
    await jest.advanceTimersByTimeAsync(60_000);
    expect(await errorOf(ask({ signal: controller.signal }))).toBe('stop');
    expect(requests).toHaveLength(1);
  });

  it('gives no more text after an abort', async () => {
    const controller = new AbortController();
    const onText = jest.fn(() => controller.abort('stop'));
    const { ask } = scripted({}, started + started + sse('[DONE]'));
    expect(await errorOf(ask({ signal: controller.signal, onText }))).toBe('stop');
    expect(onText).toHaveBeenCalledTimes(1);
  });

  it('leaves no listener on the signal', async () => {
    const { signal } = new AbortController();
    const { ask } = scripted({}, ok, started + sse('[DONE]'), started, failing(400, {}));
    const outcomes = await Promise.allSettled([1, 2, 3, 4].map(() => ask({ signal })));
    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected', 'rejected']);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});
