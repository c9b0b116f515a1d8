/* eslint-disable @typescript-eslint/no-explicit-any -- One suite runs on two versions, whose types differ. */
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import fc from 'fast-check';
import {
  type ApprovalNeed,
  ask,
  Ctx,
  defineTool,
  image,
  type Integer,
  Persist,
  type Question,
  Runner,
  skills,
  type Store,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { StoredApproval } from '../../src/ai-sdk/approvals';
import { toAiTools, type ToAiToolsOptions } from 'toolhand/ai-sdk';
import { mcpTools } from 'toolhand/mcp';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
let done: string[];
let price: number;
let laterPayments: ApprovalNeed;
let buying: () => ApprovalNeed;
beforeEach(() => {
  done = [];
  price = 500;
  buying = () => ({ details: { price }, expiresInMs: 3_600_000 });
});
afterEach(() => jest.restoreAllMocks());
const skipHours = (hours: number) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + hours * 3_600_000);

@Toolset()
class Shop {
  /** Look up an order. */
  @Tool({ readOnly: true })
  find(@Ctx() ctx: ToolContext<{ shop: string }>, id: Integer, tags?: Record<string, string>) {
    if (id === 0) throw new ToolError('There is no order 0.');
    if (id === 13) throw new Error('password=hunter2');
    return { id, tags, shop: ctx.context.shop, user: ctx.userId };
  }

  /** Refund an order. */
  @Tool({ needsApproval: 'review' })
  refund(euros: Integer): string {
    done.push(`refund ${euros}`);
    return 'Refunded.';
  }

  review(euros: Integer): ApprovalNeed {
    return euros > 1000 ? { from: 'app', details: { reason: 'large' } } : euros > 10;
  }

  /** Buy the offer. */
  @Tool({ needsApproval: () => buying() })
  buy(): void {
    done.push('buy');
  }

  /** Pay someone. Only the first payment is the user's to approve. */
  @Tool({ needsApproval: () => (done.length ? laterPayments : true) })
  pay(): void {
    done.push('pay');
  }

  /** Do a step. */
  @Tool()
  async step(name: string, turns: Integer): Promise<void> {
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    done.push(name);
  }

  /** Show the logo. */
  @Tool() logo() {
    return image(PNG);
  }

  /** Ask for the size. */
  @Tool() size(): Question<string> {
    return ask('Which size?');
  }
}

/** A scripted model that makes these calls in one reply, or answers if the last message holds results. */
function modelCalling(...calls: [string, object][]) {
  const prompts: any[] = [];
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const doGenerate = async (options: any) => {
    prompts.push(options);
    const content =
      options.prompt.at(-1).role === 'tool'
        ? [{ type: 'text', text: 'Done.' }]
        : calls.map(([toolName, input], index) => ({
            type: 'tool-call',
            toolCallId: `c${index}`,
            toolName,
            input: JSON.stringify(input),
          }));
    return {
      content,
      finishReason: { unified: content[0]!.type === 'text' ? 'stop' : 'tool-calls' },
      usage,
      warnings: [],
    };
  };
  const model = {
    specificationVersion: 'v3',
    provider: 'scripted',
    modelId: 'scripted',
    supportedUrls: {},
    doGenerate,
  };
  const read = (): any[] =>
    prompts
      .at(-1)
      .prompt.at(-1)
      .content.map(({ output }: any) => output);
  return { model, prompts, read };
}

let store: Store;
beforeEach(() => void ({ store } = new Runner({ store: ':memory:' }).services));
const toolsOf = (options: ToAiToolsOptions = {}) =>
  toAiTools([Shop], { context: { shop: 'north' }, userId: 'ann', store, ...options });

beforeAll(() => Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false }));

