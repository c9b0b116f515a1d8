import { Agent, ask, BaseAgent, Ctx, type Item, type Question, Tool, ToolContext, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { collect, failure, setUp } from '../support/run';

const CARD = '4242424242424242';
const hide = ({ text }: { text: string }) => ({ replace: text.replaceAll(CARD, '[card]') });
const session = { id: 's', userId: 'ann' };

@Toolset()
class Forms {
  @Tool() form(): Question<{ kind: 'note'; lines: { text: string }[]; more: Record<string, string> }> {
    return ask();
  }
  @Tool({ needsApproval: true }) send(_text: string) {}
  @Tool() statement(@Ctx() ctx: ToolContext) {
    ctx.actions.skipSummarization();
    return `Card ${CARD}`;
  }
}
@Agent({ toolsets: [Forms], guardrails: { input: [hide], output: [hide] } })
class Desk extends BaseAgent {}

/** All that was stored, shown to listeners or sent to the model. */
async function traces({ runner, model, events }: ReturnType<typeof setUp>) {
  const stored = [await runner.sessions.events(session), await runner.sessions.list(), await runner.runs.list()];
  return JSON.stringify([stored, events, model.requests.map(({ items }) => items)]);
}

test.each<string | Item[]>(
  [
    `Mine is ${CARD}`,
    [
      { role: 'user', content: `Mine is ${CARD}` },
      {
        role: 'user',
        content: [
          { type: 'text', text: CARD },
          { type: 'image', url: 'https://example.com/a.png' },
        ],
      },
    ] as Item[],
  ].map((input) => [input]) as never,
)('replaced input is nowhere: %j', async (input) => {
  const app = setUp(['ok']);
  await app.runner.run(Desk, input, { session });
  expect(app.model.requests[0]!.items[0]!.content).toBe('Mine is [card]');
  expect(await traces(app)).not.toContain(CARD);
});

test('a replacement that spans two messages blocks them', async () => {
  @Agent({ guardrails: { input: [({ text }) => ({ replace: text.replace('42\n42', '') })] } })
  class Strict extends BaseAgent {}
  const half = { role: 'user', content: '42' } as const;
  expect((await failure(setUp([]).runner.run(Strict, [half, half]))).code).toBe('guardrail');
});

test('replaced output is nowhere, when streamed, beside a call or given by a tool', async () => {
  const echo = { source: 'x', data: CARD };
  const app = setUp([
    { text: `For ${CARD}. `, calls: [call('statement')], echo },
    { text: `It is ${CARD}`, echo },
  ]);
  const heard = [];
  for (const message of ['a', 'b']) {
    const stream = app.runner.stream(Desk, message, { session });
    heard.push((await collect(stream.text)).join(''), (await stream.result).finalOutput);
  }
  expect(heard).toEqual([
    expect.stringMatching(/^For \[card\]\.\s+Card \[card\]$/),
    'Card [card]',
    'It is [card]',
    'It is [card]',
  ]);
  expect(await traces(app)).not.toContain(CARD);
});

test('a structured answer is decoded from its replacement, which the next guardrail sees', async () => {
  const values: unknown[] = [];
  @Agent({ guardrails: { output: [hide, ({ value }) => void values.push(value)] } })
  class Typed extends BaseAgent<unknown, { card: string }> {}
  const { finalOutput } = await setUp([JSON.stringify({ card: CARD })]).runner.run(Typed, 'go');
  expect([finalOutput, ...values]).toEqual([{ card: '[card]' }, { card: '[card]' }]);
});

test("all of a user's text in an answer is checked, at any depth, and the answer can be repeated", async () => {
  const app = setUp([call('form'), 'ok']);
  const { runId, questions } = await app.runner.run(Desk, 'go', { session });
  const answers = { [questions[0]!.callId]: { kind: 'note', lines: [{ text: `a ${CARD}` }], more: { [CARD]: 'b' } } };
  for (let n = 0; n < 2; n++) await app.runner.resume(Desk, runId, { userId: 'ann', answers });
  expect(app.results()).toEqual(['{"kind":"note","lines":[{"text":"a [card]"}],"more":{"[card]":"b"}}']);
  expect(await traces(app)).not.toContain(CARD);
});

test('a reason is replaced, and an edit that would be is blocked', async () => {
  const app = setUp([call('send', { _text: 'hi' }), 'ok']);
  const { runId, approvals } = await app.runner.run(Desk, 'go', { session });
  const { callId } = approvals[0]!;
  const editing = app.runner.resume(Desk, runId, { userId: 'ann', approve: [{ callId, arguments: { _text: CARD } }] });
  await expect(editing).rejects.toMatchObject({ code: 'guardrail' });
  await app.runner.resume(Desk, runId, { userId: 'ann', reject: [{ callId, reason: `Use ${CARD}` }] });
  expect(app.results()[0]).toMatch('Reason: Use [card]');
  expect(await traces(app)).not.toContain(CARD);
});

test('a tool guardrail cannot replace, and lets nothing through if it tries', async () => {
  @Agent({ toolsets: [Forms], guardrails: { tool: [() => ({ replace: 'x' })] } })
  class Odd extends BaseAgent {}
  const { runner, errors, ofType } = setUp([call('statement'), 'ok']);
  await runner.run(Odd, 'go');
  expect(ofType('tool_started')).toEqual([]);
  expect(String(errors[0])).toMatch("It must give nothing, or { block: 'the reason' }.");
});
