/* eslint-disable @typescript-eslint/no-explicit-any -- The mocks read any JSON. */
import fc from 'fast-check';
import {
  Agent,
  BaseAgent,
  file,
  type Hooks,
  image,
  type Item,
  type Model,
  openai,
  RunError,
  Runner,
  Tool,
  ToolError,
  Toolset,
} from 'toolhand';
import { chunk, completion, message, response, sse } from '../openai/server';
import { type MockServer, partTypes, refusals, RULES, type ServerName, SERVERS } from './request-servers';

const NAMES = Object.keys(SERVERS) as ServerName[];
const PNG = 'data:image/png;base64,AA==';

interface Folder {
  name: string | null;
  children?: Folder[];
}

@Toolset()
class Tools {
  /** Look an order up. */
  @Tool() lookUp(id: string, note?: string) {
    return `${id} ${note} ${'has shipped. '.repeat(20)}`;
  }
  /** File some folders. */
  @Tool() file(top: Folder, other: Folder, counts: Record<string, number>) {
    return [top, other, counts];
  }
  @Tool() nothing() {
    return '';
  }
  @Tool() fail(): string {
    throw new ToolError('No such order.');
  }
  @Tool({ needsApproval: true }) refund() {
    return 'Refunded.';
  }
  @Tool({ needsApproval: () => ({ from: 'app' }) }) escalate() {
    return ['Escalated.', image(Buffer.from('iVBORw0KGgo=', 'base64'), 'image/png')];
  }
  @Tool() screenshot() {
    return [
      'SCREENSHOT',
      image(Buffer.from('iVBORw0KGgo=', 'base64'), 'image/png'),
      file(Buffer.from('%PDF'), 'page.pdf'),
    ];
  }
  /** Track a parcel. */
  @Tool({ deferred: true }) trackParcel() {
    return 'In transit.';
  }
}

const kinds = ['card', 'cash'].map((kind) => ({
  type: 'object',
  properties: { kind: { const: kind } },
  required: ['kind'],
}));
const pay = { name: 'pay', description: 'Pay.', parameters: { anyOf: kinds } };

@Agent({ instructions: 'Say goodbye.' })
class Closer extends BaseAgent {}

@Agent({ instructions: 'Help.', toolsets: [Tools], handoffs: () => [Closer] })
class Desk extends BaseAgent {}

@Agent({ toolsets: [Tools], modelSettings: { toolChoice: { name: 'lookUp' } } })
class Counter extends BaseAgent<unknown, { count: number }> {}

@Agent()
class Guesser extends BaseAgent<unknown, { count: number }> {}

/** Adds a tool with a union at its root, as MCP servers have. */
const withUnion: Hooks = {
  aroundModel: (request, next) => next({ ...request, tools: request.tools.length > 0 ? [...request.tools, pay] : [] }),
};

const INPUTS: Record<string, string | Item[]> = {
  text: 'Where is my order?',
  blank: ' ',
  image: [
    {
      role: 'user',
      content: [
        { type: 'text', text: '' },
        { type: 'image', url: PNG },
      ],
    },
  ],
  files: [
    {
      role: 'user',
      content: [
        { type: 'file', name: 'a.pdf', url: 'data:application/pdf;base64,AA==' },
        { type: 'file', name: 'b.pdf', url: 'https://example.com/b.pdf' },
      ],
    },
  ],
  system: [
    { role: 'system', content: 'The user is a member.' },
    { role: 'user', content: 'Hello' },
    { role: 'system', content: [{ type: 'text', text: 'Be kind.' }] },
  ],
  greeting: [
    { role: 'assistant', content: 'Welcome.' },
    { role: 'assistant', content: 'Ask away.' },
  ],
  'old empty turn': [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: '' },
    { role: 'user', content: 'Hello?' },
  ],
};

const CALLS = [
  'lookUp',
  'nothing',
  'fail',
  'refund',
  'escalate',
  'screenshot',
  'searchTools',
  'handoff',
  'no such.tool',
] as const;

const turn = fc.record({
  /** Another server than the one under test, for a change of provider. */
  visitor: fc.option(fc.constantFrom(...NAMES), { freq: 2 }),
  input: fc.constantFrom(...Object.keys(INPUTS)),
  upload: fc.boolean(),
  stream: fc.boolean(),
  decision: fc.constantFrom('approve', 'reject', 'ignore'),
  replies: fc.array(
    fc.oneof(
      {
        weight: 4,
        arbitrary: fc.record({
          text: fc.constantFrom('', '\n', 'One moment.'),
          calls: fc.array(fc.constantFrom(...CALLS), { minLength: 1, maxLength: 3 }),
        }),
      },
      fc.constantFrom('outage', 'empty', 'prose'),
    ),
    { maxLength: 3 },
  ),
});

