import { ConfigError } from '../../core/errors';
import type { MediaLimits } from './media-window';
import type { Fields } from './types';

/** What a server and its model take, and what they need. Both `openai()` and the AI SDK adapter read these. */
export interface Capabilities extends MediaLimits {
  /** The server's id in the price list, where it has one. */
  readonly provider: string;
  readonly api: 'chat' | 'responses';
  /** On Chat Completions, takes `store` and wants `max_completion_tokens`. */
  readonly official: boolean;
  readonly strict: boolean;
  /** Refuses tools of which only some are strict. */
  readonly uniformStrict: boolean;
  /** When it obeys an output format: beside tools too, only without them, or never. */
  readonly format: 'always' | 'alone' | 'never';
  /** Needs one system message at most, and then user and assistant in turn. */
  readonly alternates: boolean;
  /** The call ids that it takes. */
  readonly callId: RegExp;
  readonly streamOptions: boolean;
  readonly toolChoice: boolean;
  /** Takes a tool's definition at a place in the input. */
  readonly additionalTools: boolean;
  /** The media types that its models may take. The runner leaves out what one of them refuses after all. */
  readonly sees: RegExp;
  /** Follows `$ref` in a schema. */
  readonly references: boolean;
  /** Takes a list as a schema's `type`. */
  readonly typeLists: boolean;
  /** Takes any property name in a tool's schema. */
  readonly anyPropertyName: boolean;
  /** Fields to add to a turn with calls that another model wrote, in place of the reasoning that this server requires. */
  readonly turnNeeds?: Fields;
  /** The same for the `extra_content` of its first call. */
  readonly callNeeds?: Fields;
  /** It silently drops messages when a request is longer than its window, which may be as small as this. */
  readonly silentWindow?: number;
}

/** The plainest request, which is what a server gets unless more is known. */
export const PLAIN: Capabilities = {
  provider: 'openai-compatible',
  api: 'chat',
  official: false,
  strict: false,
  uniformStrict: false,
  format: 'alone',
  alternates: true,
  callId: /^/,
  streamOptions: true,
  toolChoice: true,
  additionalTools: false,
  sees: /^/,
  references: true,
  typeLists: true,
  anyPropertyName: true,
  maxPictures: 100,
  maxDocuments: Infinity,
};

const IMAGES = /^image\//;
const NOTHING = /^$/;
const SHORT_ID = /^.{1,40}$/;
const OFFICIAL = { official: true, strict: true, format: 'always', alternates: false, callId: SHORT_ID } as const;
/** Past 20 pictures, Claude refuses any that is over 2,000 pixels a side, as most screenshots are. */
const CLAUDE = { format: 'never', callId: /^[\w-]{1,64}$/, anyPropertyName: false, maxPictures: 20 } as const;
const MISTRAL = { callId: /^[a-zA-Z0-9]{9}$/ } as const;
const DEEPSEEK = { format: 'never', turnNeeds: { reasoning_content: '' } } as const;
const OLLAMA = { sees: IMAGES, references: false, toolChoice: false } as const;