describe.each([
  [6, ai6 as any],
  [7, ai7 as any],
])('in generateText of ai %i', (_, { generateText, stepCountIs }) => {
  async function generate(calls: [string, object][], options?: ToAiToolsOptions, history: object[] = []) {
    const start = [...history, { role: 'user', content: 'Go' }];
    const scripted = modelCalling(...calls);
    const send = (messages: object[]) =>
      generateText({ model: scripted.model, tools: toolsOf(options), messages, stopWhen: stepCountIs(2) });
    const result = await send(start);
    const request = result.content.find(({ type }: any) => type === 'tool-approval-request');
    const answer = (approved: boolean, dropped = 0) => {
      const content = [{ type: 'tool-approval-response', approvalId: request.approvalId, approved }];
      return send([...start.slice(dropped), ...result.response.messages, { role: 'tool', content }]);
    };
    return { ...scripted, result, request, answer };
  }

  it('shows the schema as it is, repairs arguments, and passes the context', async () => {
    const { result, prompts, read } = await generate([['find', { id: '7', tags: { a: 'b' } }]]);
    const expected = { id: 7, tags: { a: 'b' }, shop: 'north', user: 'ann' };
    expect(prompts[0].tools[0]).toMatchObject({
      description: 'Look up an order.',
      inputSchema: { properties: { tags: { additionalProperties: { type: 'string' } } } },
    });
    expect(result.steps[0].toolResults[0].output).toEqual(expected);
    expect(read()).toEqual([{ type: 'text', value: JSON.stringify(expected) }]);
  });

  it('gives failures as errors, and hides what was not written for the model', async () => {
    const onError = jest.fn();
    const { read } = await generate(
      [
        ['find', { id: 'x' }],
        ['find', { id: 0 }],
        ['find', { id: 13 }],
        ['size', {}],
      ],
      { onError },
    );
    const texts = ['Fix these arguments', 'There is no order 0.', 'internal error (reference', 'nobody can be asked'];
    expect(read()).toEqual(texts.map((text) => ({ type: 'error-text', value: expect.stringContaining(text) })));
    expect(onError.mock.calls).toMatchObject([[{ message: 'password=hunter2' }, { toolName: 'find' }]]);
  });

  it("runs a reply's calls in order", async () => {
    await generate([
      ['step', { name: 'first', turns: 20 }],
      ['step', { name: 'second', turns: 0 }],
    ]);
    expect(done).toEqual(['first', 'second']);
  });

  it('sends a picture as one', async () => {
    const { read } = await generate([['logo', {}]]);
    expect(read()).toMatchObject([{ type: 'content', value: [{ type: 'text' }, { mediaType: 'image/png' }] }]);
    expect(JSON.stringify(read())).toContain(PNG);
  });

  it.each([true, false])('asks the user on the repaired arguments, who answers %p', async (approved) => {
    const approve = jest.fn(() => true);
    const { answer } = await generate(
      [
        ['refund', { euros: 5 }],
        ['refund', { euros: '50' }],
      ],
      { approve },
    );
    expect(done).toEqual(['refund 5']);
    await answer(approved);
    expect(done).toEqual(approved ? ['refund 5', 'refund 50'] : ['refund 5']);
    expect(approve).not.toHaveBeenCalled();
  });

  it('runs an approved call once, however often the approval is posted, and again for a new approval', async () => {
    const { answer, read } = await generate([['refund', { euros: 50 }]]);
    await Promise.all([answer(true), answer(true)]);
    await answer(true);
    expect(done).toEqual(['refund 50']);
    expect(read()).toEqual([{ type: 'error-text', value: expect.stringContaining('already made') }]);

    await (await generate([['refund', { euros: 50 }]])).answer(true);
    expect(done).toEqual(['refund 50', 'refund 50']);
  });

  it.each([false, { from: 'app' } as const])(
    'runs an approved call once, even if its rule then gives %j',
    async (need) => {
      laterPayments = need;
      const { answer, read } = await generate([['pay', {}]], { approve: () => true });
      await answer(true);
      await answer(true);
      expect(done).toEqual(['pay']);
      expect(read()).toEqual([{ type: 'error-text', value: expect.stringContaining('already made') }]);
    },
  );

  it("never puts the app's decision to the user", async () => {
    const refused = await generate([['refund', { euros: 5000 }]]);
    expect({ request: refused.request, done }).toEqual({ done: [] });
    expect(refused.read()).toEqual([
      { type: 'error-text', value: expect.stringContaining("needs a person's approval") },
    ]);

    const approve = jest.fn(() => true);
    await generate([['refund', { euros: 5000 }]], { approve });
    expect(approve.mock.calls[0]).toMatchObject([
      { toolName: 'refund', from: 'app', details: { reason: 'large' } },
      {},
    ]);
    expect(done).toEqual(['refund 5000']);
  });

  it('lets an approval lapse when its details change or its deadline passes', async () => {
    const changed = await generate([['buy', {}]]);
    price = 900;
    await changed.answer(true);

    const late = await generate([['buy', {}]]);
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_001);
    await late.answer(true).finally(() => clock.mockRestore());
    expect({ done, types: [changed, late].map(({ read }) => read()[0].type) }).toEqual({
      done: [],
      types: ['error-text', 'error-text'],
    });

    await (await generate([['buy', {}]])).answer(true);
    expect(done).toEqual(['buy']);
  });

  it.each([true, false])('lets an approval lapse though its rule has dropped its terms and gives %p', async (need) => {
    const { answer, read } = await generate([['buy', {}]]);
    buying = () => need;
    await answer(true);
    expect(done).toEqual([]);
    expect(read()).toEqual([{ type: 'error-text', value: expect.stringContaining('none that is still valid') }]);
  });

  it('does not run a call again when its approval is posted a month later', async () => {
    const { answer } = await generate([['refund', { euros: 50 }]]);
    await answer(true);
    skipHours(30 * 24);
    await answer(true);
    expect(done).toEqual(['refund 50']);
  });

  it('does not run a call again a month later, when its rule no longer asks', async () => {
    laterPayments = false;
    const { answer } = await generate([['pay', {}]]);
    await answer(true);
    skipHours(30 * 24);
    await answer(true);
    expect(done).toEqual(['pay']);
  });

  describe('with a provider that reuses call ids', () => {
    it('is held up only once by a request that was never answered', async () => {
      await generate([['buy', {}]]);
      price = 900;
      for (let chat = 0; chat < 3; chat++) await (await generate([['buy', {}]])).answer(true);
      expect(done).toEqual(['buy', 'buy']);
    });

    it('forgets that request a week after its deadline, though the call is made again and again', async () => {
      await generate([['buy', {}]]);
      for (const hours of [100, 60, 20]) {
        skipHours(hours);
        await (await generate([['buy', {}]])).answer(true);
      }
      expect(done).toEqual(['buy']);
    });

    it('runs an approved call though the app has dropped the earlier use of its id', async () => {
      const call = { toolCallId: 'c0', toolName: 'find' };
      const history = [
        { role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] },
        { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'text', value: '' } }] },
      ];
      await (await generate([['buy', {}]], {}, history)).answer(true, history.length);
      expect(done).toEqual(['buy']);
    });

    it.each([
      ['changed', () => (price = 900)],
      ['late', () => skipHours(2)],
    ])("does not run a %s approval on a later request's terms", async (_, change) => {
      const first = await generate([['buy', {}]]);
      change();
      await generate([['buy', {}]]);
      await first.answer(true);
      await generate([['buy', {}]]);
      await first.answer(true);
      expect(done).toEqual([]);
    });

    it('runs each of two calls that wait on the same terms', async () => {
      const chats = [await generate([['buy', {}]]), await generate([['buy', {}]])];
      await Promise.all([...chats, ...chats].map(({ answer }) => answer(true)));
      expect(done).toEqual(['buy', 'buy']);
    });

    it('does not run a used approval on the terms of a later request that was declined', async () => {
      const first = await generate([['buy', {}]]);
      await first.answer(true);
      skipHours(30 * 24);
      price = 900;
      await (await generate([['buy', {}]])).answer(false);
      await first.answer(true);
      expect(done).toEqual(['buy']);
    });
  });
});

