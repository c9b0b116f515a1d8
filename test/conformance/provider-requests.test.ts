/* Random conversations through the real runner and the real providers, to servers that refuse what the wire rules say. */
import fc from 'fast-check';
import {
  Agent,
  aiSdk,
  BaseAgent,
  file,
  image,
  type Item,
  type Model,
  Runner,
  type RunInput,
  Tool,
  Toolset,
} from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { type Api, MODELS, type Said, serve, type Version } from '../providers/servers';
import { BodyCollection } from './vendor-types';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const PDF = Buffer.from('%PDF-1.4\n%%EOF');

@Toolset()
class Desk {
  @Tool()
  look(): string {
    return 'Shipped.';
  }

  @Tool({ name: '2fa' })
  blank(): string {
    return ' ';
  }

  @Tool()
  crash(): void {
    throw new Error('Down.');
  }

  @Tool({ needsApproval: true })
  refund(): void {}

  @Tool()
  dump(): string {
    return 'row '.repeat(6000);
  }

  @Tool()
  chart(): unknown {
    return ['Here:', image(Buffer.from(PNG, 'base64')), file(PDF, 'report.pdf'), file(Buffer.from('a,b'), 'rows.csv')];
  }
}

@Toolset({ deferred: true })
class Weather {
  /** Forecast the weather. */
  @Tool()
  forecast(): string {
    return 'Rain.';
  }
}

@Agent()
class Closer extends BaseAgent {}

@Agent({ instructions: 'Help.', toolsets: [Desk, Weather], handoffs: () => [Closer] })
class Front extends BaseAgent {}

const TARGETS: [Api, string][] = [
  ...(Object.entries(MODELS) as [Api, string][]),
  ['messages', 'claude-opus-5-5'],
  ['messages', 'claude-sonnet-5-6'],
  ['converse', 'us.anthropic.claude-sonnet-5-5'],
  ['generate', 'gemini-4-argon'],
  ['generate', 'gemini-2.5-flash'],
  ['converse', 'us.meta.llama4-maverick-17b-instruct-v1:0'],
  ['converse', 'mistral.mistral-large-2407-v1:0'],
];

const CALLS = [
  ...['look', '2fa', 'crash', 'refund', 'dump', 'chart', 'forecast', 'nothing', 'transferToCloser'].map((name) => ({
    name,
  })),
  { name: 'searchTools', args: { query: 'weather' } },
  { name: 'readArtifact', args: { name: 'scan.png' } },
];
const call = fc
  .tuple(fc.constantFrom(...CALLS), fc.constantFrom(undefined, undefined, 'same', 'functions.look:0', 'x'.repeat(80)))
  .map(([called, id]) => ({ ...called, id }));
const reply = fc.record({
  text: fc.constantFrom(undefined, '', '\n', 'One moment. '),
  thought: fc.constantFrom(undefined, '', 'Let me think.'),
  calls: fc.array(call, { maxLength: 3 }),
});

const pdf = { type: 'file', name: 'a.pdf', url: `data:application/pdf;base64,${PDF.toString('base64')}` } as const;
const FOREIGN: Item[] = [
  {
    role: 'assistant',
    content: '',
    calls: [{ id: 'a|b', name: 'look', arguments: '{}' }],
    echo: { source: 'other', data: [1] },
  },
  { role: 'tool', callId: 'a|b', content: '' },
  { role: 'user', content: 'And?' },
];
const input = fc.constantFrom<RunInput>(
  'Where is my order? What is the weather?',
  ' ',
  [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Hi' },
  ],
  [
    {
      role: 'user',
      content: [
        { type: 'text', text: '' },
        { type: 'image', url: `data:image/png;base64,${PNG}` },
      ],
    },
  ],
  [{ role: 'user', content: [pdf, pdf] }],
  [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: '' },
    { role: 'assistant', content: 'Well,' },
  ],
  FOREIGN,
);

const turn = fc.record({
  input,
  replies: fc.array(reply, { maxLength: 4 }),
  stream: fc.boolean(),
  upload: fc.boolean(),
  decision: fc.constantFrom('approve', 'reject'),
  /** Most turns go to the provider under test. */
  other: fc
    .option(fc.constantFrom(...TARGETS), { nil: undefined })
    .chain((other) => fc.constantFrom(undefined, undefined, other)),
});
const conversation = fc.record({
  turns: fc.array(turn, { minLength: 1, maxLength: 4 }),
  strategy: fc.constantFrom('summary', 'window', 'clear'),
  maxTokens: fc.constantFrom(3000, 100_000),
  first: fc.boolean(),
  cache: fc.constantFrom(undefined, true),
});

const collected = new BodyCollection();

beforeAll(() => void jest.spyOn(process, 'emitWarning').mockImplementation(() => {}));

describe.each<Version>(['v4', 'v3'])('on %s', (version) => {
  it.each(TARGETS)('%s takes every request for %s', async (api, name) => {
    let seen = '';
    const property = fc.asyncProperty(conversation, async ({ turns, strategy, maxTokens, first, cache }) => {
      let script: Said[] = [];
      const servers: ReturnType<typeof serve>[] = [];
      const modelFor = ([api, model]: [Api, string]): Model => {
        servers.push(serve(api, () => script.shift() ?? { text: 'Done.' }, { version, model }));
        return aiSdk(servers.at(-1)!.model, { maxRetries: 0, cache: model.includes('claude') ? cache : undefined });
      };
      const summaries = scriptedModel(Array(50).fill('They talked.'));
      const history = { strategy, maxTokens, ...(strategy !== 'window' && { model: summaries }) };
      const runner = new Runner({
        model: modelFor([api, name]),
        store: ':memory:',
        history,
        toolSearch: { first },
        onError() {},
      });
      try {
        for (const { input, replies, stream, upload, decision, other } of turns) {
          script = [...replies];
          const model = other && modelFor(other);
          const files = upload ? [{ name: 'scan.png', data: Buffer.from(PNG, 'base64') }] : undefined;
          const options = { session: { id: 'chat' }, model, files };
          let result = await (stream ? runner.stream(Front, input, options).result : runner.run(Front, input, options));
          while (result.status === 'paused') {
            result = await runner.resume(Front, result.runId, {
              model,
              [decision]: result.approvals.map(({ callId }) => callId),
            });
          }
        }
      } finally {
        await runner.close();
        // The runner recovers from some refusals, so they are read from the servers.
        expect(servers.flatMap(({ faults }) => faults)).toEqual([]);
      }
      for (const body of servers[0]!.bodies) collected.add(api, `${version} ${name}`, body);
      seen += JSON.stringify(servers[0]!.bodies).replaceAll('row ', '');
    });
    await fc.assert(property, { seed: 15, numRuns: Number(process.env.RUNS ?? 40), endOnFailure: !!process.env.RUNS });
    for (const sign of ['They talked.', 'Shipped.', 'Rain.', 'scan.png', 'report.pdf', PNG])
      expect(seen.includes(sign) || sign).toBe(true);
    expect(seen).not.toContain('"note"');
  });
});

it("sends bodies that compile against the vendors' types", () => {
  expect(collected.wires).toEqual(['converse', 'generate', 'messages']);
  expect(collected.problems()).toEqual([]);
}, 300_000);
