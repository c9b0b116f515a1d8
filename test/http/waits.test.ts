import { Agent, ask, BaseAgent, Ctx, image, type Question, Tool, ToolContext, Toolset } from 'toolhand';
import { chatHandler, type ChatUser } from 'toolhand/http';
import { call, type ScriptedReply } from 'toolhand/testing';
import { tab } from '../react/tab';
import { gate, setUp } from '../support/run';
import { ai7, chatOn, type Message, textOf, until } from './clients';
import { API, PNG } from './desk';

let price = 0;
let expiresInMs: number | undefined;
let work = gate();
beforeEach(() => ([price, expiresInMs, work] = [10, undefined, gate()]));

@Toolset()
class Tools {
  /** Refund, once the staff agree. */
  @Tool({ needsApproval: () => ({ from: 'app', details: { SECRET: price }, expiresInMs }) })
  refund(): string {
    return 'Refunded.';
  }

  /** Buy, once the user agrees. */
  @Tool({ needsApproval: () => ({ details: { price } }) })
  buy(_again?: boolean): string {
    return 'Bought.';
  }

  /** Ask the fraud team. */
  @Tool()
  checkFraud(): Question<boolean> {
    return ask({ SECRET: 'suspicious' }, { from: 'app' });
  }

  /** Draw a report. */
  @Tool({ background: true })
  async report(): Promise<unknown[]> {
    await work.opened;
    return [image(PNG, 'image/png')];
  }

  /** Remind the user. */
  @Tool()
  remind(@Ctx() ctx: ToolContext): void {
    ctx.schedule({ at: new Date(Date.now() + 300), message: 'SECRET wording' });
  }
}

/** Handles money. */
@Agent({ toolsets: [Tools] })
class Billing extends BaseAgent {}

@Agent({ toolsets: [Tools], delegates: () => [Billing] })
class Shop extends BaseAgent {}

const closing: (() => Promise<void>)[] = [];
afterEach(() => Promise.all(closing.splice(0).map((close) => close())));

function shop(script: ScriptedReply[], canApprove: ChatUser['canApprove'] = true) {
  const { runner, errors } = setUp(script);
  const handler = chatHandler(runner, Shop, { auth: () => ({ userId: 'ann', canApprove }), reveal: true });
  const history = async () => (await (await handler(new Request(`${API}/c1`))).json()) as Message[];
  const page = tab({ handler });
  closing.push(() => runner.close().then(() => expect(errors).toEqual([])));
  return {
    runner,
    handler,
    page,
    history,
    /** The status of each call that has waited for someone else or has lapsed. */
    waits: () =>
      page.now.messages.flatMap(({ parts }) =>
        parts.flatMap((part) => (part.type === 'data-approval' ? (part.data as { status: string }).status : [])),
      ),
    async approve() {
      const [{ runId, callId }] = (await runner.runs.approvals()) as [never];
      await runner.resumeStart(Shop, runId, { approve: [callId] });
    },
    async expectAsReloaded() {
      expect(JSON.parse(JSON.stringify(page.now.messages))).toEqual(await history());
      expect(JSON.stringify(page.now.messages)).not.toContain('SECRET');
    },
  };
}

test.each([
  ["the app's", [call('refund')], [], true],
  ['one that canApprove refuses', [call('buy')], [], false],
  ["a delegate's", [call('Billing', { input: 'Go' }), call('refund')], ['Inner.'], true],
])('%s call waits through a new message, and its outcome appears in the page', async (_, first, inner, canApprove) => {
  const app = shop([...first, 'You are welcome.', ...inner, 'It went through.'], canApprove);
  const { page } = app;
  await page.sendMessage({ text: 'Refund' });
  await page.shows('Refund|', '|paused');
  await page.sendMessage({ text: 'Thanks' });
  await page.shows('Refund|', '|paused', 'Thanks|', 'You are welcome.|done');
  expect(app.waits()).toEqual(['waiting']);
  await page.addToolApprovalResponse({ id: page.call.toolCallId, approved: true });
  expect(page.now.error).toMatchObject({ status: 403 });

  await app.approve();
  await page.shows('Refund|', '|done', 'Thanks|', 'You are welcome.|done', 'It went through.|done');
  expect({ waits: app.waits(), state: page.call.state }).toEqual({ waits: ['approved'], state: 'output-available' });
  await app.expectAsReloaded();
});

test("a browser can neither read nor answer the app's question, before or after it is set aside", async () => {
  const app = shop([call('checkFraud'), 'One moment.']);
  const { page } = app;
  await page.sendMessage({ text: 'Pay' });
  await page.shows('Pay|', '|paused');
  const answer = async () => {
    await page.addToolOutput({ tool: 'checkFraud', toolCallId: page.call.toolCallId, output: true });
    expect({ status: page.now.error?.status, waits: app.waits() }).toEqual({ status: 403, waits: ['waiting'] });
    await app.expectAsReloaded();
  };
  await answer();
  await page.sendMessage({ text: 'Well?' });
  await page.shows('Pay|', '|paused', 'Well?|', 'One moment.|done');
  await answer();
});