it('never runs a call more often than it was validly approved, however requests that are alike interleave', async () => {
  const step = fc.tuple(fc.constantFrom('ask', 'ask', 'approve', 'approve', 'change', 'wait'), fc.nat(3));
  let keys = 0;
  const check = fc.asyncProperty(fc.array(step, { maxLength: 25, size: 'max' }), async (steps) => {
    const approval = new StoredApproval(store, `${keys++}`);
    const asked: { details: number; expiresAt: number }[] = [];
    const approved = new Set<number>();
    let [details, runs, valid] = [0, 0, 0];
    for (const [action, n] of steps) {
      if (action === 'change') details++;
      else if (action === 'wait') skipHours(n);
      else if (action === 'ask') {
        asked.push({ details, expiresAt: Date.now() + (n + 0.5) * 3_600_000 });
        await approval.saveRequest(asked.at(-1)!);
      } else if (asked[n]) {
        if (!approved.has(n) && asked[n].details === details && asked[n].expiresAt > Date.now()) valid++;
        approved.add(n);
        if ((await approval.use(`${n}`, { details })) === 'valid') runs++;
      }
      expect(runs).toBeLessThanOrEqual(valid);
    }
  });
  const longThenShort = ['ask 3', 'ask 0', 'approve 0', 'wait 1', 'approve 1'].map((text) => [
    text.slice(0, -2),
    Number(text.at(-1)),
  ]);
  await fc.assert(check, { seed: 1, numRuns: 1000, examples: [[longThenShort as never]] });
});

