import type { AssistantItem, Item } from '../../src/core/items';
import { after, bodyOf, message, response, scripted, sse } from './server';

const api = { api: 'responses', server: 'openai' } as const;
const replayed = async (items: Item[]) => (await bodyOf(api, { items })).input.slice(1);
const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'whole' };
const call = { type: 'function_call', id: 'fc_1', call_id: 'theirs', name: 'find', arguments: '{"city":"Oslo"}' };
const event = (type: string, fields: object) => ({ type: `response.${type}`, ...fields });

async function read(body: string | object) {
  const deltas: string[] = [];
  const reply = await scripted(api, body).ask({ onText: (text) => deltas.push(text) });
  expect(deltas.join('')).toBe(reply.text);
  return reply;
}

function streamed(...output: { type: string; content?: { text: string }[] }[]) {
  const events = output.flatMap((item, output_index) => [
    event('output_item.added', { output_index, item: { ...item, id: 'changes', encrypted_content: 'part' } }),
    ...(item.content ?? []).map(({ text }) => event('output_text.delta', { output_index, delta: text })),
    event('output_item.done', { output_index, item }),
  ]);
  return sse(...events, event('completed', { response: response([]) }));
}

it('keeps no echo for a reply that has only text and calls', async () => {
  expect(await read(response([message('Looking.'), call]))).toMatchObject({
    text: 'Looking.',
    calls: [{ id: 'theirs', name: 'find', arguments: call.arguments }],
    echo: undefined,
  });
});

it.each([streamed, (...output: object[]) => response(output)])('sends every item back in order (%#)', async (frame) => {
  const unknown = { type: 'future_item', id: 'x_1', payload: { a: 1 } } as never;
  const output = [reasoning, message('One. '), unknown, message('Two.'), { ...call, namespace: 'places' }];
  const reply = await read(frame(...output));
  expect(JSON.stringify(reply.echo)).not.toMatch(/One|Two|Oslo|theirs/);
  expect(await replayed(after(reply))).toEqual([
    ...output.slice(0, -1),
    { ...call, namespace: 'places', call_id: 'own_0' },
    { type: 'function_call_output', call_id: 'own_0', output: 'done' },
  ]);
});

it('does not take commentary for the answer, and sends it back', async () => {
  const remark = message('Searching.', { phase: 'commentary' });
  const output = [remark, message('Oslo.', { phase: 'final_answer' })];
  const reply = await read(streamed(...output));
  expect([reply.text, await replayed(after(reply))]).toEqual(['Oslo.', output]);
  expect((await read(streamed(remark))).text).toBe('');
  expect((await read(streamed(remark, call))).text).toBe('Searching.');
});

it('sends no reasoning without the item that followed it', async () => {
  const cut = await read(response([reasoning], { status: 'incomplete' }));
  expect(await replayed(after(cut))).toEqual([]);
  const filtered = { ...(await read(response([reasoning, call]))), calls: [] };
  expect(await replayed(after(filtered))).toEqual([]);
});

it('sends the text that the history has, if the app changed it', async () => {
  const [first, assistant] = after(await read(response([reasoning, message('Secret')])));
  const edited = { ...(assistant as AssistantItem), content: 'Something else' };
  expect(await replayed([first!, edited])).toEqual([reasoning, message('Something else')]);
});

it('gives hosted calls, and citations placed in the whole text', async () => {
  const search = { type: 'web_search_call', id: 'ws_1', status: 'completed', action: { query: 'oslo' } };
  const web = { type: 'url_citation', url: 'https://example.com', title: 'Oslo', start_index: 0, end_index: 4 };
  const file = { type: 'file_citation', file_id: 'file_1', filename: 'a.txt', index: 5 };
  const reply = await read(response([search, message('See '), message('Oslo.', {}, [web, file])]));
  expect(reply.hostedCalls).toEqual([{ type: 'web_search', status: 'completed', details: search }]);
  expect(reply.citations).toEqual([
    { url: 'https://example.com', title: 'Oslo', start: 4, end: 8 },
    { fileId: 'file_1', title: 'a.txt', start: 9, end: 9 },
  ]);
});

it("keeps a search's sources for the app and does not send them back", async () => {
  const search = { type: 'web_search_call', id: 'ws_1', action: { type: 'search', sources: [{ type: 'api' }] } };
  const reply = await read(response([search]));
  expect(reply.hostedCalls![0]!.details).toEqual(search);
  expect(await replayed(after(reply))).toEqual([{ ...search, action: { type: 'search' } }]);
});

it('reads a refusal', async () => {
  const refusal = message('', { content: [{ type: 'refusal', refusal: 'No.' }] });
  expect(await read(response([refusal]))).toMatchObject({ text: '', refusal: 'No.', finish: 'stop' });
});

it.each([
  ['max_output_tokens', 'length'],
  ['content_filter', 'filter'],
  ['something_new', 'length'],
])('reads a reply that is incomplete for %s as %s', async (reason, finish) => {
  const cut = response([reasoning, { ...call, arguments: '{"ci' }], {
    status: 'incomplete',
    incomplete_details: { reason },
  });
  const stream = sse(
    event('output_item.done', { output_index: 0, item: reasoning }),
    event('incomplete', { response: cut }),
  );
  for (const body of [cut, stream]) expect(await read(body)).toMatchObject({ finish, calls: [{ arguments: '{"ci' }] });
});

it.each([
  [sse(event('output_item.done', { item: call }), '[DONE]'), 'ended before the reply was complete'],
  [sse(event('failed', { response: { error: { message: 'Broke' } } })), 'Broke'],
  [sse({ type: 'error', message: 'Flat' }), 'Flat'],
  [sse({ type: 'error', error: { message: 'Nested' } }), 'Nested'],
  [response([], { status: 'cancelled' }), '"cancelled"'],
  [response([], { status: 'queued' }), 'must be streamed'],
  [{ choices: [] }, 'Check baseURL and api'],
])('fails on %j', (body, words) => expect(read(body)).rejects.toThrow(words));
