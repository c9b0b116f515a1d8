/* eslint-disable @typescript-eslint/no-explicit-any -- It judges any JSON. */
/* Mocks that refuse what each server is reported to refuse. They share nothing with the table in src, and open no socket. */
import { type Api, requestProblems } from './request-checker';

/** Gives a truthy value if the server would refuse the body, or silently get it wrong. */
type Rule = (body: any) => unknown;

export interface MockServer {
  readonly baseURL: string;
  readonly model: string;
  readonly rules: readonly (keyof typeof RULES)[];
  /** The id of its nth call. */
  readonly callId: (count: number) => string;
  /** What its replies carry, and want back, beside text and calls. */
  readonly thinking?: object;
  readonly callThinking?: object;
  /** Its answer to an image, if its model cannot see. */
  readonly blind?: readonly [status: number, message: string];
  /** It answers a request with tools on Chat Completions with a pointer to Responses. */
  readonly toolsNeedResponses?: boolean;
}

const messages = (body: any): any[] => body.messages ?? [];
const roles = (body: any): string => `${messages(body).map(({ role }) => role)},`;
const calls = (body: any): any[] => messages(body).flatMap((message) => message.tool_calls ?? []);
const callTurns = (body: any): any[] => messages(body).filter((message) => message.tool_calls);
const functions = (body: any): any[] => (body.tools ?? []).map((tool: any) => tool.function ?? tool);
const schemas = (body: any): string => JSON.stringify(functions(body).map(({ parameters }) => parameters));
export const partTypes = (body: any): string[] =>
  messages(body).flatMap(({ content }) => (Array.isArray(content) ? content.map(({ type }) => type) : []));

