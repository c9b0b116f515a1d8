/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* One conversation goes through toolhand and through the AI SDK's own loop, on the same provider. The bodies must match. */
import { generateText, jsonSchema, type ModelMessage, Output, stepCountIs, tool } from 'ai';
import fc from 'fast-check';
import {
  Agent,
  BaseAgent,
  type Item,
  type ModelChoice,
  openai,
  Runner,
  Tool,
  ToolError,
  Toolset,
  toolsOf,
} from 'toolhand';
import { agentOf } from '../../src/agent/definition';
import { GREEN_PNG } from '../../src/probe/agents';
import { KEY, type Said } from '../providers/servers';
import { serveTarget, serveWire, type Target, TARGETS } from '../providers/targets';
import { BodyCollection } from './vendor-types';

/**
 * Every way in which our request may differ: where, on which providers, and why. Each must occur. Two more would hide
 * others, so they are evened out before the comparison: see `NOT_STORED` and `joinText`.
 */
const DIFFERENCES: { path: RegExp; on: RegExp; reason: string }[] = [
  {
    path: /cache_control|cacheControl/,
    on: /claude/,
    reason: 'Claude caches only what is marked, and toolhand marks by default.',
  },
  {
    path: /thinking\b.*drop_block.* \| undefined$/,
    on: /^(anthropic|vertex|gateway) .*(sonnet-5[-.]5|fable)/,
    reason: 'These models refuse earlier thinking once the tools or instructions change, unless asked to drop it.',
  },
  {
    path: /inferenceConfig(: {"maxTokens":|\.maxTokens: )64000\b/,
    on: /^bedrock .*claude/,
    reason: 'With no limit in the request, Claude on Bedrock stops at 4,096 tokens.',
  },
  {
    path: /final.answer|\.tool_choice: "auto"|toolChoice\.(auto|any)|response_format: undefined/,
    on: /^(bedrock .*(haiku|nova)|groq|openrouter anthropic|compatible)/,
    reason:
      "Where the provider's own way to ask for typed output can be refused or drops the schema, a tool asks for it.",
  },
  {
    path: /\.(headers: undefined|toolChoice: undefined|providerOptions: {} )/,
    on: /^gateway/,
    reason: "The gateway's body is the options of the call, so the AI SDK's user agent and empty defaults show.",
  },
];

/** toolhand has the Responses API store nothing, and so sends earlier replies whole. The AI SDK is told to do the same. */
const NOT_STORED = { openai: { store: false }, xai: { store: false } };

/** toolhand joins neighbouring pieces of Gemini's text that have no signature. */
function joinText({ contents = [] }: any): void {
  const isPlain = (part: object = {}) => Object.keys(part).join() === 'text';
  for (const { parts } of contents) {
    for (let at = parts.length - 1; at > 0; at--) {
      if (isPlain(parts[at]) && isPlain(parts[at - 1])) parts[at - 1].text += parts.splice(at, 1)[0].text;
    }
  }
}

@Toolset()
class Desk {
  /** Find an order. */
  @Tool()
  look(order: string, fields?: ('date' | 'total')[]): string {
    return `${order} has shipped. ${fields ?? ''}`.trim();
  }

  /** Cancel an order. */
  @Tool()
  cancel(order: string): string {
    throw new ToolError(`Error: ${order} has shipped.`);
  }
}

const instructions = 'Help with orders.';

@Agent({ instructions, toolsets: [Desk] })
class Clerk extends BaseAgent {}

@Agent({ instructions })
class Reporter extends BaseAgent<unknown, { order: string; shipped: boolean }> {}

const call = fc.constantFrom(
  { name: 'look', args: { order: 'A7' } },
  { name: 'look', args: { order: 'B2', fields: ['date'] } },
  { name: 'cancel', args: { order: 'A7' } },
);
const step = fc.record({
  text: fc.constantFrom(undefined, 'One moment.'),
  calls: fc.array(call, { minLength: 1, maxLength: 3 }),
});
const conversation = fc.record({
  turns: fc.array(fc.record({ picture: fc.boolean(), steps: fc.array(step, { maxLength: 2 }) }), {
    minLength: 1,
    maxLength: 3,
  }),
  typed: fc.constantFrom(false, false, true),
  effort: fc.constantFrom(undefined, 'low', 'high'),
  maxOutputTokens: fc.constantFrom(undefined, 2000),
});
type Conversation = typeof conversation extends fc.Arbitrary<infer Value> ? Value : never;

const SAMPLES = fc.sample(conversation, { seed: 25, numRuns: Number(process.env.RUNS ?? 16) });
const QUESTION = 'Where is my order?';
const ANSWER = { order: 'A7', shipped: true };

function scriptOf({ turns, typed, effort }: Conversation) {
  let made = 0;
  const thought = effort && 'Let me think.';
  const withId = (each: object) => ({ ...each, id: `call${String(++made).padStart(5, '0')}` }) as any;
  const replies = turns.flatMap(({ steps }): Said[] => [
    ...(typed ? [] : steps.map(({ text, calls }) => ({ thought, text, calls: calls.map(withId) }))),
    { thought, text: typed ? JSON.stringify(ANSWER) : 'It has shipped.' },
  ]);
  return (body: object): Said => {
    const reply = replies.shift()!;
    // Some providers ask for typed output as a call of their own tool.
    return JSON.stringify(body).includes('"name":"json"')
      ? { thought, calls: [withId({ name: 'json', args: ANSWER })] }
      : reply;
  };
}

async function throughToolhand(model: ModelChoice, { turns, typed, effort, maxOutputTokens }: Conversation) {
  await using runner = new Runner({
    model,
    store: ':memory:',
    modelSettings: { reasoningEffort: effort, maxOutputTokens },
  });
  for (const { picture } of turns) {
    const pictures = picture ? [{ type: 'image', url: `data:image/png;base64,${GREEN_PNG}` } as const] : [];
    const input: Item[] = [{ role: 'user', content: [{ type: 'text', text: QUESTION }, ...pictures] }];
    await runner.run((typed ? Reporter : Clerk) as typeof Clerk, input, { session: { id: 'chat' } });
  }
}

async function throughAiSdk(
  model: any,
  { turns, typed, effort, maxOutputTokens }: Conversation,
  providerOptions?: typeof NOT_STORED,
) {
  const desk = new Desk();
  const tools = toolsOf(desk).map(({ name, description, parameters }) => {
    // The AI SDK would put the error's class before its message.
    const execute = ({ order, fields }: any) =>
      Promise.resolve()
        .then(() => desk[name as 'look'](order, fields))
        .catch(({ message }) => Promise.reject(message));
    return [name, tool({ description, inputSchema: jsonSchema(parameters), execute })];
  });
  const { name, schema } = agentOf(Reporter).output!.request;
  const offer = typed
    ? { output: Output.object({ name, schema: jsonSchema(schema) }) }
    : { tools: Object.fromEntries(tools) };
  const messages: ModelMessage[] = [];
  for (const { picture } of turns) {
    const pictures = picture ? [{ type: 'file', data: GREEN_PNG, mediaType: 'image/png' } as const] : [];
    messages.push({ role: 'user', content: [{ type: 'text', text: QUESTION }, ...pictures] });
    const settings = { reasoning: effort, maxOutputTokens, stopWhen: stepCountIs(9), maxRetries: 0, providerOptions };
    const result = await generateText({ model, instructions, messages, ...settings, ...(offer as object) });
    messages.push(...result.responseMessages);
  }
}

/** Each place where two bodies differ, as `path: ours | theirs`. */
function differences(ours: any, theirs: any, path = ''): string[] {
  if (JSON.stringify(ours) === JSON.stringify(theirs)) return [];
  const isNested = (value: unknown) => typeof value === 'object' && value !== null;
  if (!isNested(ours) || !isNested(theirs)) return [`${path}: ${JSON.stringify(ours)} | ${JSON.stringify(theirs)}`];
  const keys = [...new Set([...Object.keys(ours), ...Object.keys(theirs)])];
  return keys.flatMap((key) =>
    differences(ours[key], theirs[key], Array.isArray(ours) ? `${path}[]` : `${path}.${key}`),
  );
}

const seen = new Set<object>();
const collected = new BodyCollection();

/** The other providers' APIs only resemble OpenAI's, and Vertex has its own envelope around Anthropic's. */
const hasVendorTypes = ({ title }: Target) => /^(anthropic|bedrock|google|vertex gemini|openai|azure)/.test(title);

beforeAll(() => {
  jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
});

it.each(TARGETS)("sends $title what the AI SDK's loop does", async (target) => {
  const unexplained = new Set<string>();
  for (const sample of SAMPLES) {
    const ours = serveTarget(target, scriptOf(sample));
    const theirs = serveTarget(target, scriptOf(sample), { lenient: true });
    await throughToolhand(ours.model, sample);
    await throughAiSdk(theirs.model, sample, target.wire === 'responses' ? NOT_STORED : undefined);
    [...ours.bodies, ...theirs.bodies].forEach(joinText);
    expect(ours.faults).toEqual([]);
    for (const body of hasVendorTypes(target) ? ours.bodies : [])
      collected.add(target.wire as 'chat', target.title, body);
    for (const difference of differences(ours.bodies, theirs.bodies)) {
      const known = DIFFERENCES.find(({ path, on }) => on.test(target.title) && path.test(difference));
      if (known) seen.add(known);
      else unexplained.add(difference.slice(0, 220));
    }
  }
  expect([...unexplained]).toEqual([]);
});

it('lists no difference that does not occur', () => {
  expect(DIFFERENCES.filter((difference) => !seen.has(difference))).toEqual([]);
});

it("sends bodies that compile against the vendors' types, also from openai()", async () => {
  for (const api of ['responses', 'chat'] as const) {
    for (const sample of SAMPLES) {
      const { fetch, bodies } = serveWire(
        api,
        'gpt-5.6-terra',
        scriptOf({ ...sample, effort: api === 'chat' ? undefined : sample.effort }),
      );
      await throughToolhand(
        openai('gpt-5.6-terra', { api, fetch, apiKey: KEY, baseURL: 'https://api.openai.com/v1' }),
        sample,
      );
      for (const body of bodies) collected.add(api, `openai() ${api}`, body);
    }
  }
  expect(collected.wires).toEqual(['chat', 'converse', 'generate', 'messages', 'responses']);
  // These show that the check can fail.
  const thinking = { block_binding: { prefix_mismatch_behavior: 'drop_block' } };
  collected.add('messages', 'wrong', { model: 'claude', max_tokens: 1, messages: [], thinking });
  collected.add('converse', 'wrong', { messages: [{ role: 'user', content: [{ type: 'text', text: 'x' }] }] });
  collected.add('generate', 'wrong', { contents: [{ parts: [{ signature: 'x' }] }] });
  collected.add('chat', 'wrong', { model: 'gpt', messages: [{ role: 'tool', content: 'x' }] });
  collected.add('responses', 'wrong', { model: 'gpt', max_tokens: 1 });
  expect(collected.problems()).toEqual(Array(5).fill(expect.stringMatching(/^wrong: /)));
}, 300_000);
