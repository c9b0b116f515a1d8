/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* An ordinary conversation is accepted the first time, and keeps its cache and its thinking. */
import fc from 'fast-check';
import { Agent, aiSdk, BaseAgent, defineTool, image, type Item, type ModelChoice, openai, Runner } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';
import { z } from 'zod';
import { GREEN_PNG } from '../../src/probe/agents';
import { type MediaEntry, overLimits } from '../../src/providers/shared/media-window';
import { scriptedFetch } from '../openai/server';
import { KEY, providerModel, requestOf, type Said, serve } from './servers';
import { serveTarget, serveWire, TARGETS } from './targets';

const PNG = Buffer.from(GREEN_PNG, 'base64');
const DONE = { text: 'Done.' };
const look = defineTool({ name: 'look', description: 'Look.', execute: () => 'seen' });
const note = defineTool({ name: 'note', description: 'Keep a note.', deferred: true, execute: () => 'kept' });
const SEARCH = { name: 'searchTools', args: { query: 'note' } };

@Agent({ tools: [look, note] })
class Helper extends BaseAgent {}

/** Fails the test if the runner has to recover from a refused request. */
function runnerOn(model: ModelChoice) {
  const onError = jest.fn();
  afterRun.push(() => expect(onError).not.toHaveBeenCalled());
  return new Runner({ model, store: ':memory:', onError });
}
const afterRun: (() => void)[] = [];
afterEach(() => afterRun.splice(0).forEach((check) => check()));
beforeAll(() => void jest.spyOn(process, 'emitWarning').mockImplementation(() => {}));

const claudeSays = (content: object[], more = {}) =>
  Response.json({
    type: 'message',
    content,
    stop_reason: 'tool_use',
    usage: { input_tokens: 1, output_tokens: 1 },
    ...more,
  });
const toolUse = (name: string, input = {}) => ({ type: 'tool_use', id: 'toolu_1', name, input });

describe('typed output beside tools', () => {
  @Agent({ tools: [look] })
  class Filer extends BaseAgent<unknown, { ticketTitle: string; note?: string }> {}

  @Agent({ tools: [look] })
  class Scorer extends BaseAgent<unknown, { scores: Record<string, number> }> {}

  it.each(TARGETS)('works on $title, with an optional field or a record', async (target) => {
    for (const [agent, answer] of [
      [Filer, { ticketTitle: 'Lid' }],
      [Scorer, { scores: { lid: 1 } }],
    ] as const) {
      const { model, bodies, faults } = serveTarget(target, (body): Said => {
        if (bodies.length === 1) return { calls: [{ name: 'look' }] };
        const name = /"name":"(json|final_answer)"/.exec(JSON.stringify(body))?.[1];
        return name ? { calls: [{ id: 'call00002', name, args: answer }] } : { text: JSON.stringify(answer) };
      });
      expect((await runnerOn(model).run(agent as typeof Filer, 'Go')).finalOutput).toEqual(answer);
      expect(faults).toEqual([]);
      expect(JSON.stringify(bodies[0])).toContain(Object.keys(answer)[0]);
      // vLLM never calls a tool once it is given an output format.
      if (target.title.startsWith('compatible')) expect(bodies[0].response_format).toBeUndefined();
    }
  });
});

describe('Claude on Bedrock', () => {
  const bedrock = (model: string, script: Said[] | (() => Response)) =>
    serve('converse', script, { model: `us.anthropic.${model}` });

  it('is given an output limit', async () => {
    const { model, bodies } = bedrock('claude-sonnet-5', [DONE]);
    await runnerOn(model).run(Helper, 'Go');
    expect(bodies[0].inferenceConfig.maxTokens).toBe(64_000);
  });

  it('gets its thinking back only while the tools are the same', async () => {
    const script = [{ thought: 'One.', calls: [{ name: 'look' }] }, { thought: 'Two.', calls: [SEARCH] }, DONE];
    const { model, bodies } = bedrock('claude-opus-5-5', script);
    await runnerOn(model).run(Helper, 'Go');
    expect(bodies.map((body) => JSON.stringify(body).includes('reasoningText'))).toEqual([false, true, false]);
  });

  it('is not forced to call a tool beside a thinking budget', async () => {
    const { model, bodies } = bedrock('claude-haiku-4-5-20251001-v1:0', [DONE]);
    await runnerOn(model).run(Helper, 'Go', { modelSettings: { reasoningEffort: 'low', toolChoice: 'required' } });
    expect(bodies[0]).toMatchObject({
      toolConfig: { toolChoice: { auto: {} } },
      additionalModelRequestFields: { thinking: { type: 'enabled' } },
    });
  });

  it('gets no document in the turn of a result', async () => {
    const { model, bodies } = bedrock('claude-sonnet-4-6', [DONE]);
    const items: Item[] = [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: '', calls: [{ id: 'a', name: 'look', arguments: '{}' }] },
      { role: 'tool', callId: 'a', content: 'Declined.' },
      { role: 'user', content: [{ type: 'file', name: 'bill.pdf', url: 'data:application/pdf;base64,JVBERi0xLjQ=' }] },
    ];
    await aiSdk(model).respond(requestOf({ items, tools: [look] }));
    const kinds = bodies[0].messages.map(({ content }: any) => content.flatMap(Object.keys).join());
    expect(kinds.slice(2)).toEqual(['toolResult', 'text', 'document,text']);
  });

  it('gets blank text back that stood between two pieces of thinking', async () => {
    const thought = (text: string) => ({ reasoningContent: { reasoningText: { text, signature: text } } });
    const content = [
      thought('one'),
      { text: '\n\n' },
      thought('two'),
      { toolUse: { toolUseId: 't1', name: 'look', input: {} } },
    ];
    const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
    const script = [
      Response.json({ output: { message: { role: 'assistant', content } }, stopReason: 'tool_use', usage }),
      DONE,
    ];
    const { model, bodies } = serve('converse', script, { lenient: true });
    await runnerOn(model).run(Helper, 'Go');
    expect(bodies[1].messages[1].content).toEqual(content);
  });
});

