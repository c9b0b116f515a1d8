import { Agent, BaseAgent, type Model, ModelError, Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { call, scriptedModel } from 'toolhand/testing';
import { MemoryStore } from '../../src/store/memory';
import { ai7, type Message, textOf, until } from './clients';
import { API, Desk, desk, paid, PNG, post, slowly } from './desk';

type App = ReturnType<typeof desk>;

const echo: Model = {
  name: 'echo',
  respond: async ({ items }) => ({ text: `Re ${String(items.at(-1)!.content)}`, calls: [], finish: 'stop' }),
};
const agUi = (runId: string, id: string, content: string, more: object = {}) => ({
  threadId: 'c1',
  runId,
  messages: [{ id, role: 'user', content }],
  ...more,
});
const regenerate = (id: string, more: object = {}) => post('', { trigger: 'regenerate-message', ...more }, id);
const upload = (filename: string) => ({ type: 'file', filename, mediaType: 'text/plain', url: 'data:;base64,aGk=' });
const texts = async (app: App) => (await app.history()).map(textOf);

async function posted(app: App, body: object) {
  const response = await app.send('POST', '', body);
  return { status: response.status, text: await response.text() };
}

describe('a repeated request', () => {
  test('joins the run under way over AG-UI, and does not cancel it', async () => {
    const { reply, release } = slowly('One, ', 'two.');
    const app = desk([reply]);
    const first = posted(app, agUi('r1', 'm1', 'Count'));
    await until(() => app.model.requests.length);
    const copy = await app.send('POST', '', agUi('r1', 'm1', 'Count'));
    release();
    for (const text of [(await first).text, await copy.text()]) expect(text).toMatch(/two\..*"success"/s);
  });

  test.each([
    ['a message', post('One')],
    ['an AG-UI message', agUi('r1', 'm1', 'One')],
    ['an AG-UI regeneration', agUi('r1', 'm0', 'Zero')],
    ['an AG-UI edit', agUi('r1', 'm0', 'One')],
    ['an edit', post('One', { messageId: 'm0' }, 'm0')],
    ['an edit with a new id', post('One', { messageId: 'm0' })],
    ['a regeneration with an id', regenerate('m0', { requestId: 'r1' })],
  ])('changes nothing and gets the same answer, also after later turns: %s', async (_, body) => {
    const app = desk(['A.', 'Wanted.', 'Later.']);
    await posted(app, post('Zero', {}, 'm0'));
    const wanted = { status: 200, text: expect.stringContaining('Wanted.') };
    expect(await Promise.all([posted(app, body), posted(app, body)])).toEqual([wanted, wanted]);
    await posted(app, post('Two', {}, 'm2'));
    const before = await app.history();
    expect(await posted(app, body)).toEqual(wanted);
    expect(await app.history()).toEqual(before);
  });
});

describe('a chat that is deleted and begun again', () => {
  const statusOf = async (app: App, body: object) => (await posted(app, body)).status;

  test('takes a new message even if 24 bits of its hash are those of a deleted one', async () => {
    const app = desk([], {}, { model: echo });
    // These two ids were found by search.
    await posted(app, post('Hi', {}, 'm1674'));
    await app.send('DELETE', '/c1');
    expect(await statusOf(app, post('Hi', {}, 'm6510'))).toBe(200);
  });

  test('regenerates the answer to a new message that has the id of a deleted one', async () => {
    const app = desk([], {}, { model: echo });
    const again = (text: string) => post(text, { trigger: 'regenerate-message' });
    await posted(app, post('Old'));
    await posted(app, again('Old'));
    await app.send('DELETE', '/c1');
    const [copy, message] = [await statusOf(app, again('Old')), await statusOf(app, post('New'))];
    expect({ copy, message, regeneration: await statusOf(app, again('New')) }).toEqual({
      copy: 409,
      message: 200,
      regeneration: 200,
    });
  });
});

describe('edits and regenerations', () => {
  test.each([
    regenerate('m1'),
    post('Other', { messageId: 'm1' }),
    post('Other', { messageId: 'm1', lastMessageId: 'm1' }, 'm9'),
    agUi('r9', 'm1', 'One'),
  ])('are refused if the page has not seen the later turns, case %#', async (body) => {
    const app = desk(['A.', 'B.']);
    await posted(app, post('One'));
    await posted(app, post('Two', {}, 'm2'));
    expect((await posted(app, body)).status).toBe(409);
    expect(await texts(app)).toEqual(['One', 'A.', 'Two', 'B.']);
  });

  test('drop no turn that arrives while they are being prepared', async () => {
    const app: App = desk(['A.', 'B.'], {
      async prepare() {
        if (app.model.requests.length) await app.runner.run(Desk, 'Two', { session: { id: 'c1', userId: 'ann' } });
      },
    });
    await posted(app, post('One'));
    expect((await posted(app, post('Other', { messageId: 'm1' }))).status).toBe(409);
    expect(await texts(app)).toEqual(['One', 'A.', 'Two', 'B.']);
  });

  test('leave the old text and files nowhere', async () => {
    const app = desk(['A.', 'B.', 'C.']);
    const parts = [upload('old.txt'), { type: 'text', text: 'Old words' }];
    await posted(app, { id: 'c1', messages: [{ id: 'm1', role: 'user', parts }] });
    expect((await app.send('GET', '/c1/files/old.txt')).status).toBe(200);
    await posted(app, post('Two', {}, 'm2'));
    await posted(app, post('New words', { messageId: 'm1', lastMessageId: 'm2' }, 'm3'));
    expect({ shown: await texts(app), seen: app.seen() }).toEqual({
      shown: ['New words', 'C.'],
      seen: ['user: New words'],
    });
    expect(await (await app.send('GET', '')).json()).toMatchObject({ chats: [{ title: 'New words' }] });
    expect((await app.send('GET', '/c1/files/old.txt')).status).toBe(404);
    expect((await app.send('GET', '/c1?before=m2')).status).toBe(404);
    expect((await posted(app, post('Two', {}, 'm2'))).status).toBe(409);
  });

  test('work on a message that is queued, or was stopped in the queue', async () => {
    const app = desk([slowly('One, ', 'two.').reply, 'Done.']);
    await app.send('POST', '', post('Count'));
    await until(() => app.model.requests.length);
    const parts = [upload('a.txt'), { type: 'text', text: 'Typo' }];
    await app.send('POST', '', { id: 'c1', messages: [{ id: 'm2', role: 'user', parts }] });
    const kept = (await app.history()).at(-1)!.parts[0] as { url: string };
    expect(await (await app.send('GET', kept.url.replace('/api/chat', ''))).text()).toBe('hi');
    const messages = [{ id: 'm3', role: 'user', parts: [kept, { type: 'text', text: 'Fixed' }] }];
    await app.send('POST', '', { id: 'c1', messageId: 'm2', messages });
    await app.send('POST', '/c1/stop');
    expect(await texts(app)).toEqual(['Count', 'One, ', 'Fixed', '']);
    await posted(app, regenerate('m3'));
    expect(await texts(app)).toEqual(['Count', 'One, ', 'Fixed', 'Done.']);
    expect(await (await app.send('GET', '/c1/files/a.txt')).text()).toBe('hi');
  });

  test('a regeneration stores only its answer, and another process reads the same history', async () => {
    const store = new MemoryStore();
    const app = desk([], {}, { model: echo, store });
    await posted(app, post('word '.repeat(5000), {}, 'm0'));
    await posted(app, post('Hi'));
    for (let count = 0; count < 3; count++) await posted(app, regenerate('m1'));
    const [{ logId }] = (await store.listRuns({ limit: 1 })) as [never];
    const log = await store.readEvents(logId, 0);
    expect(log.filter((text) => text.includes('history_rewound')).map(({ length }) => length < 500)).toEqual([
      true,
      true,
      true,
    ]);
    const model = scriptedModel(['Fine.']);
    await new Runner({ model, store }).run(Desk, 'More', {
      session: { id: 'c1', userId: 'ann' },
    });
    expect(model.requests[0]!.items.map(({ content }) => content.slice(0, 5))).toEqual([
      'word ',
      'Re wo',
      'Hi',
      'Re Hi',
      'More',
    ]);
  });
});

describe('what the user has read', () => {
  test.each([
    ['truncated', { text: 'Peel the apples', finish: 'length' as const }],
    ['model', ({ onText }: { onText?(text: string): void }) => (onText!('Peel the apples'), new ModelError('Lost'))],
  ])('stays, marked, when the answer fails as %s, and the model reads it too', async (code, reply) => {
    const app = desk([reply, 'Then bake.']);
    const chat = app.chat(ai7);
    await chat.sendMessage({ text: 'A pie' });
    const [, answer] = await app.history();
    expect(answer).toEqual(JSON.parse(JSON.stringify(chat.lastMessage)));
    expect({ text: textOf(answer), ...(answer!.metadata as object) }).toEqual({
      text: 'Peel the apples',
      status: 'failed',
      code,
    });
    await chat.sendMessage({ text: 'Go on' });
    expect(app.seen()).toEqual(['user: A pie', 'assistant: Peel the apples', 'user: Go on']);
  });

  test('is not sent to the model when the failed run is tried again', async () => {
    const app = desk([{ text: 'Half', finish: 'length' }, 'Whole.']);
    await posted(app, post('Hi'));
    await app.runner.resume(Desk, (await app.runner.runs.list())[0]!.runId);
    expect(app.seen()).toEqual(['user: Hi']);
  });

  test('is not called stopped when a later message declined its call', async () => {
    const app = desk([call('refund', { euros: 1 }), 'Fine.']);
    await posted(app, post('Refund'));
    await posted(app, post('No', {}, 'm2'));
    expect({ metadata: (await app.history())[1]!.metadata, paid }).toEqual({ metadata: { status: 'done' }, paid: [] });
  });
});

test('a typed answer that failed validation is neither streamed nor stored', async () => {
  @Agent()
  class Quotes extends BaseAgent<unknown, { euros: number }> {}
  await using runner = new Runner({ model: scriptedModel(['{"euros":"roughly"}', '{"euros":12}']), store: ':memory:' });
  const handler = chatHandler(runner, Quotes, { auth: () => ({ userId: 'ann' }) });
  const chat = desk([]).chat(ai7, { fetch: (url, init) => handler(new Request(url, init)) });
  await chat.sendMessage({ text: 'How much?' });
  const stored = (await (await handler(new Request(`${API}/c1`))).json()) as Message[];
  expect([textOf(chat.lastMessage), textOf(stored[1])]).toEqual(['{"euros":12}', '{"euros":12}']);
});

test('a generated picture is shown without reveal, in both protocols', async () => {
  const app = desk([{ text: 'Here.', files: [{ mimeType: 'image/png', data: PNG }] }]);
  const [chat, agent] = [app.chat(ai7), app.agUi()];
  await chat.sendMessage({ text: 'Draw' });
  expect(await app.history()).toEqual(JSON.parse(JSON.stringify(chat.messages)));
  const { url } = chat.lastMessage!.parts.find((part) => part.type === 'file')!;
  expect(Buffer.from(await (await app.send('GET', url.replace('/api/chat', ''))).arrayBuffer())).toEqual(PNG);
  await agent.runAgent();
  expect(agent.messages.at(-1)).toMatchObject({ activityType: 'file', content: { url } });
});

test('file links work behind a proxy that removes a prefix', async () => {
  const app = desk(['Seen.'], { path: '/shop/api/chat' });
  await posted(app, { id: 'c1', messages: [{ id: 'm1', role: 'user', parts: [upload('a.txt')] }] });
  expect((await app.history())[0]!.parts).toMatchObject([{ url: '/shop/api/chat/c1/files/a.txt' }]);
  expect((await app.send('GET', '/c1/files/a.txt')).status).toBe(200);
});

test('history comes in pages, and a request reads as much of a long chat as of a short one', async () => {
  const store = new MemoryStore();
  const app = desk([], {}, { model: echo, store });
  const page = async (query: string) => (await (await app.send('GET', `/c1?${query}`)).json()) as Message[];
  const reads = [jest.spyOn(store, 'readEvents'), jest.spyOn(store, 'listRuns')];
  await posted(app, { id: 'c1', messages: [{ id: 'first', role: 'user', parts: [upload('a.txt')] }] });
  const rows = [];
  for (let turn = 1; turn <= 200; turn++) {
    await posted(app, post(`${turn}`, {}, `m${turn}`));
    if (turn !== 100 && turn !== 200) continue;
    await app.send('GET', '/c1/files/a.txt');
    for (const read of reads) read.mockClear();
    await posted(app, agUi(`r${turn}`, `extra${turn}`, 'Hi'));
    await Promise.all([app.send('GET', '/c1/files/a.txt'), page('limit=5'), app.send('GET', '/c1/stream')]);
    const results = await Promise.all(reads.flatMap(({ mock }) => mock.results.map(({ value }) => value as unknown[])));
    rows.push(results.flat().length);
  }
  expect(rows[1]).toBe(rows[0]);

  const all: Message[] = [];
  for (let older = await page('limit=60'); older.length; older = await page(`limit=60&before=${all[0]!.id}`))
    all.unshift(...older);
  expect(all).toEqual(await app.history());
});
