/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* The real provider packages over a `fetch` that speaks each API and refuses what it would. Nothing is dialled. */
import { crc32 } from 'node:zlib';
import type { AiSdkModel, ModelRequest } from '../../src/model/model';
import * as rules from './rules';

export type Api = 'messages' | 'generate' | 'converse';
export type Version = 'v3' | 'v4';

export interface Said {
  text?: string;
  thought?: string;
  calls?: { id?: string; name: string; args?: object }[];
  /** The API's own stop reason. */
  stop?: string;
  /** The stream ends before its stop reason. */
  cut?: boolean;
}

export const KEY = 'test-Key-0123456789';
export const MODELS: Record<Api, string> = {
  messages: 'claude-sonnet-4-5',
  generate: 'gemini-3-flash-preview',
  converse: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
};
export const APIS = Object.keys(MODELS) as Api[];

export function providerModel(api: Api, version: Version, model: string, fetch: unknown): AiSdkModel {
  const options = { apiKey: KEY, baseURL: `https://${api}.invalid/v1`, region: 'us-east-1', fetch };
  const load = (v4: string, v3: string) => require(version === 'v4' ? `@ai-sdk/${v4}` : `${v3}-v3`);
  if (api === 'messages') return load('anthropic', 'anthropic').createAnthropic(options)(model);
  if (api === 'generate') return load('google', 'google').createGoogleGenerativeAI(options)(model);
  return load('amazon-bedrock', 'bedrock').createAmazonBedrock(options)(model);
}

export const requestOf = (fields: Partial<ModelRequest> = {}): ModelRequest => ({
  instructions: '',
  items: [{ role: 'user', content: 'Hi' }],
  tools: [],
  hostedTools: [],
  settings: {},
  signal: new AbortController().signal,
  ...fields,
});

export function refusal(status: number, message: string, more = {}) {
  const error = { type: 'api_error', code: status, status: 'FAILED', message, ...more };
  return Response.json({ type: 'error', error, message }, { status, headers: { 'retry-after-ms': '1' } });
}

type Script = (Said | Response)[] | ((body: any) => Said | Response);