describe("Claude's unfinished hosted work", () => {
  @Agent({ tools: [look, note, { hosted: { type: 'provider', id: 'anthropic.web_search_20260209' } }] })
  class Researcher extends BaseAgent {}

  const pending = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: { code: 'search()' } };
  const container = { id: 'container_1', expires_at: '2099-01-01T00:00:00Z' };

  it.each([toolUse('look'), toolUse(SEARCH.name, SEARCH.args)])(
    'goes back with its container and only the result of $name',
    async (used) => {
      const { model, bodies } = serve('messages', [claudeSays([pending, used], { container }), DONE]);
      await runnerOn(model).run(Researcher, 'Go');
      expect(JSON.stringify(bodies[1].container)).toContain('container_1');
      const kinds = bodies[1].messages.map(({ content }: any) => content.map(({ type }: any) => type).join());
      expect(kinds).toEqual(['text', 'server_tool_use,tool_use', 'tool_result']);
    },
  );
});

describe('a property name that Claude refuses', () => {
  const parameters = z.object({ $top: z.number(), page: z.object({ 'page[size]': z.number() }) });
  const list = defineTool({ name: 'list', description: 'List.', parameters, execute: (args) => args });

  @Agent({ tools: [list] })
  class Lister extends BaseAgent {}

  it.each(['messages', 'converse', 'chat'] as const)(
    'goes to %s under an alias, and to the tool as it is',
    async (wire) => {
      const name = 'claude-sonnet-4-6';
      const { fetch, bodies } = serveWire(wire, name, (body) => {
        if (bodies.length > 1) return DONE;
        const [top, size] = JSON.stringify(body).match(/(?<=")(top|page_size)_\w+(?=":)/g)!;
        return { calls: [{ name: 'list', args: { [top!]: 3, page: { [size!]: 9 } } }] };
      });
      const model =
        wire === 'chat'
          ? openai(name, { fetch, apiKey: KEY, baseURL: 'https://api.anthropic.com/v1' })
          : providerModel(wire, 'v4', name, fetch);
      const { calls } = await runnerOn(model).run(Lister, 'Go');
      expect(calls[0]).toMatchObject({ arguments: { $top: 3, page: { 'page[size]': 9 } }, failure: undefined });
      expect(JSON.stringify(bodies)).not.toMatch(/"(\$top|page\[size])":/);
    },
  );
});

