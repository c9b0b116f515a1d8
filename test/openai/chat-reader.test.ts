import fc from 'fast-check';
import { ModelError } from '../../src/core/errors';
import { openai } from '../../src/providers/openai/openai';
import { after, bodyOf, chunk, completion, request, scripted, scriptedFetch, sse, streamOf } from './server';

const read = (body: string | object) => scripted({}, body).ask();
const delta = (fields: object, name?: string, text?: unknown) =>
  chunk({ tool_calls: [{ ...fields, function: { name, arguments: text } }] });
const call = (id: string, name: string, text: string) => ({ id, name, arguments: text });

it.each([
  ['have no index', [delta({ id: 'a' }, 'f', '{"n"'), delta({}, undefined, ':1}')], [call('a', 'f', '{"n":1}')]],
  ['start at index 1', [delta({ index: 1, id: 'a' }, 'f', '{}')], [call('a', 'f', '{}')]],
  [
    'blank their id and name',
    [delta({ index: 0, id: 'a' }, 'f', '{'), delta({ index: 0, id: '' }, '', '}')],
    [call('a', 'f', '{}')],
  ],
  [
    'repeat their id and name',
    [delta({ index: 0, id: 'a' }, 'f', '{'), delta({ index: 0, id: 'a' }, 'f', '}')],
    [call('a', 'f', '{}')],
  ],
  [
    'share an index',
    [delta({ index: 0, id: 'a' }, 'f', '{}'), delta({ index: 0, id: 'b' }, 'f', '{}')],
    [call('a', 'f', '{}'), call('b', 'f', '{}')],
  ],
  [
    'have neither index nor id',
    [delta({ id: '' }, 'f', '{}'), delta({ id: '' }, 'f', '{}')],
    [call('', 'f', '{}'), call('', 'f', '{}')],
  ],
  [
    'are interleaved',
    [
      delta({ index: 0, id: 'a' }, 'f', '{'),
      delta({ index: 1, id: 'b' }, 'g', '{}'),
      delta({ index: 0 }, undefined, '}'),
    ],
    [call('a', 'f', '{}'), call('b', 'g', '{}')],
  ],
  [
    'give arguments as an object, or none',
    [delta({ index: 0 }, 'f', { n: 1 }), delta({ index: 1 }, 'g')],
    [call('', 'f', '{"n":1}'), call('', 'g', '')],
  ],
])('gathers streamed calls that %s', async (_, deltas, calls) => {
  expect(await read(sse(...deltas, chunk({}, 'stop')))).toMatchObject({ calls, finish: 'stop' });
});

it('keeps apart whole calls that share an index and id', async () => {
  const one = { index: 0, id: '', function: { name: 'f' } };
  expect((await read(completion({ tool_calls: [one, one] }))).calls).toHaveLength(2);
});

it.each([
  ['length', 'length'],
  ['model_length', 'length'],
  ['content_filter', 'filter'],
  ['tool_calls', 'stop'],
  ['', 'stop'],
])('reads the finish reason %j as %s', async (reason, finish) => {
  expect(await read(completion({ content: 'a' }, reason))).toMatchObject({ text: 'a', finish });
});

it('reads usage from a chunk without choices', async () => {
  const usage = {
    prompt_tokens: 7,
    completion_tokens: 2,
    prompt_tokens_details: { cached_tokens: 4, cache_write_tokens: 2 },
  };
  const reply = await read(sse({ choices: [] }, chunk({ content: 'a' }, 'stop'), { choices: [], usage }, '[DONE]'));
  expect(reply.usage).toEqual({
    inputTokens: 7,
    outputTokens: 2,
    totalTokens: 9,
    cachedTokens: 4,
    cacheWriteTokens: 2,
    reasoningTokens: 0,
  });
});

it('reads refusals, citations and text in parts', async () => {
  expect((await read(sse(chunk({ refusal: 'N' }), chunk({ refusal: 'o' }, 'stop')))).refusal).toBe('No');
  const content = [
    { type: 'thinking', thinking: [] },
    { type: 'text', text: 'Four' },
  ];
  const annotations = [{ url_citation: { url: 'https://example.com', start_index: 0, end_index: 4 } }];
  expect(await read(completion({ content, annotations, refusal: '' }))).toMatchObject({
    text: 'Four',
    refusal: undefined,
    citations: [{ url: 'https://example.com', start: 0, end: 4 }],
  });
});

