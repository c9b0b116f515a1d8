import { Agent, ask, BaseAgent, type Question, Tool, Toolset } from 'toolhand';
import { chatHandler, type ChatUser } from 'toolhand/http';
import { call, type ScriptedReply } from 'toolhand/testing';
import { tab } from '../react/tab';
import { setUp } from '../support/run';
import { type Message, until } from './clients';
import { API } from './desk';

let price = 0;
let expiresInMs: number | undefined;
beforeEach(() => ([price, expiresInMs] = [10, undefined]));

@Toolset()
class Tools {
  /** Refund, once the staff agree. */
  @Tool({ needsApproval: () => ({ from: 'app', details: { SECRET: price }, expiresInMs }) })
  refund(): string {
    return 'Refunded.';
  }

  /** Buy, once the user agrees. */
  @Tool({ needsApproval: () => ({ details: { price } }) })
  buy(): string {
    return 'Bought.';
  }

  /** Ask the fraud team. */
  @Tool()
  checkFraud(): Question<boolean> {
    return ask({ SECRET: 'suspicious' }, { from: 'app' });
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

test("a browser can neither read nor answer the app's question", async () => {
  const app = shop([call('checkFraud')]);
  const { page } = app;
  await page.sendMessage({ text: 'Pay' });
  await page.shows('Pay|', '|paused');
  const answer = async () => {
    await page.addToolOutput({ tool: 'checkFraud', toolCallId: page.call.toolCallId, output: true });
    expect({ status: page.now.error?.status, waits: app.waits() }).toEqual({ status: 403, waits: ['waiting'] });
    await app.expectAsReloaded();
  };
  await answer();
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
