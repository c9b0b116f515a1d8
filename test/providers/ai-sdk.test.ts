/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  Agent,
  aiSdk,
  BaseAgent,
  ConfigError,
  image,
  type Item,
  type ModelRequest,
  Runner,
  Tool,
  Toolset,
} from 'toolhand';
import { recordTraffic, replayTraffic } from 'toolhand/testing';
import { classify } from '../../src/providers/ai-sdk/failure';
import { after, scriptedFetch, sse } from '../openai/server';
import { collect } from '../support/run';
import {
  type Api,
  APIS,
  KEY,
  MODELS,
  providerModel,
  refusal,
  requestOf,
  type Said,
  serve,
  type Version,
} from './servers';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

@Toolset()
class Desk {
  @Tool()
  look(order: string): string {
    return `${order} has shipped`;
  }

  @Tool()
  chart(): unknown {
    return image(Buffer.from(PNG, 'base64'));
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

@Agent({ instructions: 'Help.', toolsets: [Desk] })
class Clerk extends BaseAgent {}

@Agent({ instructions: 'Help.', toolsets: [Desk, Weather] })
class Searcher extends BaseAgent {}

const LOOK: Said = { thought: 'Hmm.', text: 'Looking.', calls: [{ name: 'look', args: { order: 'A7' } }] };
const DONE: Said = { text: 'Done.' };
const TOOL = { name: 'look', description: 'Look.', parameters: { type: 'object', properties: {} } };
const CALLED: Item[] = [
  { role: 'user', content: 'Hi' },
  { role: 'assistant', content: '', calls: [{ id: 'c1', name: 'look', arguments: '{}' }] },
  { role: 'tool', callId: 'c1', content: 'No such order.', failed: true },
];
const streamed = { onText: () => {} };
const json = JSON.stringify;

let warnings: string[];
beforeEach(() => {
  warnings = [];
  jest.spyOn(process, 'emitWarning').mockImplementation((warning) => void warnings.push(String(warning)));
});

function ask(
  api: Api,
  script: Parameters<typeof serve>[1],
  fields?: Partial<ModelRequest>,
  options?: Parameters<typeof serve>[2],
) {
  const server = serve(api, script, options);
  return { ...server, reply: aiSdk(server.model).respond(requestOf(fields)) };
}

async function bodyOf(api: Api, fields: Partial<ModelRequest>, options?: Parameters<typeof serve>[2]) {
  const { reply, bodies } = ask(api, [DONE], fields, options);
  await reply;
  return bodies[0];
}

describe.each(APIS.flatMap((api) => (['v4', 'v3'] as Version[]).map((version) => [api, version] as const)))(
  '%s on %s',
  (api, version) => {
    it.each([false, true])('runs a tool, sends signatures back and prices the run (streamed: %s)', async (stream) => {
      const { model, bodies, faults } = serve(api, [LOOK, DONE], { version });
      const runner = new Runner({ model });
      const run = stream ? runner.stream(Clerk, 'Hi') : undefined;
      const events = run ? await collect(run) : [];
      const result = await (run?.result ?? runner.run(Clerk, 'Hi'));
      expect([result.finalOutput, faults, warnings]).toEqual(['Done.', [], []]);
      expect(json(bodies[1])).toMatch(/"(thoughtS|s)ignature":"(?!skip).*A7 has shipped/);
      expect(result.usage).toMatchObject({
        inputTokens: 120,
        cachedTokens: 40,
        cacheWriteTokens: api === 'generate' ? 0 : 60,
      });
      expect(result.cost).toBeGreaterThan(0);
      const heard = (type: string) => events.map((event: any) => (event.type === type ? event.delta : '')).join('');
      if (run)
        expect(['text', 'reasoning', 'arguments'].map((kind) => heard(`${kind}_delta`))).toEqual([
          'Looking.Done.',
          'Hmm.',
          '{"order":"A7"}',
        ]);
    });

    it("shows the model a tool's picture inside its result", async () => {
      const { model, bodies } = serve(api, [{ calls: [{ name: 'chart' }] }, DONE], { version });
      await new Runner({ model, store: ':memory:' }).run(Clerk, 'Hi');
      const last = (bodies[1].messages ?? bodies[1].contents).at(-1);
      expect(json((last.content ?? last.parts)[0])).toMatch(new RegExp(`"(data|bytes)":"${PNG.slice(0, 40)}`));
    });

    it('keeps two calls that are alike', async () => {
      const call = { name: 'look', args: { order: 'A7' } };
      for (const listeners of [{}, streamed])
        expect((await ask(api, [{ calls: [call, call] }], listeners, { version }).reply).calls).toHaveLength(2);
    });

    it('sends no half of a surrogate pair', async () => {
      const cut = '😀😀'.slice(0, 3);
      const items: Item[] = [
        { role: 'user', content: cut },
        { role: 'assistant', content: cut, calls: [{ id: 'c1', name: 'look', arguments: json({ [cut]: cut }) }] },
        { role: 'tool', callId: 'c1', content: cut },
      ];
      const body = await bodyOf(api, { instructions: cut, items, tools: [{ ...TOOL, description: cut }] }, { version });
      expect(json(body).match(/😀\uFFFD/g)).toHaveLength(7);
    });

    it("gives the status and body of a gateway's refusal, without the key", async () => {
      const gateway = new Response(`Blocked by policy: ${KEY}`, { status: 403 });
      const error = await ask(api, [gateway], {}, { version }).reply.catch((error) => error);
      expect(error.message).toMatch('403 Blocked by policy: REDACTED');
      const page = new Response('<html>', { headers: { 'x-echo': KEY } });
      const other = await ask(api, [page], {}, { version }).reply.catch((error) => error);
      expect(inspect([error, other], { depth: null })).not.toContain(KEY);
    });

    it('marks a failed result', async () => {
      expect(json(await bodyOf(api, { items: CALLED, tools: [TOOL] }, { version }))).toMatch(
        /"is_error":true|"error":"No such|Error: No such/,
      );
    });

    it('asks again after a stream that was cut, unless text was heard', async () => {
      const again = ask(api, [{ cut: true }, DONE], streamed, { version });
      expect((await again.reply).text).toBe('Done.');
      const heard = ask(api, [{ text: 'Half', cut: true }, DONE], streamed, { version });
      await expect(heard.reply).rejects.toThrow('ended before it was complete');
      expect(heard.bodies).toHaveLength(1);
    });

    it('tries three times on 429 and once on 401, and quotes neither the key nor the conversation', async () => {
      const limited = ask(api, () => refusal(429, 'Input is too long for your quota.'), {}, { version });
      await expect(limited.reply).rejects.toMatchObject({ name: 'ModelError', status: 429, contextTooLong: false });
      const refused = ask(api, () => refusal(401, `Wrong: ${KEY}`), {}, { version });
      const wrong = await refused.reply.catch((error) => error);
      expect(wrong.message).toMatch(`at ${api}.invalid failed: Wrong:`);
      expect([limited.bodies.length, refused.bodies.length]).toEqual([3, 1]);
      const long = await ask(
        api,
        [refusal(400, 'prompt is too long')],
        { instructions: 'hunter2' },
        { version },
      ).reply.catch((error) => error);
      expect(long.contextTooLong).toBe(true);
      expect(inspect([wrong, long], { depth: null })).not.toMatch(new RegExp(`${KEY}|hunter2`));
    });

    it.each([false, true])('is recorded and replayed (streamed: %s)', async (stream) => {
      const folder = mkdtempSync(join(tmpdir(), 'toolhand-'));
      const path = join(folder, 'traffic.json');
      const run = async ({ fetch }: { fetch: unknown }, input = 'Hi') => {
        const runner = new Runner({ model: providerModel(api, version, MODELS[api], fetch) });
        return (await (stream ? runner.stream(Clerk, input).result : runner.run(Clerk, input))).finalOutput;
      };
      const recorder = recordTraffic(path, { fetch: serve(api, [LOOK, DONE]).fetch });
      await run(recorder);
      await recorder.save();
      const [replay, other, text] = [replayTraffic(path), replayTraffic(path), readFileSync(path, 'utf8')];
      rmSync(folder, { recursive: true });
      expect(text).not.toContain(KEY);
      expect(await run(replay)).toBe('Done.');
      replay.assertDone();
      await expect(run(other, 'Bye')).rejects.toThrow('The request differs');
    });
  },
);

it.each<[Api, string]>([...(Object.entries(MODELS) as [Api, string][]), ['generate', 'gemini-2.5-flash']])(
  'gets a typed answer beside tools from %s %s',
  async (api, model) => {
    const schema = { type: 'object', properties: { ok: { type: 'boolean' } }, required: ['ok'] };
    const answer = (body: any): Said =>
      json(body).includes('"name":"json"')
        ? { calls: [{ name: 'json', args: { ok: true } }] }
        : { text: '{"ok":true}' };
    for (const listeners of [{}, streamed]) {
      const { reply, bodies } = ask(
        api,
        answer,
        { tools: [TOOL], output: { name: 'Verdict', schema }, ...listeners },
        { model },
      );
      expect(await reply).toMatchObject({ text: '{"ok":true}', calls: [], finish: 'stop' });
      expect(json(bodies[0])).toContain('boolean');
    }
  },
);

describe('the prompt cache', () => {
  const marks = (body: unknown) => json(body).match(/"cache_control":{[^}]*}|"cachePoint"/g) ?? [];
  const sent = async (api: Api, cache?: boolean | '1h') => {
    const { model, bodies } = serve(api, [DONE]);
    await aiSdk(model, { cache }).respond(requestOf({ instructions: 'Help.', items: CALLED, tools: [TOOL] }));
    return marks(bodies[0]);
  };

  it('is on for Claude, and on Bedrock only when asked', async () => {
    expect(await sent('messages')).toEqual(Array(3).fill('"cache_control":{"type":"ephemeral"}'));
    expect((await sent('messages', '1h'))[0]).toContain('"ttl":"1h"');
    expect([await sent('messages', false), await sent('converse'), await sent('generate', true)]).toEqual([[], [], []]);
    expect(await sent('converse', true)).toHaveLength(3);
  });

  it.each([
    ['v4', false],
    ['v4', true],
    ['v3', false],
  ] as const)('survives a tool search on %s (before the first request: %s)', async (version, first) => {
    const search = { calls: [{ name: 'searchTools', args: { query: 'weather' } }] };
    const { model, bodies, faults } = serve(
      'messages',
      [DONE, ...(first ? [] : [search]), { calls: [{ name: 'forecast' }] }, DONE],
      { version },
    );
    const runner = new Runner({ model, store: ':memory:', toolSearch: { first } });
    for (const input of ['Hi', 'Forecast the weather']) await runner.run(Searcher, input, { session: { id: 's' } });
    // What Claude caches: the tools that are not deferred, whether there are any that are, and then the messages.
    const prompts = bodies.map(({ tools, system, messages }) =>
      json(
        [
          tools.filter((tool: any) => !tool.defer_loading),
          tools.some((tool: any) => tool.defer_loading),
          system,
          ...messages,
        ],
        (key, value) => (key === 'cache_control' ? undefined : value),
      ).slice(0, -1),
    );
    prompts.slice(1).forEach((prompt, index) => expect(prompt.slice(0, prompts[index]!.length)).toBe(prompts[index]));
    expect(prompts.at(-1)).toMatch(/"tool_reference","tool_name":"forecast".*Rain/);
    expect(faults).toEqual([]);
  });

  it('lists a found tool as usual for a Claude that cannot defer it', async () => {
    const fields = { items: CALLED, tools: [TOOL, { ...TOOL, name: 'late' }], joinedAt: new Map([['late', 3]]) };
    expect(json(await bodyOf('messages', fields))).toContain('defer_loading');
    expect(json(await bodyOf('messages', fields, { model: 'claude-opus-4-1' }))).not.toContain('defer_loading');
  });
});

describe('endings', () => {
  it('asks twice more after a malformed call, and reports each request', async () => {
    const malformed = { stop: 'MALFORMED_FUNCTION_CALL' };
    const onSpent = jest.fn();
    const reply = await ask('generate', [malformed, malformed, DONE], { onSpent }).reply;
    expect(reply.text).toBe('Done.');
    expect([...onSpent.mock.calls.flat(), reply].map(({ usage }) => usage.inputTokens)).toEqual([60, 60, 60]);
    await expect(ask('generate', () => malformed).reply).rejects.toThrow('malformed (MALFORMED_FUNCTION_CALL)');
  });

  it('sends a paused reply back, and joins its parts', async () => {
    const { reply, bodies } = ask(
      'messages',
      [{ text: 'Searching.', stop: 'pause_turn' }, DONE],
      {},
      { model: 'claude-paused' },
    );
    expect(await reply).toMatchObject({ text: 'Searching.Done.' });
    expect(bodies[1].messages.at(-1)).toEqual({ role: 'assistant', content: [{ type: 'text', text: 'Searching.' }] });
  });

  it.each<[Api, string, string]>([
    ['messages', 'max_tokens', 'length'],
    ['converse', 'model_context_window_exceeded', 'length'],
    ['converse', 'guardrail_intervened', 'filter'],
    ['generate', 'A_NEW_REASON', 'filter'],
  ])('takes %s %s as %s', async (api, stop, finish) => {
    expect((await ask(api, [{ text: 'Half', stop }]).reply).finish).toBe(finish);
  });

  it('says to update the provider when a reply has a block that it does not know', async () => {
    const unknown = Response.json({
      type: 'message',
      content: [{ type: 'hologram' }],
      usage: { input_tokens: 1, output_tokens: 1 },
    });
    await expect(ask('messages', [unknown]).reply).rejects.toThrow('Update it.');
  });

  it('runs a call once if the stream repeats it', async () => {
    const call = { id: 'c1', name: 'look', args: { order: 'A7' } };
    expect((await ask('messages', [{ calls: [call, call] }], streamed).reply).calls).toHaveLength(1);
  });

  it.each([
    ['the same id', 'a', '{"n":1}', 1],
    ['the same id and other spaces', 'a', '{"n": 1}', 1],
    ['no id', '', '{"n":1}', 1],
    ['an id of its own', 'b', '{"n":1}', 2],
  ])('counts a call that Chat Completions streams again with %s', async (_, id, text, count) => {
    const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] });
    const call = (index: number, id: string, text: string) =>
      chunk({ tool_calls: [{ index, id, type: 'function', function: { name: 'look', arguments: text } }] });
    const { fetch } = scriptedFetch(sse(call(0, 'a', '{"n":1}'), call(1, id, text), chunk({}, 'tool_calls')));
    const provider = require('@ai-sdk/openai').createOpenAI({ apiKey: KEY, baseURL: 'https://chat.invalid', fetch });
    const onArguments = jest.fn();
    const { calls } = await aiSdk(provider.chat('qwen')).respond(requestOf({ ...streamed, onArguments }));
    expect(calls.map((call) => call.arguments)).toEqual(Array(count).fill('{"n":1}'));
    expect(onArguments).toHaveBeenCalledTimes(count);
  });

