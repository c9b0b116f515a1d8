import fc from 'fast-check';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { call } from 'toolhand/testing';
import { gate } from '../support/run';
import { ai7, textOf, until } from './clients';
import { API, Desk, desk, paid, post, slowly } from './desk';

const withParts = (...parts: object[]) => ({ id: 'c1', messages: [{ id: 'm2', role: 'user', parts }] });
const file = (url: string) => ({ type: 'file', mediaType: 'text/plain', url });
const agUi = (content: unknown) => ({ threadId: 'c1', runId: 'r', messages: [{ id: 'm2', role: 'user', content }] });
const headers = { user: 'ann', 'content-type': 'application/json' };

test.each<[number, string, string, unknown, string]>([
  [400, 'POST', '', [], 'The body must be an object.'],
  [400, 'POST', '', {}, 'id must be text of 1 to 200'],
  [400, 'POST', '', post('Hi', { id: 'a\0b' }), 'no control character'],
  [400, 'POST', '', post('Hi', { id: '..' }), 'cannot be ..'],
  [400, 'POST', '', post('Hi', { messages: 'Hi' }), 'messages must be a list.'],
  [400, 'POST', '', post('Hi', { messages: [{ role: 'system' }] }), "must be the user's"],
  [400, 'POST', '', post('Hi', { trigger: 'other' }), 'trigger must be'],
  [400, 'POST', '', post(' ', {}, 'm2'), 'The message is empty.'],
  [400, 'POST', '', withParts({ type: 'text', text: 1 }), 'text must be text.'],
  [400, 'POST', '', withParts(file('file:///not-there.txt')), 'data: URL'],
  [400, 'POST', '', withParts(file('https://example.invalid/a.txt')), 'data: URL'],
  [400, 'POST', '', withParts(file('data:text/plain;base64,%%')), 'base64'],
  [400, 'POST', '', agUi([{ type: 'image', source: { type: 'url', value: 's3://a/b' } }]), 'data: URL'],
  [400, 'POST', '', agUi(1), 'content must be'],
  [413, 'POST', '', withParts(...Array(21).fill(file('data:;base64,'))), 'at most 20 files'],
  [413, 'POST', '', post('x'.repeat(5000)), 'limit of 4000 bytes'],
  [409, 'POST', '', post('Other words'), 'sent already'],
  [422, 'POST', '', post('forbidden', {}, 'm2'), 'A guardrail blocked this message.'],
  [400, 'GET', '?limit=101', undefined, 'from 1 to 100'],
  [400, 'GET', '?after=nonsense', undefined, 'after must be'],
  [400, 'GET', '/%E0', undefined, 'malformed escape'],
  [400, 'PATCH', '/c1', { title: '' }, 'title must be'],
  [400, 'GET', '/c1?limit=0', undefined, 'limit must be'],
  [400, 'GET', '/c1/live?limit=x', undefined, 'limit must be'],
  [400, 'POST', '', post('Hi', { lastMessageId: {} }), 'lastMessageId must be'],
  [404, 'GET', '/c1?before=%00', undefined, 'no such message'],
  [404, 'GET', '/c1/files/%00?version=NaN&run=%00&index=x', undefined, 'no such file'],
  [404, 'GET', '/other', undefined, 'no such chat'],
  [404, 'GET', '/c1/constructor', undefined, 'no such route'],
  [404, 'GET', 'ter', undefined, 'no such route'],
  [405, 'GET', '/c1/stop', undefined, 'takes POST'],
])('%i for %s %s, case %#, and nothing changes', async (status, method, path, body, message) => {
  const app = desk(['Hello.'], { maxBodyBytes: 4000 });
  await (await app.send('POST', '', post('Hi'))).text();
  const before = await app.history();
  const response = await app.send(method, path, body);
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(message)]);
  expect(await app.history()).toEqual(before);
  expect(app.errors).toEqual([]);
});

test('a POST must be JSON, and an endless one is not read to its end', async () => {
  const { handler } = desk([]);
  const status = async (path: string, init: RequestInit) =>
    (await handler(new Request(API + path, { method: 'POST', headers, duplex: 'half', ...init }))).status;
  const form = { headers: { user: 'ann', 'content-type': 'text/plain; application/json' } };
  expect(await status('', { ...form, body: JSON.stringify(post('Hi')) })).toBe(415);
  expect(await status('/c1/stop', form)).toBe(415);
  expect(await status('', { body: '{' })).toBe(400);
  expect(await status('', { body: new ReadableStream({ pull: (to) => to.enqueue(new Uint8Array(2 ** 20)) }) })).toBe(
    413,
  );
});

