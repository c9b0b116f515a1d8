/* W1 on the real Anthropic provider of the AI SDK: node adapter.js toolhand|ai|provider whole|stream WARM_MS MEASURE_MS */
import assert from 'node:assert';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { CONNECTION, INSTRUCTIONS, type Perform, type Reply } from '../job';
import { report, spend } from '../measure';
import { core } from '../workloads';

const [name, mode, warmMs, measureMs] = process.argv.slice(2);
const stream = mode === 'stream';
const job = core.W1!.job();
const usage = { input_tokens: 10, output_tokens: 5 };
let [asked, executed] = [0, 0];
const execute = async () => (executed++, 'found');

/** A reply as the Messages API sends it, with arguments in pieces of eight characters. */
function encode({ calls, pieces }: Reply) {
  const content = calls?.map(({ id, name, arguments: json }) => ({
    type: 'tool_use',
    id,
    name,
    input: JSON.parse(json),
  }));
  const head = { type: 'message', id: 'msg_1', model: 'claude-sonnet-4-5', role: 'assistant', usage };
  const stop_reason = calls ? 'tool_use' : 'end_turn';
  if (!stream)
    return JSON.stringify({ ...head, stop_reason, content: content ?? [{ type: 'text', text: pieces!.join('') }] });
  const deltas = calls
    ? calls[0]!.arguments.match(/[^]{1,8}/g)!.map((partial_json) => ({ type: 'input_json_delta', partial_json }))
    : pieces.map((text) => ({ type: 'text_delta', text }));
  const events = [
    { type: 'message_start', message: head },
    {
      type: 'content_block_start',
      index: 0,
      content_block: content ? { ...content[0], input: {} } : { type: 'text', text: '' },
    },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ];
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
}

const bodies = job.replies.map(encode);
const fetch = async (_url: unknown, init?: RequestInit) => (
  Buffer.from(init!.body as string),
  new Response(bodies[asked++])
);

async function prepare(): Promise<Perform> {
  const { createAnthropic } = await import('@ai-sdk/anthropic');
  const model = createAnthropic({ ...CONNECTION, fetch })('claude-sonnet-4-5');
  if (name === 'ai') {
    const { isStepCount, tool, ToolLoopAgent } = await import('ai');
    const { zodTools } = await import('../contenders/zod-tools.mjs');
    const tools = zodTools(job).map(({ name, description, schema }) => [
      name,
      tool({ description, inputSchema: schema, execute }),
    ]);
    const agent = new ToolLoopAgent({
      model,
      instructions: INSTRUCTIONS,
      tools: Object.fromEntries(tools),
      stopWhen: isStepCount(9),
    });
    return async () =>
      stream ? read((await agent.stream({ prompt: 'go' })).textStream) : (await agent.generate({ prompt: 'go' })).text;
  }

  const { Work } = require('../contenders/toolsets/work');
  @Agent({ instructions: INSTRUCTIONS, toolsets: [require('../contenders/toolsets/plain-10').Tools] })
  class Worker extends BaseAgent {}
  const runner = new Runner({ model, providers: [{ provide: Work, useValue: { execute } }] });
  const run: Perform = async () =>
    stream ? read(runner.stream(Worker, 'go').text) : (await runner.run(Worker, 'go')).finalOutput;
  if (name === 'toolhand') return run;

  // The provider with no loop around it, given the requests of one run: what nobody who uses it can save.
  const method = stream ? 'doStream' : 'doGenerate';
  const send = model[method].bind(model);
  const requests: Parameters<typeof send>[0][] = [];
  Object.assign(model, { [method]: (options: Parameters<typeof send>[0]) => (requests.push(options), send(options)) });
  const answer = await run(() => {});
  return async () => {
    for (const options of requests) {
      const reply = await send(options);
      if ('stream' in reply) for (const reader = reply.stream.getReader(); !(await reader.read()).done;);
    }
    executed = requests.length - 1;
    return answer;
  };
}

async function read(deltas: AsyncIterable<string>) {
  let text = '';
  for await (const delta of deltas) text += delta;
  return text;
}

report(async () => {
  const perform = await prepare();
  const once = async () => {
    asked = executed = 0;
    assert.deepEqual([await perform(() => {}), asked, executed], ['done', bodies.length, bodies.length - 1]);
  };
  await spend(once, Number(warmMs));
  return { value: await spend(once, Number(measureMs)) };
});
