/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* Each provider's package with its current models, over a `fetch` that answers from a script. Nothing is dialled. */
import type { AiSdkModel } from '../../src/model/model';
import { strictProblems } from '../openai/strict-rules';
import { type Api, KEY, refusal, type Said, serve } from './servers';

export type Wire = Api | 'chat' | 'responses' | 'gateway';

export interface Target {
  /** The provider and the model, such as `groq openai/gpt-oss-120b`. */
  title: string;
  wire: Wire;
  name: string;
  create(options: object): AiSdkModel;
}

const from =
  (module: string, factory: string, more = {}, method = 'languageModel') =>
  (name: string, options: object) => {
    const provider = require(module)[factory]({ ...options, ...more });
    return provider[method](name);
  };

const vertexClaude = { project: 'shop', location: 'global', generateAuthToken: async () => KEY };
const local = { name: 'local', baseURL: 'http://127.0.0.1:9/v1' };

const PROVIDERS: [string, Wire, ReturnType<typeof from>, string][] = [
  [
    'anthropic',
    'messages',
    from('@ai-sdk/anthropic', 'createAnthropic'),
    'claude-opus-5-6 claude-sonnet-5-6 claude-fable-5-2 claude-sonnet-5-5 claude-haiku-5-5 claude-sonnet-4-6 claude-haiku-4-5',
  ],
  [
    'vertex',
    'messages',
    from('@ai-sdk/google-vertex/anthropic', 'createVertexAnthropic', vertexClaude),
    'claude-sonnet-5-5',
  ],
  [
    'bedrock',
    'converse',
    from('@ai-sdk/amazon-bedrock', 'createAmazonBedrock', { region: 'us-east-1' }),
    'us.anthropic.claude-sonnet-5-5 us.anthropic.claude-haiku-4-5-20251001-v1:0 us.amazon.nova-pro-v1:0',
  ],
  [
    'google',
    'generate',
    from('@ai-sdk/google', 'createGoogleGenerativeAI'),
    'gemini-4-argon gemini-3.8-flash gemini-2.5-flash',
  ],
  ['vertex', 'generate', from('@ai-sdk/google-vertex', 'createVertex'), 'gemini-3.8-flash'],
  ['openai', 'responses', from('@ai-sdk/openai', 'createOpenAI'), 'gpt-6.1-terra gpt-5.6-terra'],
  ['openai', 'chat', from('@ai-sdk/openai', 'createOpenAI', {}, 'chat'), 'gpt-4.1'],
  ['azure', 'responses', from('@ai-sdk/azure', 'createAzure', { resourceName: 'shop' }), 'gpt-5.6-terra'],
  ['xai', 'responses', from('@ai-sdk/xai', 'createXai'), 'grok-4.7'],
  ['mistral', 'chat', from('@ai-sdk/mistral', 'createMistral'), 'mistral-large-latest'],
  ['groq', 'chat', from('@ai-sdk/groq', 'createGroq'), 'openai/gpt-oss-120b'],
  [
    'openrouter',
    'chat',
    from('@openrouter/ai-sdk-provider', 'createOpenRouter'),
    'openai/gpt-5.6-terra anthropic/claude-sonnet-5.5',
  ],
  ['compatible', 'chat', from('@ai-sdk/openai-compatible', 'createOpenAICompatible', local), 'qwen3'],
  ['gateway', 'gateway', from('@ai-sdk/gateway', 'createGateway'), 'openai/gpt-5.6-terra anthropic/claude-sonnet-5.5'],
];

export const TARGETS: Target[] = PROVIDERS.flatMap(([provider, wire, create, names]) =>
  names
    .split(' ')
    .map((name) => ({ title: `${provider} ${name}`, wire, name, create: (options) => create(name, options) })),
);

export const targetOf = (title: string) => TARGETS.find((target) => target.title === title)!;

type Script = (body: any) => Said | Response;

/** A target's model on a mock of its API. A `lenient` one answers even a request that breaks a rule. */
export function serveTarget({ wire, name, create }: Target, script: Script, { lenient = false } = {}) {
  const server = serveWire(wire, name, script, lenient);
  return { ...server, model: create({ apiKey: KEY, fetch: server.fetch }) };
}

export function serveWire(wire: Wire, model: string, script: Script, lenient = false) {
  if (wire === 'messages' || wire === 'generate' || wire === 'converse') {
    const { fetch, bodies, faults } = serve(wire, script, { model, lenient });
    return { fetch, bodies, faults };
  }
  const bodies: any[] = [];
  const faults: string[] = [];
  const fetch = async (_url: unknown, init?: RequestInit) => {
    const body = JSON.parse(init!.body as string);
    bodies.push(body);
    // The gateway passes a format on to OpenAI in strict mode.
    const viaGateway = model.startsWith('openai/') && { strict: true, ...body.responseFormat };
    const { strict, schema } = body.text?.format ?? body.response_format?.json_schema ?? (viaGateway || {});
    const problems = strict && schema ? strictProblems(schema) : [];
    faults.push(...problems);
    const said = problems.length && !lenient ? refusal(400, problems.join()) : script(body);
    return said instanceof Response ? said : Response.json(REPLIES[wire](said, model, bodies.length));
  };
  return { fetch, bodies, faults };
}

const REPLIES = {
  chat: ({ text, thought, calls = [] }: Said, model: string) => ({
    id: 'c',
    object: 'chat.completion',
    created: 1,
    model,
    choices: [
      {
        index: 0,
        finish_reason: calls.length ? 'tool_calls' : 'stop',
        message: {
          role: 'assistant',
          content: text ?? null,
          reasoning_content: thought,
          tool_calls: calls.length
            ? calls.map(({ id = 'call00001', name, args = {} }) => ({
                id,
                type: 'function',
                function: { name, arguments: JSON.stringify(args) },
              }))
            : undefined,
        },
      },
    ],
    usage: { prompt_tokens: 60, completion_tokens: 5, total_tokens: 65 },
  }),

  responses: ({ text, thought, calls = [] }: Said, model: string, count: number) => ({
    id: `resp_${count}`,
    object: 'response',
    created_at: 1,
    model,
    status: 'completed',
    output: [
      thought && {
        type: 'reasoning',
        id: `rs_${count}`,
        summary: [{ type: 'summary_text', text: thought }],
        encrypted_content: 'sealed',
        status: 'completed',
      },
      text && {
        type: 'message',
        id: `msg_${count}`,
        role: 'assistant',
        status: 'completed',
        content: [{ type: 'output_text', text, annotations: [] }],
      },
      ...calls.map(({ id = 'call00001', name, args = {} }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify(args),
        status: 'completed',
      })),
    ].filter(Boolean),
    usage: { input_tokens: 60, output_tokens: 5, total_tokens: 65 },
  }),

  gateway: ({ text, thought, calls = [] }: Said) => ({
    content: [
      thought && { type: 'reasoning', text: thought, providerMetadata: { anthropic: { signature: 'signed' } } },
      text && { type: 'text', text },
      ...calls.map(({ id = 'call00001', name, args = {} }) => ({
        type: 'tool-call',
        toolCallId: id,
        toolName: name,
        input: JSON.stringify(args),
      })),
    ].filter(Boolean),
    finishReason: calls.length ? { unified: 'tool-calls', raw: 'tool_use' } : { unified: 'stop', raw: 'end_turn' },
    usage: { inputTokens: { total: 60 }, outputTokens: { total: 5 } },
  }),
};