test("a message declines the user's own call, and a reminder does not", async () => {
  const app = shop([call('buy'), 'Fine.', [call('remind'), call('buy')], 'It is time.', 'Bought it.']);
  const { page } = app;
  await page.sendMessage({ text: 'Buy' });
  await page.shows('Buy|', '|paused');
  await page.sendMessage({ text: 'No' });
  await page.shows('Buy|', '|done', 'No|', 'Fine.|done');
  expect(page.call.state).toBe('output-denied');

  await page.sendMessage({ text: 'Later' });
  await until(() => page.lines.at(-1) === 'It is time.|done');
  const other = chatOn(ai7, {
    id: 'c1',
    api: API,
    messages: (await app.history()).slice(0, -1),
    fetch: (url, init) => app.handler(new Request(url, init)),
  });
  await other.decide(true);
  expect(other.calls.at(-1)).toMatchObject({ state: 'output-available', output: 'Bought.' });
  await until(() => page.lines.at(-1) === 'Bought it.|done');
  await app.expectAsReloaded();
});

test('one request can approve the calls of two answers', async () => {
  const app = shop([
    call('remind'),
    call('buy'),
    'It is time.',
    call('buy', { _again: true }),
    'Bought one.',
    'Bought the other.',
  ]);
  await app.page.sendMessage({ text: 'Later' });
  await until(() => app.page.lines.at(-1) === 'It is time.|done');
  await app.page.sendMessage({ text: 'Another' });
  await until(() => app.page.lines.at(-1) === '|paused');
  const waiting = await app.runner.runs.approvals();
  expect(new Set(waiting.map(({ runId }) => runId)).size).toBe(2);

  const parts = waiting.map(({ callId: id }) => ({ state: 'approval-responded', approval: { id, approved: true } }));
  const body = JSON.stringify({ id: 'c1', messages: [{ id: 'answer', role: 'assistant', parts }] });
  const headers = { 'content-type': 'application/json' };
  await (await app.handler(new Request(API, { method: 'POST', headers, body }))).text();
  await until(() => app.page.lines.at(-1) === 'Bought the other.|done');
  expect(await app.runner.runs.approvals()).toEqual([]);
});

test('a message declines the calls that canApprove allows, and sets the others aside', async () => {
  const app = shop([[call('buy'), call('refund')], 'Fine.'], ({ toolName }) => toolName === 'buy');
  await app.page.sendMessage({ text: 'Both' });
  await app.page.shows('Both|', '|paused');
  await app.page.sendMessage({ text: 'No' });
  await app.page.shows('Both|', '|paused', 'No|', 'Fine.|done');
  expect(await app.runner.runs.approvals()).toMatchObject([{ toolName: 'refund' }]);
});

test.each(['refund', 'buy'])('an approved %s whose details have changed shows as lapsed', async (tool) => {
  const app = shop([call(tool), 'The price has changed.']);
  await app.page.sendMessage({ text: 'Go' });
  await app.page.shows('Go|', '|paused');
  price = 990;
  await app.approve();
  await app.page.shows('Go|', 'The price has changed.|done');
  expect(app.waits()).toEqual(['lapsed']);
});

test('a call shows as lapsed at its deadline, even with no worker', async () => {
  expiresInMs = 500;
  const app = shop([call('refund')]);
  await app.page.sendMessage({ text: 'Go' });
  await until(() => app.waits()[0] === 'lapsed');
  expect(app.page.call).toMatchObject({ state: 'output-error', errorText: 'expired' });
  await app.expectAsReloaded();
});

test('a background call outlasts a regeneration, and its result and picture arrive in its own turn', async () => {
  const app = shop([call('report'), 'Started.', 'Under way.', 'Ready.']);
  const { page } = app;
  await page.sendMessage({ text: 'Report' });
  await page.shows('Report|', 'Started.|done');
  await page.regenerate();
  await page.shows('Report|', 'Under way.|done');
  expect(page.call.state).toBe('input-available');
  work.open();
  await page.shows('Report|', 'Under way.|done', 'Ready.|done');
  const { url } = page.now.messages[1]!.parts.find((part) => part.type === 'file')!;
  expect(Buffer.from(await (await app.handler(new Request(new URL(url, API)))).arrayBuffer())).toEqual(PNG);
  await app.expectAsReloaded();
});

test('an edit withdraws what the dropped turn left waiting', async () => {
  const app = shop([call('refund'), 'Hello.']);
  const { page } = app;
  await page.sendMessage({ text: 'Refund' });
  await page.shows('Refund|', '|paused');
  await page.sendMessage({ text: 'Hi', messageId: page.now.messages[0]!.id });
  await until(async () => textOf((await app.history()).at(-1)) === 'Hello.');
  expect(await app.runner.runs.approvals()).toEqual([]);
});

test('a call that expires while set aside shows as lapsed, and the agent says so', async () => {
  expiresInMs = 3000;
  const app = shop([call('refund'), 'You are welcome.', 'Nobody answered.']);
  app.runner.work({ agents: [Shop] });
  await app.page.sendMessage({ text: 'Refund' });
  await app.page.sendMessage({ text: 'Thanks' });
  await app.page.shows('Refund|', '|done', 'Thanks|', 'You are welcome.|done', 'Nobody answered.|done');
  expect(app.waits()).toEqual(['lapsed']);
  await app.expectAsReloaded();
});

test('a regeneration that brings the news of a withdrawn call stays in its turn', async () => {
  const app = shop([call('refund'), 'A.', 'B.']);
  await app.page.sendMessage({ text: 'Refund' });
  await app.page.sendMessage({ text: 'Thanks' });
  await app.page.shows('Refund|', '|paused', 'Thanks|', 'A.|done');
  const [{ runId, callId }] = (await app.runner.runs.approvals()) as [never];
  await app.runner.runs.cancel(runId, { callId });
  await app.page.regenerate();
  await app.page.shows('Refund|', '|done', 'Thanks|', 'B.|done');
  expect(app.waits()).toEqual(['lapsed']);
});
