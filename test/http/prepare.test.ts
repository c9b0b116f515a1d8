import { Agent, BaseAgent, Ctx, defineTool, Persist, Runner, Tool, ToolContext, Toolset } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { call, scriptedModel } from 'toolhand/testing';
import { z } from 'zod';
import { MemoryStore } from '../../src/store/memory';
import { ai7, chatOn, type Message, textOf, until } from './clients';
import { API, desk, post, slowly } from './desk';

const body = z.object({ page: z.string(), size: z.string().transform(Number).optional() });

class Shopper {
  @Persist('user', { name: 'cart' }) basket = new Map<string, Date>();
  constructor(readonly page: string) {}
}

@Toolset()
class Till {
  /** Buy what is on the page. */
  @Tool({ needsApproval: true })
  buy(@Ctx() { context }: ToolContext<Shopper>): string {
    context.basket.set(context.page, new Date(0));
    return context.page;
  }
}

@Agent({ toolsets: [Till] })
class Shop extends BaseAgent<Shopper> {}

function shop(runner: Runner, prepared: unknown[] = []) {
  const handler = chatHandler(runner, Shop, {
    auth: () => ({ userId: 'ann', canApprove: true }),
    body,
    reveal: { state: ['basket'] },
    prepare({ user, body, trigger }) {
      prepared.push([trigger, body]);
      if (body.page === 'closed') return new Response('No credit left.', { status: 402 });
      return { context: new Shopper(body.page), metadata: { by: user.userId }, note: { page: body.page } };
    },
  });
  const fetch = (url: string | URL | Request, init?: RequestInit) => handler(new Request(url, init));
  return { fetch, chat: (page: unknown) => chatOn(ai7, { id: 'c1', api: API, fetch, body: { page, size: '2' } }) };
}

test("prepare sets up each run, and a decision gets its message's body again", async () => {
  const model = scriptedModel([call('buy'), 'Bought.']);
  await using runner = new Runner({ model, store: ':memory:' });
  const prepared: unknown[] = [];
  const app = shop(runner, prepared);
  const [first, second] = [app.chat('teapot'), app.chat('kettle')];
  await first.sendMessage({ text: 'Buy this' });
  expect(model.requests[0]!.items).toMatchObject([
    { note: 'page', content: expect.stringContaining('{"page":"teapot"}') },
    { content: 'Buy this' },
  ]);
  second.messages = first.messages;
  await second.decide(true);
  const teapot = { page: 'teapot', size: 2 };
  expect(prepared).toEqual([
    ['message', teapot],
    ['resume', teapot],
  ]);
  expect(await runner.runs.list()).toMatchObject([{ metadata: { by: 'ann' }, title: 'Buy this' }]);
  const state = { type: 'data-state', id: 'state', data: { basket: { teapot: '1970-01-01T00:00:00.000Z' } } };
  const stored = (await (await app.fetch(`${API}/c1`)).json()) as Message[];
  expect([second.lastMessage!.parts[0], stored[1]!.parts[0]]).toEqual([state, state]);
  expect(stored.map(textOf)).toEqual(['Buy this', 'Bought.']);
});

test.each([
  [7, 'body.page: '],
  ['closed', 'No credit left.'],
  ['x'.repeat(70_000), 'limit of 64 KiB'],
])('a body that the schema or prepare refuses starts nothing, case %#', async (page, message) => {
  await using runner = new Runner({ model: scriptedModel([]), store: ':memory:' });
  const chat = shop(runner).chat(page);
  await chat.sendMessage({ text: 'Hi' });
  expect(chat.error!.message).toContain(message);
  expect(await runner.runs.list()).toEqual([]);
});

test('another replica continues a run that a deploy left, with the stored body', async () => {
  const store = Object.assign(new MemoryStore(), { close: async () => {} });
  await using next = new Runner({ model: scriptedModel(['Whole.']), store, leaseMs: 400 });
  const model = scriptedModel([slowly('Half', '').reply]);
  const leaving = new Runner({ model, store, onError() {} });
  void shop(leaving).chat('teapot').sendMessage({ text: 'Hi' });
  await until(() => model.requests.length);
  await leaving.close({ graceMs: 0 });
  const prepared: unknown[] = [];
  const chat = shop(next, prepared).chat('kettle');
  await chat.resumeStream();
  expect({ text: textOf(chat.lastMessage), prepared }).toEqual({
    text: 'Whole.',
    prepared: [['resume', { page: 'teapot', size: 2 }]],
  });
});

