import { Agent, BaseAgent, Runner, Tool, Toolset } from 'toolhand';
import { bodyOf, chunk, completion, message, response, scripted, sse, tool } from './server';

const output = { name: 'answer', schema: tool('', { mugs: { type: 'number' } }).parameters };
const tools = [tool('count')];
const seven = '{"mugs":7}';
const call = (index: number, name: string, text: string) => ({
  index,
  id: `id${index}`,
  function: { name, arguments: text },
});
const calling = (...calls: object[]) => ({ tool_calls: calls });
const names = (body: { tools?: { function: { name: string } }[] }) => body.tools?.map((each) => each.function.name);

it.each([
  ['an unknown server, with tools', {}, tools, ['count', 'final_answer'], false],
  ['an unknown server, without', {}, [], undefined, true],
  ['DeepSeek', { server: 'deepseek' }, [], ['final_answer'], false],
  ['OpenAI', { server: 'openai', api: 'chat' }, tools, ['count'], true],
  ['an app that has the name', {}, [tool('final_answer')], ['final_answer', 'final_answer_'], false],
] as const)('asks for the type on %s', async (_, options, tools, offered, format) => {
  const body = await bodyOf(options, { tools, output });
  expect([names(body), 'response_format' in body]).toEqual([offered, format]);
});

it.each([
  ['a call is required', { tools, settings: { toolChoice: 'required' as const } }],
  ['none is allowed', { tools, settings: { toolChoice: 'none' as const } }],
  ['the list is full', { tools: Array.from({ length: 128 }, (_, index) => tool(`t${index}`)) }],
])('gives the schema in words when %s', async (_, request) => {
  const body = await bodyOf({}, { ...request, output });
  expect(names(body)).not.toContain('final_answer');
  expect(body.messages[0].content).toContain(JSON.stringify(output.schema));
});

it.each([
  ['a call', [calling(call(0, 'final_answer', '{"mugs"')), calling(call(0, '', ':7}'))], ['{"mugs"', ':7}'], []],
  ['a call after remarks', [{ content: 'Here.' }, calling(call(0, 'final_answer', seven))], [seven], []],
  ['text', [{ content: ' ' }, { content: '{"mugs"' }, { content: ':7}' }], [' {"mugs"', ':7}'], []],
  ['prose', [{ content: 'Sev' }, { content: 'en.' }], ['Seven.'], []],
  [
    'a guess beside a call',
    [{ content: 'Hm.' }, calling(call(0, 'count', '{}'), call(1, 'final_answer', seven))],
    ['Hm.'],
    ['count'],
  ],
  ['a guess before a call', [calling(call(0, 'final_answer', seven), call(1, 'count', '{}'))], [seven], ['count']],
])('streams what becomes the text, when the model gives %s', async (_, deltas, pieces, called) => {
  const [said, told]: [string[], unknown[]] = [[], []];
  const { ask } = scripted({}, sse(...deltas.map((delta) => chunk(delta)), chunk({}, 'stop')));
  const reply = await ask({
    tools,
    output,
    onText: (text) => said.push(text),
    onArguments: ({ index, name }) => told.push([index, name]),
  });
  expect([said, reply.text, reply.calls.map(({ name }) => name)]).toEqual([pieces, pieces.join(''), called]);
  expect(told).toEqual(called.map((name, index) => [index, name]));
});

@Toolset()
class Stock {
  @Tool() count() {
    return 7;
  }
}

@Agent({ toolsets: [Stock] })
class Keeper extends BaseAgent<unknown, { mugs: number }> {}

it('takes no guess that comes beside a call, and sends a wrong answer back', async () => {
  const replies = [
    [call(0, 'final_answer', '{"mugs":100}'), call(1, 'count', '{}')],
    [call(0, 'final_answer', '{}')],
    [call(0, 'final_answer', seven)],
  ];
  const { model, requests } = scripted({}, ...replies.map((calls) => completion(calling(...calls))));
  expect((await new Runner({ model }).run(Keeper, 'How many?')).finalOutput).toEqual({ mugs: 7 });
  expect(requests[2]!.body.messages.map(({ role }: { role: string }) => role).join()).toBe(
    'system,user,assistant,tool,assistant,user',
  );
  expect(requests[2]!.text).not.toContain('100');
});

it('sends an answer back on Responses as text, without the reasoning that led to its call', async () => {
  const answer = { type: 'function_call', call_id: 'a', name: 'final_answer', arguments: '{}' };
  const { model, requests } = scripted(
    { api: 'responses' },
    response([{ type: 'reasoning', id: 'rs', summary: [] }, answer]),
    response([message(seven)]),
  );
  expect((await new Runner({ model }).run(Keeper, 'How many?')).finalOutput).toEqual({ mugs: 7 });
  expect(requests[1]!.body.input.slice(1, -1)).toEqual([{ role: 'assistant', content: '{}' }]);
});