describe('many pictures', () => {
  it.each([
    ['small', 0, 45, 3],
    ['large', 2_000_000, 20, 2],
  ])('that are %s leave in batches, and the newest stays', async (_, padding, count, batches) => {
    const shot = defineTool({
      name: 'shot',
      description: 'Shoot.',
      execute: () => image(Buffer.concat([PNG, Buffer.alloc(padding)])),
    });

    @Agent({ tools: [shot] })
    class Clicker extends BaseAgent {}

    const histories: string[] = [];
    const { model, bodies } = serve('messages', (body) => {
      histories.push(
        JSON.stringify(body.messages, (key, value) => (/^(cache_control|data)$/.test(key) ? undefined : value)),
      );
      bodies.length = 0;
      return histories.length <= count ? { calls: [{ name: 'shot' }] } : DONE;
    });
    await runnerOn(model).run(Clicker, 'Go', { maxTurns: 50 });
    const pictures = (json: string) => json.split('"type":"image"').length - 1;
    expect(Math.max(...histories.map(pictures))).toBeLessThanOrEqual(20);
    expect(histories.slice(1).filter((json) => !pictures(JSON.stringify(JSON.parse(json).at(-1))))).toEqual([]);
    expect(histories.filter((json, at) => at && !json.startsWith(histories[at - 1]!.slice(0, -1)))).toHaveLength(
      batches,
    );
  });

  it('never come back once they have left, whatever their sizes', () => {
    const sizes = fc.array(fc.record({ bytes: fc.nat(9_000_000), isPicture: fc.boolean() }), {
      minLength: 1,
      maxLength: 60,
    });
    const property = fc.property(sizes, (given) => {
      const entries = given.map((each, turn): MediaEntry => ({
        ...each,
        turn,
        position: turn,
        index: 0,
        isUpload: false,
      }));
      const limits = { maxPictures: 8, maxDocuments: 5 };
      const dropped = overLimits(entries, limits);
      const kept = entries.filter((entry) => !dropped.includes(entry));
      expect(dropped).toEqual(expect.arrayContaining(overLimits(entries.slice(0, -1), limits)));
      expect(kept).toContain(entries.at(-1));
      expect(kept.filter(({ isPicture }) => isPicture).length).toBeLessThanOrEqual(8);
      expect(kept.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(24_000_000);
    });
    fc.assert(property, { seed: 25 });
  });
});

describe('a generated picture', () => {
  @Agent()
  class Painter extends BaseAgent {}

  const usage = { input_tokens: 1, output_tokens: 1 };
  const fromGemini = {
    candidates: [
      {
        content: { role: 'model', parts: [{ inlineData: { mimeType: 'image/png', data: GREEN_PNG } }] },
        finishReason: 'STOP',
      },
    ],
  };
  const fromResponses = {
    id: 'r',
    created_at: 1,
    model: 'gpt-5.4',
    status: 'completed',
    output: [{ type: 'image_generation_call', id: 'ig_1', status: 'completed', result: GREEN_PNG }],
    usage,
  };
  const images = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${GREEN_PNG}` } }];
  const fromChat = { choices: [{ finish_reason: 'stop', message: { role: 'assistant', content: '', images } }] };
  const own = (api: 'chat' | 'responses') => (fetch: any) =>
    openai('gpt-5.4', { api, fetch, baseURL: 'http://127.0.0.1:9/v1' });

  it.each([
    ['Gemini', fromGemini, (fetch: any) => providerModel('generate', 'v4', 'gemini-2.5-flash-image', fetch)],
    ['Responses', fromResponses, own('responses')],
    ['Chat Completions', fromChat, own('chat')],
  ])('from %s is paid for once, and reaches the result, the log and the next request', async (_, reply, modelOn) => {
    const { fetch, requests } = scriptedFetch(reply);
    const runner = runnerOn(modelOn(fetch));
    const session = { id: 'studio' };
    const { events, result } = await collect(runner, session);
    expect(requests).toHaveLength(1);
    expect(result.media).toMatchObject([{ mimeType: 'image/png', bytes: PNG.length }]);
    expect(Buffer.from((await result.artifacts.load(result.media[0]!.name))!.data)).toEqual(PNG);
    expect(events).toContain(result.media[0]!.name);
    expect(events).not.toContain(GREEN_PNG);
    await runner.run(Painter, 'Now in blue', { session });
    expect(requests[1]!.text).toContain(GREEN_PNG);
  });

  it('is named to the model when a history is passed on without its session', async () => {
    const { fetch, requests } = scriptedFetch(fromChat);
    const runner = runnerOn(own('chat')(fetch));
    const first = await runner.run(Painter, 'Draw');
    await runner.run(Painter, [...first.toInputList(), { role: 'user', content: 'Now in blue' }]);
    expect(requests[1]!.body.messages[1].content).toContain(first.media[0]!.name);
  });

  it('from a delegate reaches the result and the session, and its parent is told', async () => {
    @Agent({ model: own('chat')(scriptedFetch(fromChat).fetch) })
    class Artist extends BaseAgent {}

    @Agent({ delegates: () => [{ agent: Artist, name: 'draw' }] })
    class Editor extends BaseAgent {}

    const model = scriptedModel([call('draw', { input: 'A square' }), 'Drawn.']);
    const runner = runnerOn(model);
    const session = { id: 'studio', userId: 'ada' };
    const { media, calls } = await runner.run(Editor, 'Draw', { session });
    expect(media).toHaveLength(1);
    expect(calls[0]!.output).toContain(media[0]!.name);
    expect(await (await runner.sessions.read(session))!.artifacts.list()).toHaveLength(1);
  });

  async function collect(runner: Runner, session: { id: string }) {
    const result = await runner.run(Painter, 'Draw a green square', { session });
    return { result, events: JSON.stringify(await runner.runs.events(result.runId)) };
  }
});