it('takes [DONE] as the end of a stream that has no finish reason', async () => {
  expect((await read(sse(chunk({ content: 'a' }), '[DONE]'))).text).toBe('a');
});

it.each([
  [sse(chunk({ content: 'a' })), 'ended before the reply was complete'],
  [sse('[DONE]'), 'ended before the reply was complete'],
  [sse(chunk({ content: 'a' }, 'length'), { error: { message: 'Overloaded' } }, '[DONE]'), 'Overloaded'],
  [sse(chunk({ content: 'a' }, 'abort'), '[DONE]'), 'ended the reply with "abort"'],
  ['{"error":"Model is loading"}', 'Model is loading'],
  ['{"choices":[{"mess', 'cut off'],
  ['{"hello":1}', 'Check baseURL'],
  ['<!doctype html>', '<!doctype html>'],
  ['', 'It sent: nothing'],
])('fails on %j', async (body, words) => {
  await expect(read(body)).rejects.toThrow(ModelError);
  await expect(read(body)).rejects.toThrow(words);
});

describe('reasoning', () => {
  const thought = (fields: object) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
  const stream = sse(
    chunk({ reasoning_content: 'ab' }),
    chunk({ reasoning_content: 'cd' }),
    thought({ text: 'e', signature: '' }),
    thought({ text: 'f' }),
    thought({ signature: 'signed' }),
    delta({ index: 0, id: '' }, 'f', '{}'),
    delta({ index: 1, id: '', extra_content: { signature: 's' } }, 'g', '{}'),
    '[DONE]',
  );

  it('goes back whole, with the calls that it came with', async () => {
    const { messages } = await bodyOf({}, { items: after(await read(stream)) });
    expect(messages[1]).toEqual({
      role: 'assistant',
      content: null,
      reasoning_content: 'abcd',
      reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'ef', signature: 'signed' }],
      tool_calls: [
        { id: 'own_0', type: 'function', function: { name: 'f', arguments: '{}' } },
        { id: 'own_1', type: 'function', function: { name: 'g', arguments: '{}' }, extra_content: { signature: 's' } },
      ],
    });
  });

  it('goes to no other host, API or model', async () => {
    const items = after(await read(stream));
    const { fetch, requests } = scriptedFetch(completion({}));
    await openai('other', { baseURL: 'http://127.0.0.1:9/v1', fetch }).respond(request({ items }));
    const others = [
      await bodyOf({ baseURL: 'http://localhost/v1' }, { items }),
      await bodyOf({ api: 'responses' }, { items }),
    ];
    expect(JSON.stringify([requests[0]!.body, others])).not.toMatch(/abcd|sign/);
  });
});

describe('any stream', () => {
  const texts = fc.array(fc.string({ unit: 'binary', minLength: 1 }), { maxLength: 5 });
  const streamed = (parts: string[]) =>
    sse(chunk({}), ...parts.map((content) => chunk({ content })), chunk({}, 'stop'));

  it('reads the same however its bytes are split and its lines end', async () => {
    const property = fc.asyncProperty(
      texts,
      fc.integer({ min: 1, max: 40 }),
      fc.boolean(),
      async (parts, size, crlf) => {
        const bytes = Buffer.from(`\uFEFF: hello\n\n${streamed(parts)}`.replaceAll('\n', crlf ? '\r\n' : '\n'));
        const pieces = Array.from({ length: bytes.length / size + 1 }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        const seen: string[] = [];
        const reply = await scripted({}, () => streamOf(pieces)).ask({ onText: (text) => seen.push(text) });
        expect([seen, reply.text]).toEqual([parts, parts.join('')]);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 60 });
  });

  it('is an error when cut anywhere before its finish reason', async () => {
    const property = fc.asyncProperty(texts, fc.nat(), async (parts, at) => {
      const body = streamed(parts).trimEnd();
      await expect(read(body.slice(0, at % body.length))).rejects.toThrow(ModelError);
    });
    await fc.assert(property, { seed: 3, numRuns: 100 });
  });
});
