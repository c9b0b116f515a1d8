import { findProvider } from '@pydantic/genai-prices';
import type { Item } from '../../src/core/items';
import { objectRoot } from '../../src/model/root-schema';
import { openai } from '../../src/providers/openai/openai';
import {
  bodyOf,
  chunk,
  completion,
  failing,
  onBothClients,
  request,
  response,
  scripted,
  scriptedFetch,
  sse,
  tool,
  user,
} from './server';

const string = { type: 'string' };
const call = (id: string): Item => ({ role: 'assistant', content: '', calls: [{ id, name: 'f', arguments: '{}' }] });
const result = (callId: string): Item => ({ role: 'tool', callId, content: 'found' });

it.each([
  'https://api.openai.com/v1',
  'https://shop.openai.azure.com/openai/v1',
  'https://shop.services.ai.azure.com/openai/v1',
  'https://generativelanguage.googleapis.com/v1beta/openai',
  'https://api.mistral.ai/v1',
  'https://api.x.ai/v1',
  'https://api.moonshot.ai/v1',
  'https://openrouter.ai/api/v1',
  'https://api.together.xyz/v1',
])('names the provider at %s as the price list does', (baseURL) => {
  expect(openai('m', { baseURL }).provider).toBe(findProvider({ providerApiUrl: baseURL })!.id);
});

it('gives an address without secrets, and takes no look-alike for a known server', () => {
  expect(openai('m', { baseURL: 'https://me:secret@api.groq.com.example/v1?key=secret' })).toMatchObject({
    provider: 'openai-compatible',
    baseURL: 'https://api.groq.com.example/v1',
  });
  expect(() => openai('m', { server: 'toString' as never }).name).toThrow('knows no server "toString"');
});

it('sends an unknown server the plainest request', async () => {
  const find = tool('find', { city: string, zip: string }, ['city']);
  const items: Item[] = [
    { role: 'system', content: 'In French.' },
    { role: 'user', content: 'Files: a.csv', note: 'upload' },
    user('Hello'),
    call('a'),
    { role: 'tool', callId: 'a', content: 'No such city.', failed: true },
    { role: 'assistant', content: '' },
    { role: 'system', content: 'In German.' },
  ];
  expect(await bodyOf({}, { instructions: 'Be brief.', tools: [find], items })).toEqual({
    model: 'test-model',
    tools: [{ type: 'function', function: find }],
    messages: [
      { role: 'system', content: 'Be brief.\n\nIn French.' },
      { role: 'user', content: 'Files: a.csv\n\nHello' },
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id: 'a', type: 'function', function: { name: 'f', arguments: '{}' } }],
      },
      { role: 'tool', tool_call_id: 'a', content: 'Error: No such city.' },
      { role: 'assistant', content: 'I have the results.' },
      { role: 'user', content: 'In German.' },
    ],
  });
});

it('gives Cerebras strict tools only if all can be', async () => {
  const strictness = async (...tools: ReturnType<typeof tool>[]) =>
    (await bodyOf({ server: 'cerebras', strict: true }, { tools })).tools.map(
      (each: { function: { strict?: true } }) => each.function.strict,
    );
  expect(await strictness(tool('a'), tool('b'))).toEqual([true, true]);
  expect(await strictness(tool('a'), tool('b', { any: {} }))).toEqual([undefined, undefined]);
});

describe('Ollama', () => {
  it('is refused a request that it would cut', async () => {
    const items = [user('word '.repeat(4000))];
    await expect(bodyOf({ server: 'ollama' }, { items })).rejects.toMatchObject({
      contextTooLong: true,
      message: expect.stringContaining('contextWindow'),
    });
    expect((await bodyOf({ server: 'ollama', contextWindow: 8192 }, { items })).messages).toHaveLength(1);
  });

  it('gets references in place, and only the tool that is chosen', async () => {
    const Node = { type: 'object', properties: { name: string, next: { $ref: '#/$defs/Node' } } };
    const parameters = { type: 'object', properties: { top: { $ref: '#/$defs/Node' } }, $defs: { Node } };
    const tools = [tool('other'), { name: 'f', description: '', parameters }];
    const body = await bodyOf({ server: 'ollama' }, { tools, settings: { toolChoice: { name: 'f' } } });
    const top = { type: 'object', properties: { name: string, next: { type: 'object' } } };
    expect(body.tools).toEqual([
      { type: 'function', function: { name: 'f', parameters: { type: 'object', properties: { top } } } },
    ]);
  });
});

it('makes one object of a union at the root', () => {
  const card = { properties: { kind: { const: 'card' }, last4: string }, required: ['kind', 'last4'] };
  const cash = { properties: { kind: { const: 'cash' } }, required: ['kind'] };
  const schema = {
    oneOf: [{ $ref: '#/$defs/card' }, cash],
    allOf: [{ $ref: '#' }, { properties: { id: string }, required: ['id'] }],
    $defs: { card },
  };
  expect(objectRoot(schema)).toEqual({
    type: 'object',
    properties: { id: string, kind: { anyOf: [{ const: 'card' }, { const: 'cash' }] }, last4: string },
    required: ['id', 'kind'],
    $defs: { card },
  });
});

