import { readFileSync } from 'node:fs';
import { z } from 'zod';
import type { Item } from '../../src/core/items';
import type { ModelRequest } from '../../src/model/model';
import { codeInterpreter, fileSearch, webSearch } from '../../src/providers/openai/hosted';
import { onBothClients, tool, user } from '../openai/server';
import { type Api, dataPath, modelRequestProblems, requestProblems } from './request-checker';

const lines = (name: string): { api: Api; body: object; why?: string }[] =>
  readFileSync(dataPath('openai-schemas', name), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const string = { type: 'string' };
const object = (properties: object, required?: string[]) => tool('f', properties, required).parameters;
const names = (length: number) => Array.from({ length }, (_, index) => `n${index}`);
const nested = (levels: number): object => (levels ? object({ a: nested(levels - 1) }) : string);

describe('the checker', () => {
  it('passes all 36 requests that OpenAI accepted', () => {
    const problems = lines('recorded-requests.jsonl').map(({ api, body }) => requestProblems(api, body, ['default']));
    expect(problems).toEqual(Array(36).fill([]));
  });

  it.each(lines('broken-requests.jsonl'))('refuses $why', ({ api, body }) => {
    expect(requestProblems(api, body)).not.toEqual([]);
  });

  const declare = (name: string, parameters: object = object({})) => ({
    type: 'function',
    function: { name, parameters, strict: true },
  });
  const field = (a: object) => ({ tools: [declare('f', object({ a }))] });
  const call = (id: string) => ({
    role: 'assistant',
    tool_calls: [{ id, type: 'function', function: { name: 'f', arguments: '{}' } }],
  });
  const result = (id: string) => ({ role: 'tool', tool_call_id: id, content: '' });

  it.each<[string, object]>([
    ['unknown field', { max_output_tokens: 1 }],
    ['invalid name', { tools: [declare('a.b')] }],
    ['invalid name', { tools: [declare('a'.repeat(65))] }],
    ['repeated', { tools: [declare('a'), declare('a')] }],
    ['over 128 tools', { tools: names(129).map((name) => declare(name)) }],
    ['without tools', { tool_choice: 'required' }],
    ['not declared', { tools: [declare('a')], tool_choice: { type: 'function', function: { name: 'b' } } }],
    [
      'root is not an object',
      { response_format: { type: 'json_schema', json_schema: { name: 'a', strict: true, schema: string } } },
    ],
    ['required differs', field(object({ b: string }, []))],
    ['open object', field({ type: 'object' })],
    ['no type', field({})],
    ['array without items', field({ type: 'array' })],
    ['keyword oneOf', field({ oneOf: [string] })],
    ['keyword default', field({ ...string, default: 'a' })],
    ['format uri', field({ ...string, format: 'uri' })],
    ['keys beside $ref', field({ $ref: '#', description: 'A' })],
    ['dangling $ref', field({ $ref: '#/$defs/A' })],
    ['over 10 levels', field(nested(10))],
    ['over 5,000 properties', field(object(Object.fromEntries(names(5000).map((name) => [name, string]))))],
    ['over 1,000 enum values', field({ ...string, enum: names(1001) })],
    ['over 15,000 characters', field({ ...string, enum: names(251).map((name) => name.padEnd(60)) })],
    ['over 120,000 characters', field({ ...string, const: 'x'.repeat(120_000) })],
    ['has no result', { messages: [call('a')] }],
    ['has no result', { messages: [call('a'), user('Hello'), result('a')] }],
    ['has no call', { messages: [call('a'), result('a'), result('a')] }],
    ['empty or repeated', { messages: [call('a'), result('a'), call('a'), result('a')] }],
    ['over 40 characters', { messages: [call('a'.repeat(41)), result('a'.repeat(41))] }],
  ])('says "%s" (%#)', (words, fields) => {
    const body = { model: 'm', messages: [user('Hello')], ...fields };
    expect(requestProblems('chat', body).join()).toContain(words);
  });

  it.each([
    ['no model', { model: undefined }],
    ['has no call', { input: [{ type: 'function_call_output', call_id: 'a', output: '' }] }],
    ['has no result', { input: [{ type: 'function_call', call_id: 'a', name: 'f', arguments: '{}' }] }],
    ['following item', { input: [{ type: 'reasoning', id: 'rs_1', summary: [] }, user('Hello')] }],
  ])('says "%s" on Responses', (words, fields) => {
    const body = JSON.parse(JSON.stringify({ model: 'm', input: 'Hello', ...fields }));
    expect(requestProblems('responses', body).join()).toContain(words);
  });

  it('finds a fault in a request that went through the model', async () => {
    expect(await modelRequestProblems({ tools: [tool('a b')] })).toEqual([
      'responses: invalid name a b',
      'chat: invalid name a b',
    ]);
  });
});

onBothClients(() => {
  const Folder = z.object({
    name: z.string().min(1).describe('Its name'),
    get children() {
      return z.array(Folder).optional();
    },
  });
  const schemas = [
    Folder,
    z.object({ top: Folder, other: Folder.describe('Another').optional() }),
    z.object({
      site: z.url(),
      when: z.iso.datetime(),
      count: z.int().min(1).default(1),
      pair: z.tuple([z.string(), z.number()]),
    }),
    z.object({
      pay: z.discriminatedUnion('kind', [
        z.object({ kind: z.literal('card'), last4: z.string() }),
        z.object({ kind: z.literal('cash') }),
      ]),
    }),
    z.object({ stock: z.record(z.string(), z.number()), note: z.string().nullish() }),
  ].map((schema) => z.toJSONSchema(schema, { io: 'input' }));
  const tools = schemas.map((parameters, index) => ({ name: `t${index}`, description: '', parameters }));
  const id = 'x'.repeat(80);
  const history: Item[] = [
    { role: 'system', content: [{ type: 'text', text: 'Note' }] },
    {
      role: 'user',
      content: [
        { type: 'image', url: 'data:image/png;base64,AA==', detail: 'low' },
        { type: 'file', url: 'data:application/pdf;base64,AA==', name: 'a.pdf' },
      ],
    },
    { role: 'assistant', content: 'Looking.', calls: [{ id, name: 't0', arguments: '{}' }] },
    { role: 'tool', callId: id, content: '' },
    { role: 'assistant', content: '' },
  ];
  const hostedTools = [
    ...[webSearch(), webSearch({ allowedDomains: ['nodejs.org'], contextSize: 'low', location: { country: 'GB' } })],
    fileSearch(['vs_1'], { maxResults: 3, minScore: 0.5, filters: { type: 'eq', key: 'year', value: 2026 } }),
    ...[codeInterpreter(), codeInterpreter({ fileIds: ['f'], memoryLimit: '4g' }), codeInterpreter({ container: 'c' })],
  ];

  it.each<[string, Partial<ModelRequest>]>([
    ['only a message', {}],
    ['instructions, parts and calls, streamed', { instructions: 'Be brief.', items: history, tools, onText() {} }],
    [
      'every setting',
      {
        tools,
        settings: { temperature: 0, topP: 1, maxOutputTokens: 50, reasoningEffort: 'xhigh', parallelToolCalls: false },
      },
    ],
    ['a required call', { tools, settings: { toolChoice: 'required' } }],
    ['a named call', { tools, settings: { toolChoice: { name: 't1' } } }],
    ['a strict output', { output: { name: 'Tree<Folder>', schema: schemas[1]! } }],
    ['a loose output', { output: { name: 'Stock', schema: schemas[4]! } }],
    ['hosted tools', { tools, hostedTools }],
    ['128 tools', { tools: names(128).map((name) => tool(name)) }],
  ])('sends a valid request with %s', async (_, request) => {
    expect(await modelRequestProblems(request)).toEqual([]);
  });
});