export function serve(
  api: Api,
  script: Script,
  { version = 'v4' as Version, model = MODELS[api], lenient = false } = {},
) {
  const bodies: any[] = [];
  const faults: string[] = [];
  const fetch = async (url: unknown, init?: RequestInit) => {
    const body = JSON.parse(init!.body as string);
    const before = faults.length;
    bodies.push(body);
    WIRES[api].rules(body, model, (holds, fault) => void (holds || faults.push(`${model}: ${fault}`)));
    if (faults.length > before && !lenient) return refusal(400, faults.at(-1)!);
    const said = Array.isArray(script) ? script[bodies.length - 1]! : script(body);
    if (said instanceof Response) return said;
    const { whole, events } = WIRES[api].reply({ calls: [], ...said }, model);
    if (!body.stream && !/stream/.test(String(url))) return Response.json(whole);
    const sent = said.cut ? events.slice(0, api === 'generate' ? -1 : -2) : events;
    if (api !== 'converse') return new Response(sent.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    const headers = { 'content-type': 'application/vnd.amazon.eventstream' };
    return new Response(Buffer.concat(sent.map(frame)), { headers });
  };
  return { model: providerModel(api, version, model, fetch), fetch, bodies, faults };
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
let made = 0;

type Encode = (said: Said & Required<Pick<Said, 'calls'>>, model: string) => { whole: object; events: object[] };

const messages: Encode = ({ text, thought, calls, stop = calls.length ? 'tool_use' : 'end_turn' }, model) => {
  const content: any[] = [
    ...(thought === undefined ? [] : [{ type: 'thinking', thinking: thought, signature: rules.sign(model, thought) }]),
    ...(text === undefined ? [] : [{ type: 'text', text }]),
    ...calls.map(({ id = `toolu_${++made}`, name, args = {} }) => ({ type: 'tool_use', id, name, input: args })),
  ];
  const usage = { input_tokens: 10, cache_read_input_tokens: 20, cache_creation_input_tokens: 30, output_tokens: 5 };
  const head = { type: 'message', id: 'msg_1', model: `${model}-20250929`, role: 'assistant', usage };
  const blocks = content.flatMap((block, index) => {
    const { type, signature, input } = block;
    const deltas: object[] = input
      ? halves(JSON.stringify(input)).map((partial_json) => ({ type: 'input_json_delta', partial_json }))
      : halves(block[type]).map((piece) => ({ type: `${type}_delta`, [type]: piece }));
    if (signature) deltas.push({ type: 'signature_delta', signature });
    return [
      { type: 'content_block_start', index, content_block: input ? { ...block, input: {} } : { type, [type]: '' } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
  });
  const end = [{ type: 'message_delta', delta: { stop_reason: stop }, usage }, { type: 'message_stop' }];
  return {
    whole: { ...head, content, stop_reason: stop },
    events: [{ type: 'message_start', message: head }, ...blocks, ...end],
  };
};

const generate: Encode = ({ text, thought, calls, stop = 'STOP' }, model) => {
  const thoughtSignature = /^gemini-[3-9]/.test(model) ? rules.sign(model, '') : undefined;
  const parts = [
    ...(thought ? [{ text: thought, thought: true }] : []),
    ...(text ? halves(text).map((piece) => ({ text: piece })) : []),
    ...calls.map(({ id, name, args = {} }, index) => ({
      functionCall: { id, name, args },
      ...(!index && { thoughtSignature }),
    })),
  ];
  const usageMetadata = { promptTokenCount: 60, cachedContentTokenCount: 20, candidatesTokenCount: 5 };
  const chunk = (parts: object[], finishReason?: string) => ({
    candidates: [{ content: { role: 'model', parts }, finishReason }],
    usageMetadata,
  });
  return { whole: chunk(parts, stop), events: [...parts.map((part) => chunk([part])), chunk([], stop)] };
};

const converse: Encode = ({ text, thought, calls, stop = calls.length ? 'tool_use' : 'end_turn' }, model) => {
  const signature = model.includes('claude') ? rules.sign(model, thought ?? '') : undefined;
  const content: any[] = [
    ...(thought ? [{ reasoningContent: { reasoningText: { text: thought, signature } } }] : []),
    ...(text === undefined ? [] : [{ text }]),
    ...calls.map(({ id = `tooluse_${++made}`, name, args = {} }) => ({
      toolUse: { toolUseId: id, name, input: args },
    })),
  ];
  const usage = {
    inputTokens: 10,
    cacheReadInputTokens: 20,
    cacheWriteInputTokens: 30,
    outputTokens: 5,
    totalTokens: 65,
  };
  const blocks = content.flatMap(({ toolUse, text }, contentBlockIndex) => {
    const deltas = toolUse
      ? halves(JSON.stringify(toolUse.input)).map((input) => ({ toolUse: { input } }))
      : text === undefined
        ? [{ reasoningContent: { text: thought } }, ...(signature ? [{ reasoningContent: { signature } }] : [])]
        : halves(text).map((piece) => ({ text: piece }));
    return [
      ...(toolUse ? [{ contentBlockStart: { contentBlockIndex, start: { toolUse } } }] : []),
      ...deltas.map((delta) => ({ contentBlockDelta: { contentBlockIndex, delta } })),
      { contentBlockStop: { contentBlockIndex } },
    ];
  });
  return {
    whole: { output: { message: { role: 'assistant', content } }, stopReason: stop, usage },
    events: [
      { messageStart: { role: 'assistant' } },
      ...blocks,
      { messageStop: { stopReason: stop } },
      { metadata: { usage } },
    ],
  };
};

/** One message of AWS's binary event stream. */
function frame(event: object) {
  const [type, payload] = Object.entries(event)[0]!;
  const u32 = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const header = (name: string, value: string) => [
    name.length,
    ...Buffer.from(name),
    7,
    0,
    value.length,
    ...Buffer.from(value),
  ];
  const headers = Buffer.from([...header(':event-type', type), ...header(':message-type', 'event')]);
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([u32(16 + headers.length + body.length), u32(headers.length)]);
  const message = Buffer.concat([prelude, u32(crc32(prelude)), headers, body]);
  return Buffer.concat([message, u32(crc32(message))]);
}

const WIRES = {
  messages: { rules: rules.anthropic, reply: messages },
  generate: { rules: rules.gemini, reply: generate },
  converse: { rules: rules.bedrock, reply: converse },
};
