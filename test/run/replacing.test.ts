import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { context, propagation, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Agent, ask, BaseAgent, Ctx, type Item, type Question, Tool, ToolContext, Toolset } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { call } from 'toolhand/testing';
import { collect, failure, gate, setUp } from '../support/run';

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

test('the original is in no file of the store, title, span or request, also from a chat or a queue', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'replace-'));
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const mayReply = gate();
  const { runner, model } = setUp([`One ${CARD}`, `Two ${CARD}`, call('statement')], {
    store: join(folder, 'store.db'),
    traceContent: true,
    debug: true,
    hooks: [{ aroundModel: (_, next) => mayReply.opened.then(() => next()) }],
  });
  try {
    const first = await runner.start(Desk, `First ${CARD}`, { session });
    const queued = await runner.start(Desk, `Second ${CARD}`, { session });
    mayReply.open();
    await Promise.all([first.result(), queued.result()]);

    const chat = chatHandler(runner, Desk, { auth: () => ({ userId: 'ann' }) });
    const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: `Third ${CARD}` }] }];
    const [headers, body] = [{ 'content-type': 'application/json' }, JSON.stringify({ id: 'c1', messages })];
    const streamed = await (
      await chat(new Request('http://localhost/api/chat', { method: 'POST', headers, body }))
    ).text();
    const places = {
      streamed,
      titles: JSON.stringify(await runner.sessions.list()),
      requests: JSON.stringify(model.requests.map(({ items }) => items)),
      spans: JSON.stringify(exporter.getFinishedSpans().map(({ attributes, events }) => [attributes, events])),
      files: readdirSync(folder)
        .map((name) => readFileSync(join(folder, name), 'latin1'))
        .join(),
    };
    const having = (text: string) =>
      Object.entries(places).flatMap(([place, all]) => (all.includes(text) ? place : []));
    expect({ original: having(CARD), replacement: having('[card]') }).toEqual({
      original: [],
      replacement: Object.keys(places),
    });
  } finally {
    [trace, context, propagation].forEach((api) => api.disable());
    await runner.close();
    rmSync(folder, { recursive: true });
  }
});
