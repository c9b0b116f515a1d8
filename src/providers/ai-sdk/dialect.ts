import { type Capabilities, capabilitiesOf, isLocal, isServerName, serverAt } from '../shared/capabilities';
import { type Claude, claudeOf } from '../shared/claude';
import type { MediaSupport } from '../shared/media';
import type { AiSdkOptions } from './options';
import type { ByProvider, LanguageModel } from './spec';

/** The API behind a provider. `messages` is Anthropic's, `converse` Bedrock's and `gateway` Vercel's. */
type Api = 'messages' | 'converse' | 'gemini' | 'responses' | 'chat' | 'gateway' | 'other';

/** The differences between providers and models that the AI SDK's interface leaves to its caller. */
export interface Dialect extends Omit<Capabilities, 'api'>, MediaSupport {
  readonly api: Api;
  /** The start of the provider's own name, such as `openai` for `openai.responses`. */
  readonly vendor: string;
  /** The `source` of this model's echoes. Only replies with this source get their reasoning and signatures sent back. */
  readonly source: string;
  readonly baseURL: URL | undefined;
  /** The API is Chat Completions or Responses. */
  readonly likeOpenAI: boolean;
  /** The model implements version 4 of the AI SDK's specification, and not version 3. */
  readonly v4: boolean;
  readonly claude: Claude | undefined;
  /**
   * Who removes Claude's earlier thinking once the prompt before it has changed. Anthropic's API does so on request, but
   * Bedrock and other routers may refuse that option.
   */
  readonly dropsStaleThinking: 'api' | 'toolhand' | undefined;
  /** A finish reason that the provider's package does not know means that the reply was cut short. */
  readonly strictEndings: boolean;
  /** The options of a message that ends a cached prefix. */
  readonly cacheMark: ByProvider | undefined;
  /** A tool's examples have a field of their own. */
  readonly takesExamples: boolean;
  /** The API has its own mark for a failed call. */
  readonly marksFailures: boolean;
  /** A tool's name as the API takes it. */
  readonly toolName: (name: string) => string;
}

const APIS: readonly (readonly [RegExp, Api])[] = [
  [/^amazon-bedrock$/, 'converse'],
  [/anthropic/, 'messages'],
  [/\.responses$/, 'responses'],
  [/^google\.(?!vertex\.(maas|xai))/, 'gemini'],
  [/\.chat$|^openrouter/, 'chat'],
  [/^gateway$/, 'gateway'],
];

/** Providers whose name differs in the price list. */
const PRICE_LIST_IDS: readonly (readonly [RegExp, string])[] = [
  [/bedrock/, 'aws'],
  [/^google|vertex/, 'google'],
  [/^xai/, 'x-ai'],
  [/^togetherai/, 'together'],
];

export function dialectOf(model: LanguageModel, { cache }: AiSdkOptions): Dialect {
  const { provider, modelId, config } = model;
  const api = APIS.find(([name]) => name.test(provider))?.[1] ?? 'other';
  const v4 = model.specificationVersion === 'v4';
  const isClaude = /claude/i.test(modelId) || config?.modelFamily === 'anthropic';
  const claude = isClaude ? claudeOf(modelId) : undefined;
  const gemini = api === 'gemini' || /gemini/i.test(modelId);
  const baseURL = baseUrlOf(model);
  const source = `ai-sdk ${provider} ${baseURL?.host ?? ''} ${modelId}`;
  const likeOpenAI = api === 'chat' || api === 'responses';
  const shared = sharedCapabilities(model, likeOpenAI, baseURL, isClaude ? 'claude' : modelId);
  const cacheMark = cacheMarkOf(api, isClaude, cache);
  const asksApi = api === 'gateway' || (api === 'messages' && shared.provider !== 'aws');
  return {
    ...shared,
    api,
    vendor: provider.split('.')[0]!,
    source,
    baseURL,
    likeOpenAI,
    v4,
    claude,
    dropsStaleThinking: claude?.bindsThinking ? (asksApi ? 'api' : 'toolhand') : undefined,
    strictEndings: api === 'messages' || api === 'converse' || gemini,
    cacheMark,
    takesExamples: provider === 'anthropic.messages' && isClaude,
    marksFailures: api === 'messages' || (gemini && v4),
    toolName: gemini ? (name) => (/^[a-z_]/i.test(name) ? name : `tool__${name}`) : (name) => name,
    format: formatOf(model, api, claude) ?? shared.format,
    // These providers send an output schema in strict mode, whatever is in it.
    strict: likeOpenAI ? !provider.startsWith('mistral') : api === 'gateway' && !isClaude && !gemini,
    additionalTools: !!cacheMark && provider === 'anthropic.messages' && !!claude?.lateTools,
    alternates: likeOpenAI ? shared.alternates : /[sx]tral|llama/i.test(modelId),
    sees: gemini ? /^(?!image\/gif)/ : /^/,
    // Other providers would send a picture inside a result as base64 text.
    partsInResults: api === 'converse' ? isClaude || modelId.includes('nova') : api !== 'chat' && api !== 'other',
    replaysFilesOf: gemini && !likeOpenAI ? source : undefined,
  };
}