describe('tools that join late', () => {
  const tools = [tool('search'), tool('b'), tool('c')];
  const items = [user('Hello'), call('1'), result('1'), call('2'), result('2')];
  const joinedAt = new Map([
    ['b', 2],
    ['c', 5],
  ]);
  const shape = async (name: string, options: object, fields: object = {}) => {
    const { fetch, requests } = scriptedFetch({ ...completion({}), ...response([]) });
    await openai(name, { apiKey: 'key', baseURL: 'http://127.0.0.1:9/v1', fetch, ...options }).respond(
      request({ tools, items, joinedAt, ...fields }),
    );
    const { tools: listed, input = [] } = requests[0]!.body;
    const late = (input as { tools?: { name: string }[] }[]).flatMap(
      (item, at) => item.tools?.map(({ name }) => `${name} at ${at}`) ?? [],
    );
    return [listed.length, ...late];
  };

  it('are declared at their place on OpenAI, and never between a call and its result', async () => {
    expect(await shape('gpt-5.4', { server: 'openai' })).toEqual([1, 'b at 3', 'c at 6']);
  });

  it('are listed when a choice names them', async () => {
    expect(await shape('gpt-5.4', { server: 'openai' }, { settings: { toolChoice: { name: 'b' } } })).toEqual([
      2,
      'c at 5',
    ]);
  });

  it.each([
    ['gpt-4-turbo', { server: 'openai' }],
    ['gpt-5.4', { server: 'openai', api: 'chat' }],
    ['gpt-5.4', { api: 'responses' }],
  ])('are listed for %s with %j', async (name, options) => expect(await shape(name, options)).toEqual([3]));
});

describe('a stream reports reasoning and arguments', () => {
  const heard = async (api: 'chat' | 'responses', ...events: unknown[]) => {
    const all: unknown[] = [];
    const hear = (piece: unknown) => all.push(piece);
    const reply = await scripted({ api }, sse(...events)).ask({ onText() {}, onReasoning: hear, onArguments: hear });
    return { all, reply };
  };

  it('on Chat Completions, each piece once', async () => {
    const { all, reply } = await heard(
      'chat',
      { ...chunk({ reasoning_content: 'a' }), model: 'dated', citations: ['https://example.com'] },
      chunk({ reasoning: 'b', reasoning_details: [{ type: 'reasoning.text', text: 'b' }] }),
      chunk({ content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'c' }] }] }, 'stop'),
    );
    expect(all).toEqual(['a', 'b', 'c']);
    expect(reply).toMatchObject({ text: '', model: 'dated', citations: [{ url: 'https://example.com' }] });
  });

  it('on Responses, with a repeated call once', async () => {
    const [f, g] = ['f', 'g'].map((name) => ({ type: 'function_call', call_id: name, name, arguments: '{"a":1}' }));
    const { all, reply } = await heard(
      'responses',
      { type: 'response.reasoning_summary_text.delta', delta: 'a' },
      { type: 'response.output_item.added', output_index: 1, item: f },
      { type: 'response.function_call_arguments.delta', output_index: 1, delta: '{"a"' },
      { type: 'response.output_item.added', output_index: 2, item: f },
      { type: 'response.function_call_arguments.delta', output_index: 2, delta: '{"a"' },
      { type: 'response.completed', response: response([f!, f!, g!], { model: 'dated' }) },
    );
    expect(all).toEqual([
      'a',
      { index: 0, name: 'f', delta: '{"a"' },
      { index: 0, name: 'f', delta: ':1}' },
      { index: 1, name: 'g', delta: '{"a":1}' },
    ]);
    expect([reply.calls.length, reply.model]).toEqual([2, 'dated']);
  });
});

onBothClients((client) => {
  const pointer = failing(400, {
    error: { message: 'Function tools are not supported. Please use /v1/responses instead.' },
  });

  it("moves to Responses when told to, on Azure's v1 path if its version has none", async () => {
    const { fetch, requests } = scriptedFetch(pointer, response([]));
    const endpoint = 'https://shop.openai.azure.com';
    const azure = new (client().AzureOpenAI)({
      endpoint,
      apiVersion: '2024-10-21',
      apiKey: 'key',
      deployment: 'desk',
      fetch,
    });
    const model = openai('gpt-5.6', { client: azure });
    await model.respond(request());
    await model.respond(request());
    expect(requests.slice(1).map(({ url, body }) => [url, body.model])).toEqual(
      Array(2).fill([`${endpoint}/openai/v1/responses`, 'desk']),
    );
  });

  it('stays on Chat Completions if the server has nothing else', async () => {
    const { ask } = scripted({}, pointer, failing(404, 'Not found'), completion({ content: 'ok' }));
    await expect(ask()).rejects.toThrow('Please use');
    expect((await ask()).text).toBe('ok');
  });

  it('stays on the API that the app chose', async () => {
    await expect(scripted({ api: 'chat' }, pointer, response([])).ask()).rejects.toThrow('Please use');
  });
});