test('no damage to a valid body gives a 500', async () => {
  const app = desk(
    [],
    {},
    { model: { name: 'any', respond: async () => ({ text: 'Hi', calls: [], finish: 'stop' }) } },
  );
  const decision = { state: 'approval-responded', approval: { id: 'a', approved: true, reason: 'r' } };
  const bodies = [
    withParts({ type: 'text', text: 'Hi' }, { ...file('data:;base64,AA=='), filename: 'a' }),
    { id: 'c1', messageId: 'a', messages: [{ id: 'a', role: 'assistant', parts: [decision] }] },
    agUi([
      { type: 'image', source: { type: 'data', value: 'AA==', mimeType: 'image/png' }, metadata: { filename: 'a' } },
    ]),
    { ...agUi('Hi'), tools: [{ name: 'a' }], resume: [{ interruptId: 'a', status: 'resolved', payload: {} }] },
    { ...agUi(''), messages: [{ id: 't', role: 'tool', toolCallId: 'a', content: '1' }] },
  ];
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.string({ unit: 'binary' }),
    fc.constant('\0\ud800'.repeat(60)),
  );
  let chats = 0;
  const property = fc.asyncProperty(fc.constantFrom(...bodies), fc.nat(14), junk, async (body, place, value) => {
    const fresh = JSON.parse(JSON.stringify(body).replace('c1', `c${++chats}`)) as object;
    const damaged = JSON.parse(JSON.stringify(fresh, (_, old: unknown) => (place-- ? old : value))) as unknown;
    const response = await app.send('POST', '', damaged);
    await response.text();
    expect([response.status < 500, app.errors]).toEqual([true, []]);
  });
  await fc.assert(property, { seed: 16, numRuns: 400 });
});

test('nobody gets in without a user, and no exception gets out', async () => {
  const app = desk([]);
  expect((await app.send('GET', '', undefined, '')).status).toBe(401);
  for (const auth of [() => Promise.reject(new Error('SECRET')), () => ({ userId: undefined as never })]) {
    const broken = desk([], { auth });
    const response = await broken.send('GET', '');
    expect([response.status, await response.text(), broken.errors.length]).toEqual([500, 'The server failed.', 1]);
  }
});

test('a request that fails is reported with its user and tenant', async () => {
  const onError = jest.fn();
  const error = new Error('The database is down.');
  const app = desk([], { prepare: () => Promise.reject(error) }, { onError });
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Hi' }] }];
  expect((await app.send('POST', '', { id: 'c1', messages }, 'ann@acme')).status).toBe(500);
  expect(onError.mock.calls).toEqual([[error, { userId: 'ann', tenantId: 'acme' }]]);
});

test('an async canApprove approves nothing', async () => {
  const app = desk([call('refund', { euros: 1 })], {
    auth: () => ({ userId: 'ann', canApprove: (async () => false) as never }),
  });
  const chat = app.chat(ai7);
  await chat.sendMessage({ text: 'Refund' });
  expect([chat.calls[0]!.state, paid]).toEqual(['input-available', []]);
});

test('users and tenants with the same chat id share nothing', async () => {
  const users = ['ann', 'bob', 'ann@acme', 'ann@zeta'];
  const app = desk(users.map((user) => `For ${user}.`));
  for (const user of users) {
    for (const method of ['GET', 'PATCH', 'DELETE'])
      expect((await app.send(method, '/c1', method === 'PATCH' ? { title: 'a' } : undefined, user)).status).toBe(404);
    await (await app.send('POST', '', post('Hi'), user)).text();
  }
  for (const user of users) expect((await app.history(user)).map(textOf)).toEqual(['Hi', `For ${user}.`]);
});

test('lists in pages, renames and erases', async () => {
  const app = desk(['A.', 'B.', slowly('C', '.').reply]);
  const page = async (query: string, user?: string) =>
    (await (await app.send('GET', query, undefined, user)).json()) as { chats: { title: string }[]; next?: string };
  for (const id of ['a', 'b/é']) await (await app.send('POST', '', post(`About ${id}`, { id }))).text();
  const running = await app.send('POST', '', post('About c', { id: 'c' }));
  await app.send('PATCH', `/${encodeURIComponent('b/é')}`, { title: 'Renamed' });
  const first = await page('?limit=2');
  const second = await page(`?limit=2&after=${encodeURIComponent(first.next!)}`);
  expect([...first.chats, ...second.chats].map(({ title }) => title).sort()).toEqual(['About a', 'About c', 'Renamed']);
  expect(second.next).toBeUndefined();
  expect(await page('', 'bob')).toEqual({ chats: [] });

  await until(() => app.model.requests.length === 3);
  expect((await app.send('DELETE', '/c')).status).toBe(204);
  expect(await running.text()).toContain('[DONE]');
  expect((await page('')).chats).toHaveLength(2);
});