/** The capabilities that `openai()` would assume for the same server and model. */
function sharedCapabilities(
  { provider }: LanguageModel,
  likeOpenAI: boolean,
  baseURL: URL | undefined,
  name: string,
): Capabilities {
  const named = PRICE_LIST_IDS.find(([id]) => id.test(provider))?.[1] ?? provider.split('.')[0]!;
  const atHost = likeOpenAI && baseURL ? serverAt(baseURL) : undefined;
  // OpenAI's package is also used for compatible servers, and the name of a compatible one is the app's choice.
  const isElsewhere = likeOpenAI && baseURL !== undefined && !atHost && (named === 'openai' || isLocal(baseURL));
  const isOtherModel = isElsewhere && named === 'openai' && !/^(gpt-(?!oss)|o\d)/.test(name);
  const server = atHost ?? (isServerName(named) && !isOtherModel ? named : undefined);
  const capabilities = capabilitiesOf(baseURL ?? new URL('about:blank'), name, server);
  return { ...capabilities, provider: atHost ?? (isElsewhere ? 'openai-compatible' : named) };
}

/** When the provider's package can ask for typed output. `undefined` means that the server's capabilities decide. */
function formatOf(model: LanguageModel, api: Api, claude: Claude | undefined): Dialect['format'] | undefined {
  const v4 = model.specificationVersion === 'v4';
  // Such a provider would ask for JSON and leave the schema out.
  if (model.supportsStructuredOutputs === false) return 'never';
  // V3 forces a tool call, which the newest Claudes refuse. So does Bedrock's provider for models that cannot be forced.
  if (api === 'messages' || api === 'converse') return claude && (v4 || !claude.bindsThinking) ? 'always' : 'never';
  if (api === 'gemini') return v4 || !/gemini-[12]/.test(model.modelId) ? 'always' : 'alone';
  return api === 'gateway' && /^(anthropic|google\/gemini|openai\/(?!gpt-oss))/.test(model.modelId)
    ? 'always'
    : undefined;
}

function cacheMarkOf(api: Api, isClaude: boolean, cache: AiSdkOptions['cache']): ByProvider | undefined {
  const ttl = cache === '1h' ? { ttl: cache } : {};
  // Bedrock's provider sends the mark to any model, and those that have no cache refuse it.
  if (api === 'converse') return cache ? { bedrock: { cachePoint: { type: 'default', ...ttl } } } : undefined;
  const isWanted = cache ?? (api === 'messages' || isClaude);
  return isWanted ? { anthropic: { cacheControl: { type: 'ephemeral', ...ttl } } } : undefined;
}

function baseUrlOf({ config, modelId }: LanguageModel): URL | undefined {
  const given = config?.baseURL ?? config?.baseUrl ?? config?.url;
  try {
    return new URL(typeof given === 'function' ? given.call(config, { path: '', modelId }) : given);
  } catch {
    return undefined; // If a setting is missing, the request fails and the provider says which.
  }
}