export const RULES = {
  // Routstr/routstr-core 505; Gitlawb/openclaude 739; huggingface/huggingface.js 2268
  store: (body) => 'store' in body,
  // dnakov/anon-kode 53
  'stream options': (body) => body.stream_options,
  // usestrix/strix 1088
  'required without properties': (body) => /"properties":\{\},"required"/.test(schemas(body)),
  // RooCodeInc/Roo-Code 10334
  'mixed strict': (body) => new Set(functions(body).map(({ strict }) => strict)).size > 1,
  // vllm-project/vllm 39929; vercel/ai 16540
  'format beside tools': (body) => body.response_format && body.tools,
  // llm-exe/llm-exe 662; Anthropic's docs
  'any format': (body) => body.response_format,
  // earendil-works/pi 3636
  'calls without reasoning': (body) => callTurns(body).some((turn) => typeof turn.reasoning_content !== 'string'),
  // charmbracelet/crush 1590
  'unknown message fields': (body) =>
    /"(reasoning_content|reasoning_details|extra_content|note|failed|media)":/.test(JSON.stringify(body.messages)),
  // pydantic-ai's Google model
  'a call without a signature': (body) =>
    callTurns(body).some((turn) => !turn.tool_calls[0].extra_content?.google?.thought_signature),
  'a call that opens the history': (body) => /^(system,)*assistant,tool/.test(roles(body)),
  'a list of types': (body) => /"type":\[/.test(schemas(body)),
  // mistralai/mistral-vibe 1075
  'ids other than nine characters': (body) => calls(body).some(({ id }) => !/^[a-zA-Z0-9]{9}$/.test(id)),
  'ids with punctuation': (body) => calls(body).some(({ id }) => !/^[\w-]+$/.test(id)),
  // NousResearch/hermes-agent 84944; 0xPlaygrounds/rig 1130
  'a user after a result': (body) => /tool,(user|system)/.test(roles(body)),
  'an assistant at the end': (body) => !/(user|tool),$/.test(roles(body)),
  'an empty message': (body) =>
    messages(body).some(({ content, tool_calls }) =>
      typeof content === 'string'
        ? !content.trim()
        : content
          ? !content.length || content.some((part: any) => part.text?.trim() === '')
          : !tool_calls,
    ),
  // vllm-project/vllm 41114, 6862; charmbracelet/crush 279
  'a later system message': (body) => /,system/.test(roles(body)),
  'turns that do not alternate': (body) =>
    messages(body)
      .filter(({ role, tool_calls }) => role === 'user' || (role === 'assistant' && !tool_calls))
      .some(({ role }, position) => (role === 'user') !== (position % 2 === 0)),
  'two assistant turns in a row': (body) => roles(body).includes('assistant,assistant'),
  // Ollama's api/types.go
  'a reference': (body) => schemas(body).includes('"$ref"'),
  'a tool choice': (body) => body.tool_choice,
  // langchain-ai/langchainjs 9804
  'a union at the root': (body) =>
    functions(body).some(({ parameters: root }) => root.anyOf ?? root.oneOf ?? root.allOf),
  'a file': (body) => partTypes(body).includes('file'),
  'content in parts': (body) => partTypes(body).length,
} satisfies Record<string, Rule>;

const TEMPLATE = [
  'a later system message',
  'turns that do not alternate',
  'a user after a result',
  'an assistant at the end',
] as const;
const MISTRAL = [
  ...TEMPLATE,
  'ids other than nine characters',
  'an empty message',
  'two assistant turns in a row',
] as const;
const numbered = (count: number) => `call_${count}`;

export const SERVERS = {
  OpenAI: {
    baseURL: 'https://api.openai.com/v1',
    model: 'gpt-5.6-terra',
    rules: ['a union at the root'],
    callId: numbered,
  },
  'Azure, v1': {
    baseURL: 'https://shop.openai.azure.com/openai/v1/',
    model: 'desk',
    rules: ['a union at the root'],
    callId: numbered,
    toolsNeedResponses: true,
  },
  'Azure, Chat Completions': {
    baseURL: 'https://shop.openai.azure.com/openai/deployments/desk',
    model: 'gpt-4.1',
    rules: ['a union at the root'],
    callId: numbered,
  },
  // BerriAI/litellm 34569; maximhq/bifrost 7275
  'a proxy to OpenAI': {
    baseURL: 'https://proxy.example/v1',
    model: 'gpt-5.6',
    rules: ['a union at the root'],
    callId: numbered,
    toolsNeedResponses: true,
  },
  Gemini: {
    baseURL: 'https://generativelanguage.googleapis.com/v1beta/openai/',
    model: 'gemini-3-pro',
    rules: [
      'store',
      'a call without a signature',
      'a call that opens the history',
      'a list of types',
      'an empty message',
      'format beside tools',
      'a file',
    ],
    callId: () => '',
    callThinking: { extra_content: { google: { thought_signature: 'thought of Gemini' } } },
  },
  Mistral: {
    baseURL: 'https://api.mistral.ai/v1',
    model: 'mistral-large-latest',
    rules: [...MISTRAL, 'store', 'stream options', 'unknown message fields'],
    callId: (count) => String(count).padStart(9, 'M'),
  },
  Cerebras: {
    baseURL: 'https://api.cerebras.ai/v1',
    model: 'gpt-oss-120b',
    rules: ['store', 'mixed strict', 'format beside tools', 'unknown message fields'],
    callId: numbered,
    blind: [400, "Content type 'image_url' is not supported by selected model."],
  },
  Groq: {
    baseURL: 'https://api.groq.com/openai/v1',
    model: 'moonshotai/kimi-k2',
    rules: ['required without properties', 'format beside tools', 'unknown message fields', 'a file'],
    callId: (count) => `functions.tool:${count}`,
  },
  DeepSeek: {
    baseURL: 'https://api.deepseek.com',
    model: 'deepseek-v4-pro',
    rules: ['any format', 'calls without reasoning', 'content in parts', 'two assistant turns in a row'],
    callId: numbered,
    thinking: { reasoning_content: 'thought of DeepSeek' },
  },
  Anthropic: {
    baseURL: 'https://api.anthropic.com/v1/',
    model: 'claude-sonnet-4-5',
    rules: [
      'any format',
      'ids with punctuation',
      'an empty message',
      'an assistant at the end',
      'a union at the root',
      'a file',
    ],
    callId: (count) => `toolu_${count}`,
  },
  'vLLM with Qwen': {
    baseURL: 'http://127.0.0.1:8000/v1',
    model: 'Qwen/Qwen3.5-9B',
    rules: [...TEMPLATE, 'format beside tools'],
    callId: (count) => `chatcmpl-tool-${String(count).padStart(60, '0')}`,
    thinking: { reasoning_content: 'thought of vLLM with Qwen' },
  },
  'vLLM with Ministral': {
    baseURL: 'http://127.0.0.1:8000/v1',
    model: 'mistralai/Ministral-3-8B',
    rules: [...MISTRAL, 'format beside tools'],
    callId: (count) => String(count).padStart(9, 'v'),
  },
  'llama.cpp with Gemma': {
    baseURL: 'http://127.0.0.1:8080/v1',
    model: 'local',
    rules: [...TEMPLATE, 'format beside tools'],
    callId: () => 'call_0',
    blind: [500, 'image input is not supported - hint: if this is unexpected, you may need to provide the mmproj'],
  },
  Ollama: {
    baseURL: 'http://127.0.0.1:11434/v1',
    model: 'gemma3',
    rules: [...TEMPLATE, 'format beside tools', 'a reference', 'a tool choice', 'a file'],
    callId: numbered,
    blind: [400, 'this model does not support image input'],
  },
} satisfies Record<string, MockServer>;

export type ServerName = keyof typeof SERVERS;

/** What a server would refuse in a body: by OpenAI's schema, which they all follow, and by its own rules. */
export function refusals(name: ServerName, api: Api, body: any): string[] {
  const { rules, model }: MockServer = SERVERS[name];
  const isOpenAI = /OpenAI|Azure/.test(name);
  const thinkers = [...JSON.stringify(body).matchAll(/thought of ([^"]+)/g)].map(([, thinker]) => thinker);
  return [
    ...requestProblems(api, body).filter((problem) => isOpenAI || problem !== 'call id over 40 characters'),
    ...rules.filter((rule) => (RULES[rule] as Rule)(body)),
    ...(thinkers.some((thinker) => thinker !== name) ? ['foreign reasoning'] : []),
    ...(body.model === model ? [] : ['another model']),
  ];
}
