/* eslint-disable @typescript-eslint/no-explicit-any -- The recordings are any JSON. */
/* Recorded replies of Anthropic, Gemini and Bedrock, and follow-ups that they accepted, through the real providers. */
import { readdirSync, readFileSync } from 'node:fs';
import { aiSdk, type Item, ModelError, type ModelReply } from 'toolhand';
import { addUsage, NO_USAGE } from '../../src/core/items';
import { type Api, MODELS, providerModel, requestOf, type Version } from '../providers/servers';
import { dataPath } from './request-checker';

const read = (...path: string[]) => JSON.parse(readFileSync(dataPath('wire-providers', ...path), 'utf8'));
const names = (folder: string) => readdirSync(dataPath('wire-providers', folder));
const spec = (name: string) => ({ name, description: '', parameters: { type: 'object', properties: {} } });
beforeAll(() => void jest.spyOn(process, 'emitWarning').mockImplementation(() => {}));

/** A model that gets one recorded reply, and gives the body that it would send after that. */
function replaying(api: Api, version: Version, name: string, reply: () => Response) {
  let sent: any;
  const fetch = async (_: unknown, init: RequestInit) => ((sent = JSON.parse(init.body as string)), reply());
  const model = aiSdk(providerModel(api, version, name, fetch), { maxRetries: 0 });
  const followUp = async (first: string, { text, calls, echo }: ModelReply, next: string[], more = {}) => {
    const results = calls.map(({ id }, index): Item => ({ role: 'tool', callId: id, content: next[index] ?? 'ok' }));
    const items: Item[] = [
      { role: 'user', content: first },
      { role: 'assistant', content: text, calls, echo: echo && JSON.parse(JSON.stringify(echo)) },
      ...(calls.length ? results : [{ role: 'user', content: next[0] ?? 'Go on' } as const]),
    ];
    sent = undefined;
    await model.respond(requestOf({ items, tools: calls.map(({ name }) => spec(name)), ...more })).catch(() => {});
    return sent;
  };
  return { model, followUp };
}

/** The ways in which the adapter's reading differs from the recording's. */
async function differences(file: string, version: Version): Promise<string[]> {
  const { api, model: name, stream, status, contentType, body, bodyEncoding, expected } = read('cases', file);
  const response = () =>
    new Response(Buffer.from(body, bodyEncoding), { status, headers: { 'content-type': contentType } });
  const { model, followUp } = replaying(api, version, name ?? MODELS[api as Api], response);
  const heard = { text: '', reasoning: '', args: [] as string[] };
  const listeners = stream && {
    onText: (delta: string) => (heard.text += delta),
    onReasoning: (delta: string) => (heard.reasoning += delta),
    onArguments: ({ index, delta }: any) => (heard.args[index] = (heard.args[index] ?? '') + delta),
  };
  const reply = await model.respond(requestOf({ ...listeners })).catch((error: Error) => error);
  if (reply instanceof Error) {
    return reply instanceof ModelError && reply.status === status && reply.message.includes(expected.error)
      ? []
      : [reply.message];
  }
  const { inputTokens, outputTokens, cachedTokens, cacheWriteTokens, reasoningTokens } = addUsage(
    NO_USAGE,
    reply.usage,
  );
  const { input, output, cacheRead, cacheWrite, reasoning } = expected.usage;
  const cut = /max_tokens/i.test(expected.finish)
    ? 'length'
    : (expected.blocked ?? /SAFETY|ARMOR/.test(expected.finish)) && 'filter';
  const next = JSON.stringify(await followUp('Hi', reply, []));
  const pairs: Record<string, [unknown, unknown]> = {
    text: [reply.text, expected.text],
    calls: [
      reply.calls.map((call) => ({ name: call.name, arguments: JSON.parse(call.arguments) })),
      expected.toolCalls,
    ],
    usage: [
      [inputTokens, outputTokens, cachedTokens, cacheWriteTokens, reasoningTokens],
      [input, output, cacheRead, cacheWrite, reasoning].map((count) => count ?? 0),
    ],
    finish: [reply.finish, cut || 'stop'],
    refusal: [reply.refusal, expected.refusal === '' ? 'The model gave no reason.' : expected.refusal],
    signatures: [(expected.signatures ?? []).filter((tail: string) => !next?.includes(tail)), []],
    followUp: [!!next, true],
    heard: [
      stream && heard,
      stream && {
        text: expected.text,
        reasoning: expected.reasoning ?? '',
        args: reply.calls.map((call) => call.arguments),
      },
    ],
  };
  return Object.keys(pairs).filter((key) => JSON.stringify(pairs[key]![0]) !== JSON.stringify(pairs[key]![1]));
}

const MISSED = {
  // The provider drops the signature on the code that Gemini ran.
  'generate-gemini-code-execution-sse.json': ['signatures'],
  // The provider also counts the tokens of the server's own summary.
  'messages-anthropic-compaction-cache-sse.json': ['usage'],
};

/** V3 does not count the input of Gemini's own tools. */
const MISSED_BY_V3 = {
  'generate-gemini-code-execution-sse.json': ['usage', 'signatures'],
  'generate-gemini-url-context-json.json': ['usage'],
  'generate-gemini-url-context-sse.json': ['usage'],
};

it.each<[Version, object]>([
  ['v4', MISSED],
  ['v3', { ...MISSED, ...MISSED_BY_V3 }],
])('reads the 60 recorded replies on %s, but for those that the provider reads otherwise', async (version, known) => {
  const missed: Record<string, string[]> = {};
  expect(names('cases')).toHaveLength(60);
  for (const file of names('cases')) {
    const found = await differences(file, version);
    if (found.length) missed[file] = found;
  }
  expect(missed).toEqual(known);
});

/** A body's turns, less what two clients may write differently: marks, defaults, and the key of a Gemini result. */
function turnsOf(body: any): unknown {
  return JSON.parse(JSON.stringify(body.messages ?? body.contents), (key, value) => {
    if (key === 'cache_control' || (key === 'is_error' && !value) || (key === 'status' && value === 'success'))
      return undefined;
    return key === 'response' ? (value.return_value ?? value.content) : value;
  });
}

const REPLY_OF: Record<string, (turn: any) => object> = {
  messages: ({ content }) => ({
    type: 'message',
    content,
    stop_reason: 'end_turn',
    usage: { input_tokens: 1, output_tokens: 1 },
  }),
  generate: (content) => ({ candidates: [{ content, finishReason: 'STOP' }] }),
  converse: (message) => ({
    output: { message },
    stopReason: 'end_turn',
    usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 },
  }),
};

describe.each<Version>(['v4', 'v3'])('on %s', (version) => {
  it.each(names('accepted'))('builds the follow-up %s from the reply in it', async (file) => {
    const { request } = read('accepted', file);
    const api = file.split('-')[0] as Api;
    const [first, answered, last] = request.messages ?? request.contents;
    const blocks = (turn: any): any[] => turn.content ?? turn.parts;
    // One conversation began with empty text, which the adapter never sends.
    blocks(first)[0].text ||= 'Go';
    const next = blocks(last).map(
      (block) =>
        block.text ??
        block.content ??
        block.toolResult?.content[0].text ??
        block.functionResponse.response.return_value,
    );
    const { model, followUp } = replaying(api, version, request.model ?? MODELS[api], () =>
      Response.json(REPLY_OF[api]!(answered)),
    );
    const sent = await followUp(blocks(first)[0].text, await model.respond(requestOf()), next);
    expect(turnsOf(sent)).toEqual(turnsOf(request));
  });
});
