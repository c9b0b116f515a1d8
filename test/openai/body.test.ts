import fc from 'fast-check';
import type { Item, Part } from '../../src/core/items';
import { codeInterpreter, fileSearch, webSearch } from '../../src/providers/openai/hosted';
import { openai } from '../../src/providers/openai/openai';
import { bodyOf, completion, request, response, scripted, scriptedFetch, tool, user } from './server';

const chat = { api: 'chat', server: 'openai' } as const;
const responses = { api: 'responses', server: 'openai' } as const;
const tools = [tool('find', { city: { type: 'string' }, zip: { type: 'string' } }, ['city'])];
const parameters = {
  type: 'object',
  properties: { city: { type: 'string' }, zip: { type: ['string', 'null'] } },
  required: ['city', 'zip'],
  additionalProperties: false,
};
const turn = (id: string): Item[] => [
  user('Hello'),
  { role: 'assistant', content: '', calls: [{ id, name: 'find', arguments: '{}' }] },
  { role: 'tool', callId: id, content: 'found' },
];
const settings = {
  temperature: 0,
  topP: 0.5,
  maxOutputTokens: 99,
  reasoningEffort: 'low',
  toolChoice: { name: 'find' },
  parallelToolCalls: false,
} as const;
const output = { name: 'Page<Place>', schema: tools[0]!.parameters };
const whole = { instructions: 'Be brief.', items: turn('a'), tools, settings, output };
const common = { model: 'test-model', store: false, temperature: 0, top_p: 0.5, parallel_tool_calls: false };
const definition = { name: 'find', description: 'Does find.', parameters, strict: true };

it('writes a Chat Completions request', async () => {
  expect(await bodyOf(chat, { ...whole, onText() {} })).toEqual({
    ...common,
    stream: true,
    stream_options: { include_usage: true },
    max_completion_tokens: 99,
    reasoning_effort: 'low',
    tools: [{ type: 'function', function: definition }],
    tool_choice: { type: 'function', function: { name: 'find' } },
    response_format: { type: 'json_schema', json_schema: { name: 'Page_Place_', schema: parameters, strict: true } },
    messages: [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'Hello' },
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id: 'a', type: 'function', function: { name: 'find', arguments: '{}' } }],
      },
      { role: 'tool', tool_call_id: 'a', content: 'found' },
    ],
  });
});

it('writes a Responses request', async () => {
  expect(await bodyOf(responses, whole)).toEqual({
    ...common,
    include: ['reasoning.encrypted_content'],
    max_output_tokens: 99,
    reasoning: { effort: 'low' },
    instructions: 'Be brief.',
    tools: [{ type: 'function', ...definition }],
    tool_choice: { type: 'function', name: 'find' },
    text: { format: { type: 'json_schema', name: 'Page_Place_', schema: parameters, strict: true } },
    input: [
      { role: 'user', content: 'Hello' },
      { type: 'function_call', call_id: 'a', name: 'find', arguments: '{}' },
      { type: 'function_call_output', call_id: 'a', output: 'found' },
    ],
  });
});

it('leaves out the tool settings when there are no tools', async () => {
  const body = await bodyOf(chat, { settings: { toolChoice: 'required', parallelToolCalls: true } });
  expect(Object.keys(body)).toEqual(['model', 'store', 'messages']);
});

it('asks no encrypted reasoning of a model that has none', async () => {
  const { fetch, requests } = scriptedFetch(response([]));
  await openai('gpt-4.1', { apiKey: 'key', fetch, ...responses }).respond(request());
  expect(requests[0]!.body).not.toHaveProperty('include');
});

it('adds extra fields to its own, and removes those set to undefined', async () => {
  const extra = {
    reasoning: { summary: 'auto' },
    text: { verbosity: 'low' },
    include: ['x'],
    store: undefined,
    seed: 1,
  };
  const body = await bodyOf(responses, { output, settings: { reasoningEffort: 'low', extra } });
  expect(body).toMatchObject({
    reasoning: { effort: 'low', summary: 'auto' },
    text: { verbosity: 'low', format: { strict: true } },
    include: ['reasoning.encrypted_content', 'x'],
    seed: 1,
  });
  expect(body).not.toHaveProperty('store');
  await expect(bodyOf(chat, { settings: { extra: { messages: [] } } })).rejects.toThrow('cannot set "messages"');
});

it('turns strict mode off for the one tool that needs it, or for all on request', async () => {
  const stock = tool('stock', { counts: { type: 'object', additionalProperties: { type: 'number' } } });
  const sent = (await bodyOf(responses, { tools: [...tools, stock] })).tools;
  expect(sent).toMatchObject([{ strict: true }, { strict: false, parameters: stock.parameters }]);
  const [loose] = (await bodyOf({ ...responses, strict: false }, { tools })).tools;
  expect([loose.strict, loose.parameters]).toEqual([false, tools[0]!.parameters]);
});