test('two copies of a request, or of a decision, act once', async () => {
  const app = desk([call('refund', { euros: 1 }), 'Paid.']);
  const twice = (body: object) =>
    Promise.all([0, 1].map(() => app.send('POST', '', body).then(async (one) => (await one.text(), one.status))));
  expect(await twice(post('Refund'))).toEqual([200, 200]);
  const [waiting] = await app.runner.runs.approvals();
  const parts = [{ state: 'approval-responded', approval: { id: waiting!.callId, approved: true } }];
  expect(await twice({ id: 'c1', messages: [{ role: 'assistant', parts }] })).toEqual([200, 200]);
  expect(paid).toEqual([1]);
});

test('a decision that races with a stop, or nests without end, is refused cleanly', async () => {
  const app = desk([call('pickSize', { item: 'cup' })]);
  await (await app.send('POST', '', post('A cup'))).text();
  const [{ callId, runId }] = (await app.runner.runs.questions()) as unknown as [{ callId: string; runId: string }];
  const parts = [{ state: 'output-available', toolCallId: callId, output: 'S' }];
  const body = JSON.stringify({ id: 'c1', messages: [{ role: 'assistant', parts }] });
  const status = async (body: string) =>
    (await app.handler(new Request(API, { method: 'POST', headers, body }))).status;
  expect(await status(body.replace('"S"', '['.repeat(50_000) + ']'.repeat(50_000)))).toBe(400);

  const { resumeStart } = app.runner;
  jest.spyOn(app.runner, 'resumeStart').mockImplementationOnce(async (...given) => {
    await app.runner.runs.cancel(runId);
    return resumeStart.apply(app.runner, given);
  });
  expect(await status(body)).toBe(409);
  expect(app.errors).toEqual([]);
});

test("an upload that queues behind a tool's file of its name neither shows nor replaces that file", async () => {
  const { open, opened } = gate();
  const app = desk([async () => (await opened, call('lookUp', { orderId: 'A' })), 'A.', 'B.']);
  await app.send('POST', '', post('Hi'));
  const queued = app.send('POST', '', withParts({ ...file('data:;base64,bWluZQ=='), filename: 'notes.txt' }));
  await new Promise((resolve) => setTimeout(resolve, 20));
  open();
  await (await queued).text();
  for (const path of ['notes.txt', 'notes.txt?version=0'])
    expect((await app.send('GET', `/c1/files/${path}`)).status).toBe(404);
  expect(await (await app.send('GET', `/c1/files/${app.ofType('run_started')[1]!.files![0]}`)).text()).toBe('mine');
});

test('an edit that is blocked in mid-stream stops nothing, and of two edits at once one takes effect', async () => {
  const { reply, release } = slowly('One, ', 'two.');
  const app = desk([reply, 'Edited.']);
  const first = await app.send('POST', '', post('Hi'));
  const edit = (text: string) =>
    app.send('POST', '', post(text, { messageId: 'm1' })).then(async (one) => (await one.text(), one.status));
  expect(await edit('forbidden')).toBe(422);
  release();
  await first.text();
  expect(textOf((await app.history())[1])).toBe('One, two.');
  expect((await Promise.all([edit('A'), edit('B')])).sort()).toEqual([200, 409]);
  expect((await app.history()).map(textOf)).toEqual([expect.stringMatching(/^[AB]$/), 'Edited.']);
});

test("a reason meets the guardrails and a limit, and the app's own answer stays hidden", async () => {
  const app = desk([call('postcode'), 'Fine.']);
  await (await app.send('POST', '', post('Where?'))).text();
  const { callId, runId } = (await app.runner.runs.questions())[0]!;
  for (const [errorText, status] of [
    ['forbidden', 422],
    ['x'.repeat(2001), 413],
  ] as const) {
    const parts = [{ state: 'output-error', toolCallId: callId, errorText }];
    expect((await app.send('POST', '', { id: 'c1', messages: [{ role: 'assistant', parts }] })).status).toBe(status);
  }
  await app.runner.resume(Desk, runId, { answers: { [callId]: 'SECRET' } });
  expect(JSON.stringify(await app.history())).not.toContain('SECRET');
});

test("a revealed script that fails does not recount the other tools' results", async () => {
  const code = 'await tools.refund({ euros: 7 }); throw new Error("no")';
  const app = desk([call('runScript', { code }), 'Sorry.'], { reveal: { tools: ['runScript'] } });
  const chat = app.chat(ai7);
  await chat.sendMessage({ text: 'Go' });
  await chat.decide(true);
  expect([paid, chat.calls[0]!.state, app.wire.received.includes('Refunded')]).toEqual([[7], 'output-error', false]);
});

test('a reply that a hook replaces is not spliced onto what was streamed', async () => {
  const app = desk(
    ['card 1234'],
    {},
    {
      hooks: [{ aroundModel: async (_request, next) => ({ ...(await next()), text: 'Redacted, at length.' }) }],
    },
  );
  const chat = app.chat(ai7);
  await chat.sendMessage({ text: 'Hi' });
  expect(chat.lastMessage!.parts.at(-1)).toMatchObject({ text: 'Redacted, at length.' });
});

