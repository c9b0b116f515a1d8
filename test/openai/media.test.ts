import type { Item, Media } from '../../src/core/items';
import { bodyOf, completion, failing, scripted, user } from './server';

const ok = completion({ content: 'ok' });
const PNG = 'data:image/png;base64,aGk=';
const PDF = 'data:application/pdf;base64,aGk=';
const media = (name: string, mimeType: string, bytes = 2): Media => ({ name, mimeType, bytes });
const loadMedia = async ({ name }: Media) => (name === 'gone' ? undefined : Buffer.from('--hi').subarray(2));
const chart = media('chart', 'image/png');
const results = (...lists: Media[][]): Item[] => [
  user('Show me.'),
  { role: 'assistant', content: '', calls: lists.map((_, index) => ({ id: `c${index}`, name: 'f', arguments: '{}' })) },
  ...lists.map((list, index): Item => ({ role: 'tool', callId: `c${index}`, content: 'A note.', media: list })),
];
const photo: Item = { role: 'user', content: [{ type: 'image', url: PNG }] };

it('puts media inside the result on Responses', async () => {
  const items = results([chart, media('a.pdf', 'application/pdf'), media('a.csv', 'text/csv')]);
  expect((await bodyOf({ server: 'openai' }, { items, loadMedia })).input[2].output).toEqual([
    { type: 'input_text', text: 'A note.' },
    { type: 'input_image', image_url: PNG, detail: 'auto' },
    { type: 'input_file', filename: 'a.pdf', file_data: PDF },
    { type: 'input_text', text: 'File "a.csv":\nhi' },
  ]);
});

it.each([
  ['UTF-16', 'text/csv', Buffer.from('\ufeffCafé;5', 'utf16le')],
  ['Windows-1252', 'text/csv', Buffer.from('Café;5', 'latin1')],
  ['the charset that it names', 'text/csv; charset=macintosh', Buffer.from('Caf\x8e;5', 'latin1')],
])('reads a text file in %s, from a result or an upload', async (_, type, bytes) => {
  const escaped = bytes.toString('hex').replace(/../g, '%$&');
  const content = [`;base64,${bytes.toString('base64')}`, `,${escaped}`].map(
    (data) => ({ type: 'file', name: 'a.csv', url: `data:${type}${data}` }) as const,
  );
  const items: Item[] = [...results([media('a.csv', type)]), { role: 'user', content }];
  const body = await bodyOf({ server: 'openai' }, { items, loadMedia: async () => bytes });
  expect(JSON.stringify(body).match(/:\\nCafé;5/g)).toHaveLength(3);
});

it('puts media after the last result on Chat Completions', async () => {
  const { messages } = await bodyOf({ server: 'openai', api: 'chat' }, { items: results([chart], []), loadMedia });
  expect(messages.slice(2)).toEqual([
    { role: 'tool', tool_call_id: 'c0', content: 'A note.' },
    { role: 'tool', tool_call_id: 'c1', content: 'A note.' },
    {
      role: 'user',
      content: [
        { type: 'text', text: expect.stringContaining('"chart"') },
        { type: 'image_url', image_url: { url: PNG } },
      ],
    },
  ]);
});

it.each([
  ['is gone', {}, media('gone', 'image/png')],
  ['is of a kind that no model takes', {}, media('a.svg', 'image/svg+xml')],
  ['is a long text', {}, media('a.txt', 'text/plain', 50_001)],
  ['is a document, on Groq', { server: 'groq' }, media('a.pdf', 'application/pdf')],
  ['is an image, on DeepSeek', { server: 'deepseek' }, chart],
] as const)('sends only the note for what %s', async (_, options, one) => {
  const { messages } = await bodyOf(options, { items: results([one]), loadMedia });
  expect(messages.slice(2)).toEqual([{ role: 'tool', tool_call_id: 'c0', content: 'A note.' }]);
});

it('keeps the newest 24 MB', async () => {
  const items = results(...['a', 'b', 'c'].map((name) => [media(name, 'image/png', 10e6)]));
  const { input } = await bodyOf({ server: 'openai' }, { items, loadMedia });
  expect(input.slice(4).map(({ output }: { output: unknown }) => Array.isArray(output))).toEqual([false, true, true]);
});

it('loads media once', async () => {
  const request = { items: results([chart]), loadMedia: jest.fn(loadMedia) };
  const { ask, requests } = scripted({}, ok);
  await ask(request);
  await ask(request);
  expect([request.loadMedia.mock.calls.length, requests[1]!.text.includes(PNG)]).toEqual([1, true]);
});

it("makes a note of a user's image where no model can see", async () => {
  expect((await bodyOf({ server: 'deepseek' }, { items: [photo] })).messages[0].content).toContain('cannot see');
});

it("reports llama.cpp's 500 for an image as a refusal, with no retry", async () => {
  const { ask, requests } = scripted(
    { maxRetries: 2 },
    failing(500, { error: { message: 'image input is not supported' } }),
  );
  await expect(ask({ items: [photo] })).rejects.toMatchObject({ status: 415 });
  expect(requests).toHaveLength(1);
});