/** Each server by its provider's name: a pattern for its host and port, and how it differs from `PLAIN`. */
const SERVERS = {
  openai: [/(^|\.)api\.openai\.com$/, { ...OFFICIAL, api: 'responses' }],
  azure: [
    /\.(openai|cognitiveservices|services\.ai|api\.cognitive)\.(azure|microsoft)\.(com|us|cn)$|\.azure-api\.net$/,
    { ...OFFICIAL, maxPictures: 50 },
  ],
  anthropic: [/^api\.anthropic\.com$/, { ...CLAUDE, sees: IMAGES }],
  google: [/\.googleapis\.com$/, { sees: IMAGES, typeLists: false }],
  mistral: [/\.mistral\.ai$/, { ...MISTRAL, sees: IMAGES, streamOptions: false, maxPictures: 8 }],
  groq: [/^api\.groq\.com$/, { format: 'never', sees: IMAGES, maxPictures: 5 }],
  cerebras: [/^api\.cerebras\.ai$/, { uniformStrict: true, sees: IMAGES }],
  deepseek: [/^api\.deepseek\.com$/, { ...DEEPSEEK, sees: NOTHING }],
  ollama: [/:11434$|^ollama(:\d+)?$/, { ...OLLAMA, silentWindow: 4096 }],
  'ollama-cloud': [/^ollama\.com$/, OLLAMA],
  aws: [/^bedrock-[\w.-]+\.(amazonaws\.com|api\.aws)$/, { maxPictures: 20, maxDocuments: 5 }],
  baseten: [/\.baseten\.co$/],
  cloudflare: [/^api\.cloudflare\.com$/],
  cohere: [/^api\.cohere\.(ai|com)$/],
  databricks: [/\.(databricks\.com|azuredatabricks\.net)$/],
  fireworks: [/^api\.fireworks\.ai$/],
  'github-copilot': [/\.githubcopilot\.com$/],
  huggingface: [/^router\.huggingface\.co$/],
  minimax: [/^api\.minimaxi?\.(com|io)$/],
  moonshotai: [/^api\.moonshot\.(ai|cn)$/],
  novita: [/^api\.novita\.ai$/],
  openrouter: [/(^|\.)openrouter\.ai$/],
  ovhcloud: [/\.ai\.cloud\.ovh\.net$/],
  perplexity: [/^api\.perplexity\.ai$/],
  together: [/^api\.together\.(xyz|ai)$/],
  'x-ai': [/^api\.x\.ai$/],
  zai: [/^api\.z\.ai$/],
  zhipuai: [/^open\.bigmodel\.cn$/],
} satisfies Record<string, readonly [RegExp, Partial<Capabilities>?]>;

export type ServerName = keyof typeof SERVERS;

/** Capabilities that depend on the model. Each pattern is tested on the text `PROVIDER PATH MODEL`. Later rows win. */
const MODELS: readonly (readonly [RegExp, Partial<Capabilities>])[] = [
  [/[ /]gpt-\d\S*$/, { callId: SHORT_ID }],
  [/claude\S*$/i, CLAUDE],
  [/(mi[sx]|minis|devs|codes|magis|pix)tral\S*$/i, MISTRAL],
  [/deepseek-v[4-9]\S*$/i, DEEPSEEK],
  [
    /^google \S+ (?!\S*gemini-[12])/,
    { callNeeds: { google: { thought_signature: 'skip_thought_signature_validator' } } },
  ],
  [/^azure \S*\/v1\/? /, { api: 'responses' }],
  // Azure also hosts other makers' models, each behind its maker's own server.
  [
    /^azure \S+ \S*(tral|deepseek|llama|phi-|grok|kimi|cohere)/i,
    { official: false, strict: false, format: 'never', alternates: true, api: 'chat' },
  ],
  [/^openai \S+ gpt-(4o|4\.1|[5-9])/, { additionalTools: true }],
];

/** Loopback, private and link-local addresses, and names that only a local network resolves. */
const LOCAL_HOST =
  /^(?:(?:0\.0|127\.\d+|10\.\d+|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d+\.\d+|\[(?:::1|f[cde]\w\w:.*)\]|[^.:]+|.+\.(?:localhost|local|internal|lan|svc))$/;

export function isLocal({ hostname }: URL): boolean {
  return LOCAL_HOST.test(hostname);
}

export function isServerName(name: string): name is ServerName {
  return Object.hasOwn(SERVERS, name);
}

export function serverAt({ host }: URL): ServerName | undefined {
  return (Object.keys(SERVERS) as ServerName[]).find((name) => SERVERS[name][0].test(host));
}

export function capabilitiesOf(url: URL, model: string, server = serverAt(url)): Capabilities {
  if (server !== undefined && !isServerName(server)) {
    throw new ConfigError(
      `openai() knows no server ${JSON.stringify(server)}. Use ${Object.keys(SERVERS).join(', ')}.`,
    );
  }
  const capabilities: Capabilities = { ...PLAIN, ...(server && { provider: server, ...SERVERS[server][1] }) };
  const subject = `${capabilities.provider} ${url.pathname} ${model}`;
  return MODELS.reduce((known, [test, more]) => (test.test(subject) ? { ...known, ...more } : known), capabilities);
}