test("a decision sent to another agent's handler is refused", async () => {
  @Agent()
  class Other extends BaseAgent {}
  const app = desk([call('refund', { euros: 1 })]);
  await app.chat(ai7).sendMessage({ text: 'Refund' });
  const other = chatHandler(app.runner, Other, { auth: () => ({ userId: 'ann', canApprove: true }) });
  const chat = app.chat(ai7, { messages: await app.history(), fetch: (url, init) => other(new Request(url, init)) });
  await chat.decide(true);
  expect([chat.error!.message, app.errors]).toEqual([expect.stringContaining('Nothing in this chat waits'), []]);
});

test("a history shows neither the app's system messages nor a summary", async () => {
  const app = desk(
    [],
    {},
    {
      model: { name: 'any', respond: async () => ({ text: 'Long words. '.repeat(40), calls: [], finish: 'stop' }) },
      history: { maxTokens: 200 },
    },
  );
  const input = [
    { role: 'system', content: 'SECRET' },
    { role: 'user', content: 'Zero' },
  ] as const;
  await app.runner.run(Desk, input, { session: { id: 'c1', userId: 'ann' } });
  const chat = app.chat(ai7, { messages: await app.history() });
  for (const text of ['One', 'Two', 'Three']) await chat.sendMessage({ text });
  expect(app.ofType('history_compacted')).not.toEqual([]);
  expect(await app.history()).toEqual(JSON.parse(JSON.stringify(chat.messages)));
  expect(app.wire.received).not.toContain('SECRET');
});

test('an upload cannot run as a page of the site', async () => {
  const app = desk(['Seen.']);
  const page = { type: 'file', filename: 'a.html', mediaType: 'text/html', url: 'data:text/html;base64,PGI+' };
  await (await app.send('POST', '', withParts(page))).text();
  expect(Object.fromEntries((await app.send('GET', '/c1/files/a.html')).headers)).toMatchObject({
    'content-disposition': 'attachment',
    'content-security-policy': expect.stringContaining('sandbox'),
    'x-content-type-options': 'nosniff',
  });
});

test('a response that nobody reads holds nothing up, and waitUntil gets the end', async () => {
  const ends: Promise<unknown>[] = [];
  const app = desk(['word '.repeat(20_000)], { waitUntil: (end) => ends.push(end) });
  const unread = await app.send('POST', '', post('Hi'));
  await ends[0];
  expect(textOf((await app.history())[1])).toHaveLength(100_000);
  const deltas = [...(await unread.text()).matchAll(/"delta":"(.*?)"/g)];
  expect(deltas.map(([, delta]) => delta).join('')).toHaveLength(100_000);
});

test('limits apply to each run', async () => {
  const app = desk([call('chart')], { limits: { maxTurns: 1 } });
  expect(await (await app.send('POST', '', post('Hi'))).text()).toContain('"errorText":"max_turns"');
});

test('a silent stream is kept alive with comments that both clients pass over', async () => {
  const interval = jest.spyOn(globalThis, 'setInterval');
  const [one, two] = [slowly('A', 'B'), slowly('A', 'B')];
  const app = desk([one.reply, two.reply]);
  const [chat, agent] = [app.chat(ai7), app.agUi('bob')];
  agent.addMessage({ id: 'm', role: 'user', content: 'Hi' });
  const both = Promise.all([chat.sendMessage({ text: 'Hi' }), agent.runAgent()]);
  await until(() => textOf(chat.lastMessage) === 'A' && agent.messages.length === 2);
  for (const [tick, ms] of interval.mock.calls) if (ms === 15_000) (tick as () => void)();
  interval.mockRestore();
  for (const { release } of [one, two]) release();
  await both;
  expect(app.wire.received.match(/^:$/gm)).toHaveLength(2);
  expect([textOf(chat.lastMessage), agent.messages[1]!.content]).toEqual(['AB', 'AB']);
});

test.each([
  [{}, 'needs auth'],
  [{ auth() {}, revael: true }, 'no option revael'],
  [{ auth() {}, path: 'chat' }, 'must begin with /'],
  [{ auth() {}, reveal: { tools: 'chart' } }, 'list of names'],
  [{ auth() {}, body: { type: 'object' } }, 'Standard Schema'],
  [{ auth() {}, reveal: { state: ['temp:a'] } }, 'not stored'],
  [{ auth() {}, reveal: ['chart'] }, 'tools, reasoning'],
])('refuses the options %j', (options, message) => {
  expect(() => chatHandler(new Runner(), Desk, options as never)).toThrow(message);
});