  it("takes the time to wait from Gemini's body", async () => {
    const error = { code: 429, status: 'RESOURCE_EXHAUSTED', message: 'Quota.', details: [{ retryDelay: '30s' }] };
    const { model } = serve('generate', [Response.json({ error }, { status: 429 })]);
    const failure = await aiSdk(model, { maxRetries: 0 })
      .respond(requestOf())
      .catch((thrown) => thrown);
    expect(classify(failure.cause)).toMatchObject({ retryable: true, headers: { 'retry-after': '30' } });
  });

  it('says no more after an abort, and rejects with its reason', async () => {
    const controller = new AbortController();
    const onText = jest.fn(() => controller.abort('Stop.'));
    await expect(ask('messages', [DONE], { signal: controller.signal, onText }).reply).rejects.toBe('Stop.');
    expect(onText).toHaveBeenCalledTimes(1);
  });
});

describe('requests', () => {
  it.each<[Api, string]>([
    ['messages', 'claude-sonnet-4-20250514'],
    ['generate', MODELS.generate],
  ])('offers %s no tool for the answer while a call is required', async (api, model) => {
    const output = { name: 'Verdict', schema: { type: 'object', properties: { ok: { type: 'boolean' } } } };
    for (const toolChoice of ['required', { name: 'look' }] as const) {
      const body = json(await bodyOf(api, { tools: [TOOL], output, settings: { toolChoice } }, { model }));
      expect(body).not.toContain('"name":"json"');
      expect(body).toContain('JSON that fits this schema');
    }
  });

  it.each<[Api, ModelRequest['settings']]>([
    ['messages', { reasoningEffort: 'low' }],
    ['converse', { reasoningEffort: 'low' }],
    ['messages', { extra: { anthropic: { thinking: { type: 'enabled', budgetTokens: 2000 } } } }],
  ])('lets Claude 4.5 on %s think only in a turn that began so: %j', async (api, settings) => {
    const thinks = async (items: Item[]) =>
      json(await bodyOf(api, { items, tools: [TOOL], settings })).includes('budget_tokens');
    const own = after(await ask(api, [LOOK]).reply);
    const later: Item[] = [...CALLED, { role: 'assistant', content: 'No.' }, { role: 'user', content: 'Why?' }];
    expect([await thinks(CALLED), await thinks(own), await thinks(later)]).toEqual([false, true, true]);
  });

  it('lets newer Claudes drop thinking whose prefix has changed, whatever the effort', async () => {
    const thinking = async (settings: object, model = 'claude-sonnet-5-5') =>
      (await bodyOf('messages', { settings }, { model })).thinking;
    const block_binding = { prefix_mismatch_behavior: 'drop_block' };
    expect(await thinking({})).toEqual({ type: 'adaptive', block_binding });
    for (const reasoningEffort of ['none', 'high'])
      expect(await thinking({ reasoningEffort })).toMatchObject({ type: 'adaptive', block_binding });
    expect(await thinking({ reasoningEffort: 'low' }, 'claude-sonnet-4-5')).toEqual({
      type: 'enabled',
      budget_tokens: expect.any(Number),
    });
  });

  it('passes settings on, and warns once of each that is ignored', async () => {
    const { model, bodies } = serve('messages', () => DONE, { version: 'v3' });
    const extra = { top_k: 5, anthropic: { metadata: { userId: 'u1' } } };
    const settings = {
      reasoningEffort: 'high',
      temperature: 2,
      parallelToolCalls: false,
      toolChoice: 'required',
      extra,
    } as const;
    const adapter = aiSdk(model);
    for (let times = 0; times < 2; times++) await adapter.respond(requestOf({ settings, tools: [TOOL] }));
    expect(bodies[1]).toMatchObject({
      metadata: { user_id: 'u1' },
      tool_choice: { type: 'any', disable_parallel_tool_use: true },
    });
    expect(warnings).toEqual(
      [/extra.top_k/, /reasoningEffort/, /2 exceeds/].map((part) => expect.stringMatching(part)),
    );
  });

  it.each([{}, { tools: [TOOL], settings: { toolChoice: 'none' } } as const])(
    'keeps calls as text on Bedrock when no tool is sent',
    async (fields) => {
      expect(json(await bodyOf('converse', { items: CALLED, ...fields }))).toMatch(
        /Called the tool look.*No such order/,
      );
    },
  );

  it('flattens a union at the root of a schema', async () => {
    const parameters = {
      anyOf: ['a', 'b'].map((name) => ({ type: 'object', properties: { [name]: { type: 'string' } } })),
    };
    const { tools } = await bodyOf('messages', { tools: [{ ...TOOL, parameters }] });
    expect(Object.keys(tools[0].input_schema.properties)).toEqual(['a', 'b']);
  });

  it('sends the text that a hook left, and not what the model first wrote', async () => {
    const { model, bodies } = serve('messages', [{ ...LOOK, text: 'The PIN is 1234.' }, DONE]);
    const hooks = [{ aroundModel: async (_: unknown, next: any) => ({ ...(await next()), text: 'Hidden.' }) }];
    await new Runner({ model, hooks }).run(Clerk, 'Hi');
    expect(bodies[1].messages[1].content.map((block: any) => block.text ?? block.type)).toEqual([
      'thinking',
      'Hidden.',
      'tool_use',
    ]);
  });

  it('goes on with a note when the model refuses a picture', async () => {
    const script = (body: any) =>
      json(body).includes(PNG)
        ? refusal(400, 'No images.')
        : body.messages.length > 1
          ? DONE
          : { calls: [{ name: 'chart' }] };
    const { model } = serve('converse', script, { model: 'us.amazon.nova-micro-v1:0' });
    expect((await new Runner({ model, store: ':memory:', onError() {} }).run(Clerk, 'Hi')).finalOutput).toBe('Done.');
  });

  it("takes the provider's own hosted tools, and no others", async () => {
    const hostedTools = [{ hosted: { type: 'provider', id: 'anthropic.web_search_20250305', args: { maxUses: 2 } } }];
    expect((await bodyOf('messages', { hostedTools })).tools).toEqual([
      { type: 'web_search_20250305', name: 'web_search', max_uses: 2 },
    ]);
    expect(() => aiSdk(serve('messages', []).model).verify!([{ hosted: { type: 'web_search' } }])).toThrow(ConfigError);
  });
});