const conversation = fc.record({
  agent: fc.constantFrom('Desk', 'Desk', 'Counter', 'Guesser'),
  history: fc.constantFrom({}, { maxTokens: 200 }, { maxTokens: 200, strategy: 'window' as const }),
  turns: fc.array(turn, { minLength: 2, maxLength: 5 }),
});

type Conversation = typeof conversation extends fc.Arbitrary<infer Value> ? Value : never;
type Script = Conversation['turns'][number]['replies'];
type Call = { name: string; arguments: string };

/** The servers of one conversation. They play one script, and note what they would have refused. */
class Servers {
  script: Script = [];
  readonly refused: string[] = [];
  private readonly models = new Map<ServerName, Model>();
  private count = 0;

  constructor(private readonly seen: Set<string>) {}

  model(name: ServerName): Model {
    const { baseURL, model } = SERVERS[name];
    const fetch = async (url: unknown, init?: RequestInit) =>
      this.serve(name, String(url), JSON.parse(String(init!.body)));
    if (!this.models.has(name)) this.models.set(name, openai(model, { baseURL, apiKey: 'mock', maxRetries: 0, fetch }));
    return this.models.get(name)!;
  }

  private serve(name: ServerName, url: string, body: any): Response {
    const { blind, toolsNeedResponses }: MockServer = SERVERS[name];
    const api = url.endsWith('/responses') ? 'responses' : 'chat';
    const error = (status: number, text: string) => Response.json({ error: { message: text } }, { status });
    if (toolsNeedResponses && api === 'chat' && body.tools) {
      return error(
        400,
        'Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead.',
      );
    }
    this.refused.push(
      ...refusals(name, api, body).map(
        (why) => `${name} refuses ${why}: ${JSON.stringify({ ...body, tools: undefined })}`,
      ),
    );
    const sent = JSON.stringify(body);
    for (const [what, sign] of Object.entries(SIGNS)) if (sent.includes(sign)) this.seen.add(what);
    if (sent.includes('iVBORw0KGgo=')) this.seen.add(`${name} got an image from a tool`);
    if (sent.includes('additional_tools')) this.seen.add(`${name} got a late tool`);
    if (blind && partTypes(body).some((type) => type !== 'text')) return error(...blind);

    const next = sent.includes('Summarise this conversation') ? 'prose' : this.script.shift();
    if (next === 'outage') return error(503, 'Overloaded.');
    const tools: string[] = (body.tools ?? []).map((tool: any) => (tool.function ?? tool).name);
    const reply = (text: string, calls: Call[] = []) =>
      (api === 'chat' ? this.chat : this.responses).call(this, name, body, text, calls);
    if (next === 'empty' || next === 'prose') return reply(next === 'empty' ? '' : 'Well.');
    if (next) {
      const handoff = tools.find((tool) => tool.includes('Closer')) ?? 'handoff';
      return reply(
        next.text,
        next.calls.map((call) => ({ name: call === 'handoff' ? handoff : call, arguments: ARGUMENTS[call] ?? '{}' })),
      );
    }
    if (tools.includes('final_answer'))
      return reply('Here it is.', [{ name: 'final_answer', arguments: '{"count":7}' }]);
    // A model can give a typed answer only if it was shown the type.
    return reply(
      body.response_format || body.text?.format || sent.includes('fits this schema') ? '{"count":7}' : 'Done.',
    );
  }

  private chat(name: ServerName, body: any, content: string, calls: Call[]): Response {
    const { callId, thinking, callThinking }: MockServer = SERVERS[name];
    const tool_calls = calls.map((call, index) => ({
      index,
      id: callId(this.count++),
      function: call,
      ...(index === 0 && callThinking),
    }));
    const said = { content, tool_calls, ...thinking };
    return body.stream ? new Response(sse(chunk(said), chunk({}, 'stop'), '[DONE]')) : Response.json(completion(said));
  }

