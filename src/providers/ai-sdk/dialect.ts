import type { AiSdkOptions } from '../choose';
import type { ByProvider, LanguageModel } from './spec';

/** What a provider and its model need that the AI SDK's interface does not hide. */
export interface Dialect {
  /** As the price list names it. */
  readonly provider: string;
  /** Marks the replies whose reasoning and signatures may go back to this model. */
  readonly source: string;
  readonly baseURL: URL | undefined;
  readonly v4: boolean;
  readonly claude: boolean;
  /** Bedrock's Converse API. */
  readonly converse: boolean;
  /** Probably Chat Completions, whose servers may stream a call twice. */
  readonly chat: boolean;
  /** An ending that the provider's package does not know means that the reply was cut short. */
  readonly strictEndings: boolean;
  /** The options of a message that ends a cached prefix. */
  readonly cacheMark: ByProvider | undefined;
  /** A tool can be declared at its place in the history. */
  readonly joinsTools: boolean;
  /** A tool's examples have a field of their own. */
  readonly takesExamples: boolean;
  /** Thinking is refused once anything before it has changed, unless the API is asked to drop it. */
  readonly bindsThinking: boolean;
  /** Thinking is refused in a turn that began without it. */
  readonly thinksFirst: boolean;
  readonly marksFailures: boolean;
  /** A user's turn cannot follow a result. */
  readonly resultsAlone: boolean;
  /** A call's id is nine letters or digits. */
  readonly shortIds: boolean;
  /** Media can go inside a result. Other providers would send it as base64 text. */
  readonly mediaInResults: boolean;
  /** Which of the usual types of media the model takes. */
  readonly sees: RegExp;
  /** A tool's name as the API takes it. */
  readonly toolName: (name: string) => string;
}

const PRICE_LIST_IDS: readonly (readonly [RegExp, string])[] = [
  [/bedrock/, 'aws'],
  [/^google|vertex/, 'google'],
  [/^xai/, 'x-ai'],
  [/^togetherai/, 'together'],
];

export function dialectOf(model: LanguageModel, { cache }: AiSdkOptions): Dialect {
  const { provider, modelId } = model;
  const v4 = model.specificationVersion === 'v4';
  const converse = provider === 'amazon-bedrock';
  const messages = provider.includes('anthropic');
  const claude = /claude/i.test(modelId);
  const gemini = !messages && (/^google|vertex/.test(provider) || /gemini/i.test(modelId));
  const mistral = /[sx]tral/i.test(modelId);
  const ttl = cache === '1h' ? { ttl: cache } : {};
  // Bedrock's provider sends the mark to any model, and those that have no cache refuse it.
  const cacheMark = converse
    ? cache && { bedrock: { cachePoint: { type: 'default', ...ttl } } }
    : (cache ?? (messages || claude)) && { anthropic: { cacheControl: { type: 'ephemeral', ...ttl } } };
  const baseURL = baseUrlOf(model);
  return {
    provider: PRICE_LIST_IDS.find(([name]) => name.test(provider))?.[1] ?? provider.split('.')[0]!,
    source: `ai-sdk ${provider} ${baseURL?.host ?? ''} ${modelId}`,
    baseURL,
    v4,
    claude,
    converse,
    chat: /\.chat$|^openrouter/.test(provider),
    strictEndings: messages || gemini || converse,
    cacheMark: cacheMark || undefined,
    joinsTools: !!cacheMark && provider === 'anthropic.messages' && /^claude-[a-z]+-(4-[5-9]|[5-9])\b/.test(modelId),
    takesExamples: provider === 'anthropic.messages' && claude,
    bindsThinking: !converse && /claude-((opus|sonnet)-5[-.][56]|fable-5[-.][12])\b/.test(modelId),
    thinksFirst: /claude-(3[-.]7|[a-z]+-4(?![-.][6-9]))/.test(modelId),
    marksFailures: messages || (gemini && v4),
    resultsAlone: mistral || /llama/i.test(modelId),
    shortIds: mistral,
    mediaInResults:
      messages || /^google|^gateway$|\.responses$/.test(provider) || (converse && (claude || modelId.includes('nova'))),
    sees: gemini ? /^(?!image\/gif)/ : /^/,
    toolName: gemini ? (name) => (/^[a-z_]/i.test(name) ? name : `tool__${name}`) : (name) => name,
  };
}

function baseUrlOf({ config, modelId }: LanguageModel): URL | undefined {
  const given = config?.baseURL ?? config?.baseUrl ?? config?.url;
  try {
    return new URL(
      (typeof given === 'function' ? Reflect.apply(given, config, [{ path: '', modelId }]) : given) as string,
    );
  } catch {
    return undefined; // A setting that is missing fails the request, in the provider's own words.
  }
}