it('refuses a call that a framework runs without having asked, or on the strength of another approval', async () => {
  const request = { role: 'assistant', content: [{ type: 'tool-approval-request', approvalId: 'a', toolCallId: 'c' }] };
  const approval = { role: 'tool', content: [{ type: 'tool-approval-response', approvalId: 'a', approved: true }] };
  const spent = { role: 'tool', content: [...approval.content, { type: 'tool-result', toolCallId: 'c' }] };
  for (const [euros, options] of [
    [50, undefined],
    [50, { toolCallId: 'other', messages: [request, approval] }],
    [50, { toolCallId: 'c', messages: [request, spent] }],
    [5000, { toolCallId: 'c', messages: [request, approval] }],
  ] as const) {
    await expect(toolsOf().refund!.execute({ euros }, options)).rejects.toThrow("needs a person's approval");
  }
  expect(done).toEqual([]);
});

it('gives its schema as a Standard Schema too, which is what Mastra reads', () => {
  const { jsonSchema, validate } = toolsOf().refund!.inputSchema['~standard'];
  expect(jsonSchema.input({ target: 'draft-07' })).toMatchObject({ properties: { euros: { type: 'integer' } } });
  expect(validate({ euros: '5' })).toEqual({ value: { euros: '5' } });
});

it('shows the model a result that is passed alone, as Mastra passes it', () => {
  const texts = [{ output: 1 }, 'Done.'].map((output) => toolsOf().find!.toModelOutput(output).value);
  expect(texts).toEqual(['{"output":1}', 'Done.']);
});

it('asks the user, and not the app, when the rule fails', async () => {
  const needsApproval = jest
    .fn(() => true)
    .mockImplementationOnce(() => {
      throw new Error('The database is down.');
    });
  const onError = jest.fn();
  const tools = toAiTools([defineTool({ name: 'pay', description: '', needsApproval, execute() {} })], {
    store,
    onError,
  });
  expect(await tools.pay!.needsApproval!({}, { toolCallId: 'c', messages: [] })).toBe(true);
  expect(onError).toHaveBeenCalledTimes(1);
});

it("keeps a user's state between calls that overlap on one context", async () => {
  class Shopper {
    @Persist('user') visits = 0;
  }
  const visit = defineTool({
    name: 'visit',
    description: '',
    execute: (_, ctx: ToolContext<Shopper>) => ++ctx.context.visits,
  });
  const count = defineTool({
    name: 'count',
    description: '',
    readOnly: true,
    execute: (_, ctx: ToolContext<Shopper>) => ctx.context.visits,
  });
  await using tools = toAiTools([visit, [count]], { context: new Shopper(), userId: 'cat', store });
  const options = { messages: [] };
  const names = ['visit', 'count', 'count', 'visit'];
  expect(await Promise.all(names.map((name) => tools[name]!.execute({}, options)))).toEqual([1, 1, 1, 2]);
});

it('opens a store once for all the records that name it', async () => {
  const execute = (_: unknown, { state }: ToolContext) => state.update('user:visits', (count: number) => count + 1, 0);
  const visit = async () => {
    await using tools = toAiTools([defineTool({ name: 'visit', description: '', execute })], {
      userId: 'ann',
      store: ':memory:',
    });
    return await tools.visit!.execute({});
  };
  expect([await visit(), await visit()]).toEqual([1, 2]);
});

it('says what it cannot take', () => {
  expect(() => toAiTools([mcpTools({ command: 'unused' })])).toThrow('await source.listTools()');
  expect(() => toAiTools([skills('unused')])).toThrow('cannot take skills');
  expect(() => toAiTools([Shop], { aprove: true } as object)).toThrow('has no option aprove');
});