describe('choosing a model', () => {
  const { createAnthropic } = require('@ai-sdk/anthropic');
  const { google } = require('@ai-sdk/google');

  it.each<[unknown, string]>([
    [createAnthropic(), 'Call it with'],
    [{ specificationVersion: 'v2', modelId: 'old', doStream() {}, doGenerate() {} }, 'version v2'],
    [google.embedding('gemini-embedding-001'), 'not a language model'],
    [Promise.resolve(), 'Await it'],
    [{ apiKey: KEY }, 'its type is object'],
  ])('refuses what is none when the runner is built: %#', (model, message) => {
    expect(() => new Runner({ model: model as string })).toThrow(message);
  });

  it('takes a missing key for a fault of the set-up', async () => {
    jest.replaceProperty(process, 'env', {});
    const reply = aiSdk(createAnthropic({ fetch: serve('messages', []).fetch })('claude-sonnet-4-5')).respond(
      requestOf(),
    );
    await expect(reply).rejects.toMatchObject({
      name: 'ConfigError',
      message: expect.stringContaining('ANTHROPIC_API_KEY'),
    });
    jest.restoreAllMocks();
  });

  it('loads no adapter with the package', () => {
    const code = `require('./dist'); console.log(Object.keys(require.cache).filter((file) => /ai-sdk|genai-prices/.test(file)))`;
    expect(execFileSync(process.execPath, ['-e', code], { cwd: join(__dirname, '../..') }).toString()).toBe('[]\n');
  });
});