  private responses(name: ServerName, body: any, text: string, calls: Call[]): Response {
    const whole = response([
      { type: 'reasoning', id: `rs_${this.count++}`, summary: [], encrypted_content: `thought of ${name}` },
      ...(text ? [message(text)] : []),
      ...calls.map((call) => ({ type: 'function_call', call_id: SERVERS[name].callId(this.count++), ...call })),
    ]);
    return body.stream ? new Response(sse({ type: 'response.completed', response: whole })) : Response.json(whole);
  }
}

const ARGUMENTS: Record<string, string> = {
  searchTools: '{"query":"track parcel"}',
  lookUp: '{"id":"A1"}',
  'no such.tool': '{"broken',
};

/** What the histories must come to hold, or they prove nothing. */
const SIGNS = {
  approval: 'Refunded.',
  rejection: 'rejected this call',
  'new message in place of a decision': 'instead of approving',
  failure: 'Error: No such order.',
  summary: 'Summary of the conversation',
  upload: 'a.csv',
  handoff: 'Say goodbye.',
  'media in a result': 'SCREENSHOT',
  'outcome of a call that was set aside': 'readNews',
  'found tool': 'Track a parcel.',
  'rejected answer': 'does not fit the required format',
};

async function play(name: ServerName, { agent, history, turns }: Conversation, seen: Set<string>) {
  const servers = new Servers(seen);
  let current = servers.model(name);
  const model: Model = { name, respond: (request) => current.respond(request) };
  const Entry = { Desk, Counter, Guesser }[agent] as typeof Desk;
  await using runner = new Runner({ model, store: ':memory:', history, hooks: [withUnion], onError() {} });
  const session = { id: 'one' };

  for (const { visitor, input, upload, stream, decision, replies } of turns) {
    current = servers.model(visitor ?? name);
    servers.script = [...replies];
    const options = { session, files: upload ? [{ name: 'a.csv', data: 'x' }] : undefined };
    try {
      let result = await (stream
        ? runner.stream(Entry, INPUTS[input]!, options).result
        : runner.run(Entry, INPUTS[input]!, options));
      while (result.approvals.length > 0 && decision !== 'ignore') {
        result = await runner.resume(Entry, result.runId, { [decision]: result.approvals.map(({ callId }) => callId) });
      }
    } catch (error) {
      // Only the script's own failures may end a run, or an image that the user has just sent to a model that cannot see.
      const scripted =
        replies.some((reply) => typeof reply === 'string') &&
        /Overloaded|invalid answers|empty|nothing/.test(String(error));
      if (!(error instanceof RunError && (scripted || /image/.test(error.message)))) throw error;
    }
  }

  // Whatever came before, the server under test can go on.
  current = servers.model(name);
  servers.script = [];
  const { finalOutput } = await runner.run(Entry, 'And now?', { session });
  for (const { runId, callId } of await runner.runs.approvals())
    await runner.resume(Entry, runId, { approve: [callId] });
  expect(finalOutput).toEqual(agent === 'Desk' ? 'Done.' : { count: 7 });
  expect(servers.refused.slice(0, 1)).toEqual([]);
}

it.each(NAMES)('%s accepts every request of any conversation', async (name) => {
  const seen = new Set<string>();
  const property = fc.asyncProperty(conversation, (drawn) => play(name, drawn, seen));
  await fc.assert(property, { seed: NAMES.indexOf(name), numRuns: Number(process.env.RUNS ?? 60) });
  expect([...seen]).toEqual(expect.arrayContaining(Object.keys(SIGNS)));
  expect(seen.has(`${name} got an image from a tool`)).toBe(name !== 'DeepSeek');
  expect(seen.has(`${name} got a late tool`)).toBe(name === 'OpenAI');
});

it('has no rule that cannot refuse', () => {
  const call = { id: 'a.b', function: { name: 'f', arguments: '{}' } };
  const parameters = { properties: {}, required: [], anyOf: [{ $ref: '#' }, { type: ['null'] }] };
  const body = {
    ...{ store: false, stream_options: {}, response_format: {}, tool_choice: 'auto' },
    tools: [{ parameters, strict: true }, { parameters }],
    messages: [
      { role: 'assistant', tool_calls: [call] },
      { role: 'tool', content: '', failed: true },
      { role: 'system', content: [{ type: 'file' }] },
      { role: 'assistant', content: 'a' },
      { role: 'assistant', content: 'b' },
    ],
  };
  expect(Object.entries(RULES).filter(([, refuses]) => !refuses(body))).toEqual([]);
});