describe('parts', () => {
  const pdf = 'data:application/pdf;base64,JVBERg==';
  const items = (...content: Part[]) => ({ items: [{ role: 'user' as const, content }] });
  const parts = items(
    { type: 'image', url: 'https://example.com/a.png' },
    { type: 'file', url: pdf, name: 'a.pdf' },
    {
      type: 'file',
      url: `data:text/csv;charset=utf-8;base64,${Buffer.from('\uFEFFé,1').toString('base64')}`,
      name: 'a.csv',
    },
  );
  const linked = items({ type: 'file', url: 'https://example.com/a.pdf', name: 'a.pdf' });

  it('go to Chat Completions, a text file as text', async () => {
    expect((await bodyOf(chat, parts)).messages[0].content).toEqual([
      { type: 'image_url', image_url: { url: 'https://example.com/a.png' } },
      { type: 'file', file: { filename: 'a.pdf', file_data: pdf } },
      { type: 'text', text: 'File "a.csv":\né,1' },
    ]);
    expect((await bodyOf(chat, linked)).messages[0].content).toContain(
      'at https://example.com/a.pdf, which you cannot',
    );
  });

  it('go to Responses', async () => {
    expect((await bodyOf(responses, parts)).input[0].content).toEqual([
      { type: 'input_image', image_url: 'https://example.com/a.png', detail: 'auto' },
      { type: 'input_file', filename: 'a.pdf', file_data: pdf },
      { type: 'input_text', text: 'File "a.csv":\né,1' },
    ]);
    expect((await bodyOf(responses, linked)).input[0].content).toEqual([
      { type: 'input_file', file_url: 'https://example.com/a.pdf' },
    ]);
  });
});

it('sends hosted tools beside its own', async () => {
  const hostedTools = [
    webSearch({ allowedDomains: ['nodejs.org'], location: { country: 'GB' } }),
    fileSearch('vs_1', { maxResults: 3, minScore: 0.5 }),
    codeInterpreter({ fileIds: ['file_1'] }),
  ];
  const body = await bodyOf(responses, { tools, hostedTools });
  expect(body.tools.slice(1)).toEqual([
    {
      type: 'web_search',
      filters: { allowed_domains: ['nodejs.org'] },
      user_location: { type: 'approximate', country: 'GB' },
    },
    { type: 'file_search', vector_store_ids: ['vs_1'], max_num_results: 3, ranking_options: { score_threshold: 0.5 } },
    { type: 'code_interpreter', container: { type: 'auto', file_ids: ['file_1'] } },
  ]);
  expect(body.include).toContain('code_interpreter_call.outputs');
  expect(() => fileSearch([])).toThrow('needs the id of a vector store');
  expect(() => codeInterpreter({ container: 'c', fileIds: [] })).toThrow('new container');
});

it("shortens another provider's long call ids only where there is a limit", async () => {
  const items = turn('x'.repeat(70));
  const { messages } = await bodyOf({ ...chat, baseURL: 'https://api.openai.com/v1', apiKey: 'key' }, { items });
  expect(messages[1].tool_calls[0].id).toMatch(/^[a-zA-Z0-9]{9}$/);
  expect(messages[2].tool_call_id).toBe(messages[1].tool_calls[0].id);
  const { input } = await bodyOf(responses, { items });
  expect([input[1].call_id, input[2].call_id]).toEqual(Array(2).fill(messages[2].tool_call_id));
  expect((await bodyOf({}, { items })).messages[2].tool_call_id).toHaveLength(70);
});

it('serialises an old item once, and sends each request as a prefix of the next', async () => {
  const echo = jest.fn(() => undefined);
  const first = Object.defineProperty({ role: 'assistant', content: 'Hi' }, 'echo', { get: echo }) as Item;
  const { ask, requests } = scripted(chat, completion({ content: 'ok' }));
  await ask({ instructions: 'Be brief.', tools, items: [first] });
  await ask({ instructions: 'Be brief.', tools, items: [first, ...turn('a')] });
  expect(echo).toHaveBeenCalledTimes(1);
  expect(requests[1]!.text.startsWith(requests[0]!.text.slice(0, -2))).toBe(true);
});

it.each([chat, responses])('writes the same body over $api whatever it has written before', async (options) => {
  const results = ['a', 'b', 'c'].map((callId): Item => ({ role: 'tool', callId, content: `found ${callId}` }));
  const history = fc.array(fc.constantFrom(user('Hello'), { role: 'assistant', content: '' } as Item, ...results));
  const { ask, requests } = scripted(options, { ...completion({ content: 'ok' }), ...response([]) });
  const property = fc.asyncProperty(history, async (items) => {
    await ask({ items });
    expect(requests.at(-1)!.body).toEqual(await bodyOf(options, { items }));
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

it('sends any text as text, with half a surrogate pair replaced', async () => {
  const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\ud83d', '\\', 'ud83d', '"}]', '\n'));
  const property = fc.asyncProperty(fc.array(piece, { minLength: 1 }), async (pieces) => {
    const text = `-${pieces.join('')}`;
    const body = await bodyOf(responses, { instructions: text, items: [user(text)] });
    expect([body.instructions, body.input[0].content]).toEqual(Array(2).fill(Buffer.from(text).toString()));
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
