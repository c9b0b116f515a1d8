/* eslint-disable @typescript-eslint/no-explicit-any -- One suite runs on two versions, whose types differ. */
import { anthropic as anthropic7 } from '@ai-sdk/anthropic';
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import { anthropic as anthropic6 } from 'anthropic-v3';
import { Agent, BaseAgent, type RunEvent, Runner } from 'toolhand';
import { fromAiTools, type FromAiToolsOptions } from 'toolhand/ai-sdk';
import { call, scriptedModel, type ScriptedReply } from 'toolhand/testing';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

async function run(record: Record<string, object>, reply: ScriptedReply, options?: FromAiToolsOptions) {
  @Agent({ tools: fromAiTools(record, options) })
  class Desk extends BaseAgent {}
  const model = scriptedModel([reply, 'Done.']);
  const events: RunEvent[] = [];
  const runner = new Runner({
    model,
    store: ':memory:',
    onError() {},
    hooks: [{ onEvent: (event) => void events.push(event) }],
  });
  const result = await runner.run(Desk, 'Go', { context: 'north' });
  const resume = (decisions: object) => runner.resume(Desk, result.runId, { context: 'north', ...decisions });
  return { model, events, result, resume, outputs: result.calls.map(({ output }) => output) };
}

describe.each([
  [6, ai6 as any, anthropic6 as any],
  [7, ai7 as any, anthropic7 as any],
])('tools of ai %i', (version, { tool, jsonSchema, zodSchema }, anthropic) => {
  const euros = z.object({ euros: z.number() });
  const pay = (needsApproval?: unknown) => tool({ inputSchema: euros, needsApproval, execute: () => 'Paid.' });

  it.each([
    ['zod 4', z.object({ n: z.number().min(1) })],
    ['zod 3, wrapped', zodSchema(z3.object({ n: z3.number().refine((n) => n > 0) }))],
    ['JSON Schema', jsonSchema({ type: 'object', properties: { n: { type: 'number', minimum: 1 } }, required: ['n'] })],
  ])('repair and check arguments with %s', async (_, inputSchema) => {
    const double = tool({ description: 'Double.', inputSchema, execute: ({ n }: any) => ({ twice: n * 2 }) });
    const { outputs, model } = await run({ double }, [call('double', { n: '4' }), call('double', { n: 0 })]);
    expect(outputs).toEqual(['{"twice":8}', expect.stringContaining('double did not run')]);
    expect(model.requests[0]!.tools).toMatchObject([{ description: 'Double.', parameters: { required: ['n'] } }]);
  });

  it('get the context, the conversation and a signal, and have their errors hidden', async () => {
    const execute = jest.fn((_input: object, _options: object) => Promise.reject(new Error('key=hunter2')));
    const { outputs } = await run({ look: tool({ inputSchema: z.object({}), execute }) }, call('look'));
    expect(outputs).toEqual([expect.stringMatching(/^The tool failed with an internal error/)]);
    expect(execute.mock.calls[0]![1]).toMatchObject({
      [version === 6 ? 'experimental_context' : 'context']: 'north',
      messages: [{ role: 'user', content: 'Go' }],
      abortSignal: { aborted: false },
    });
  });

  const over =
    (limit: number) =>
    async ({ euros }: any) =>
      euros > limit;
  it.each<[unknown, FromAiToolsOptions, number[]]>([
    [true, {}, [5, 50]],
    [over(10), {}, [50]],
    [over(10), { needsApproval: false }, [50]],
    [over(10), { needsApproval: over(100) }, [50]],
    [over(100), { needsApproval: over(10) }, [50]],
    [true, { needsApproval: over(100) }, [5, 50]],
    [undefined, { needsApproval: true }, [5, 50]],
    [true, { overrides: { pay: { needsApproval: false } } }, []],
  ])('keep their approval: case %#', async (own, options, waiting) => {
    const { result } = await run({ pay: pay(own) }, [call('pay', { euros: '5' }), call('pay', { euros: 50 })], options);
    expect(result.approvals.map((approval) => approval.arguments.euros)).toEqual(waiting);
  });

  it("keep an approval that has Mastra's name", async () => {
    const { result } = await run(
      { pay: { inputSchema: euros, requireApproval: true, execute() {} } },
      call('pay', { euros: 5 }),
    );
    expect(result.approvals).toHaveLength(1);
  });

  it('run once they are approved', async () => {
    const { result, resume } = await run({ pay: pay(true) }, call('bank_pay', { euros: 5 }), { prefix: 'bank_' });
    expect((await resume({ approve: [result.approvals[0]!.callId] })).calls[0]!.output).toBe('Paid.');
  });

  it('ask a question if they have no execute', async () => {
    const confirm = tool({ inputSchema: z.object({ text: z.string() }), outputSchema: z.boolean() });
    const { result, resume } = await run({ confirm }, call('confirm', { text: 'Sure?' }));
    const { callId, details } = result.questions[0]!;
    expect(details).toEqual({ text: 'Sure?' });
    await expect(resume({ answers: { [callId]: [] } })).rejects.toThrow('does not fit');
    expect((await resume({ answers: { [callId]: true } })).calls[0]!.output).toBe('true');
  });

  it('report what they yield as progress, and keep their own form for the model', async () => {
    const picture =
      version === 6 ? { type: 'image-data', data: PNG } : { type: 'file', data: { type: 'data', data: PNG } };
    const shoot = tool({
      inputSchema: z.object({}),
      inputExamples: [{ input: {} }],
      async *execute() {
        yield 'loading';
        yield 'A page';
      },
      toModelOutput: ({ output }: any) => ({
        type: 'content',
        value: [
          { type: 'text', text: output },
          { ...picture, mediaType: 'image/png' },
        ],
      }),
    });
    const fail = tool({
      inputSchema: z.object({}),
      execute: () => 1,
      toModelOutput: () => ({ type: 'error-text', value: 'No.' }),
    });
    const { events, model } = await run({ shoot, fail }, [call('shoot'), call('fail')]);
    expect(events.filter(({ type }) => type === 'tool_progress')).toMatchObject([{ data: 'loading' }]);
    expect(model.requests[0]!.tools[0]!.examples).toEqual(['{}']);
    expect(model.requests[1]!.items.slice(-2)).toMatchObject([
      { content: expect.stringContaining('A page'), media: [{ mimeType: 'image/png' }] },
      { content: 'No.', failed: true },
    ]);
  });

  it("include a provider's own: hosted if it runs them, and ours if they have execute", async () => {
    const web_search = anthropic.tools.webSearch_20250305({ maxUses: 2 });
    const memory = anthropic.tools.memory_20250818({ execute: ({ path }: any) => `Read ${path}` });
    const { model, outputs } = await run({ web_search, memory }, call('memory', { command: 'view', path: '/notes' }));
    expect(outputs).toEqual(['Read /notes']);
    expect(model.requests[0]!.hostedTools).toEqual([
      { hosted: { type: 'provider', id: 'anthropic.web_search_20250305', name: 'web_search', args: { maxUses: 2 } } },
    ]);
    expect(() => fromAiTools({ web_search }, { needsApproval: true })).toThrow('cannot stop it');
  });

  it('are refused with the cause', () => {
    expect(() => fromAiTools({ old: tool({ inputSchema: z3.object({}) }) })).toThrow('wrap it in zodSchema()');
    expect(() => fromAiTools(pay())).toThrow('Pass a record');
    expect(() => fromAiTools({ pay: pay() }, { overrides: { pya: {} } })).toThrow('fromAiTools names pya');
  });
});