test('a note meets the input guardrails, and a repeated request is not prepared again', async () => {
  const prepare = jest.fn(({ body }) => ({ note: body.page }));
  const app = desk(['Hello.'], { body, prepare });
  const status = async (page: string) => (await app.send('POST', '', post('Hi', { page }))).status;
  expect([await status('forbidden'), await status('home'), await status('home')]).toEqual([422, 200, 200]);
  expect(prepare).toHaveBeenCalledTimes(2);
  await until(() => app.model.requests.length);
});

test("AG-UI's forwardedProps are the body, and only revealed state reaches it", async () => {
  const prepare = jest.fn();
  const app = desk([call('addToBasket', { item: 'cup' }), 'Added.'], { body, prepare, reveal: { state: ['basket'] } });
  const [agent, reloaded] = [app.agUi(), app.agUi()];
  agent.addMessage({ id: 'm', role: 'user', content: 'A cup' });
  await agent.runAgent({ forwardedProps: { page: 'cups' } });
  await reloaded.runAgent();
  expect(prepare.mock.calls).toMatchObject([[{ body: { page: 'cups' } }]]);
  expect([agent.state, reloaded.state]).toEqual([{ basket: ['cup'] }, { basket: ['cup'] }]);
  expect(app.wire.received).not.toContain('SECRET');
});

test('revealed state has the types that its fields have now, after a deploy has changed them', async () => {
  class Old {
    @Persist('user') dishes = ['soup'];
    @Persist() settings = { language: 'en' };
    @Persist() table = 'four';
  }
  class New {
    @Persist('user', { upgrade: (names: string[]) => names.map((name) => ({ name })) }) dishes: { name: string }[] = [];
    @Persist() settings = { language: 'de', isDark: false };
    @Persist() table = 0;
  }
  const visit = defineTool({
    name: 'visit',
    description: '',
    execute: (_, { context }: ToolContext<Old>) =>
      void Object.assign(context, { dishes: ['pie'], settings: { language: 'fr' }, table: 'five' }),
  });
  @Agent({ name: 'Waiter', tools: [visit] })
  class Before extends BaseAgent<Old> {}
  @Agent({ name: 'Waiter' })
  class After extends BaseAgent<New> {}

  const runner = new Runner({ model: scriptedModel([call('visit'), 'Noted.']), store: ':memory:' });
  await runner.run(Before, 'Hi', { session: { id: 'c1', userId: 'ann' }, context: new Old() });
  const auth = () => ({ userId: 'ann', context: new New() });
  const handler = chatHandler(runner, After, { auth, reveal: { state: ['dishes', 'settings', 'table'] } });
  const [, answer] = (await (await handler(new Request(`${API}/c1`))).json()) as Message[];
  const data = { dishes: [{ name: 'pie' }], settings: { language: 'fr', isDark: false } };
  expect(answer!.parts[0]).toEqual({ type: 'data-state', id: 'state', data });
});

test("prepare's limits are laid over the handler's and the default budget", async () => {
  const prepare = () => ({ limits: { maxTurns: 3, maxRequests: undefined } });
  const app = desk(['Hello.'], { limits: { maxTurns: 9, maxRequests: 7 }, prepare });
  await (await app.send('POST', '', post('Hi'))).text();
  expect(app.ofType('run_started')).toMatchObject([{ maxTurns: 3, maxRequests: 7, tokenBudget: 2_000_000 }]);
});

test('tsc requires the context from auth or from prepare', () => {
  const auth = () => ({ userId: 'ann' });
  // @ts-expect-error Neither gives a context.
  expect(chatHandler(new Runner(), Shop, { auth, prepare: () => ({ note: 'Hi' }) }).agent).toBe(Shop);
});
