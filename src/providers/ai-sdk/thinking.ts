/* Claude's rules for thinking that some providers' packages do not apply. */
import { nodeCrypto } from '../../core/ids';
import type { ModelSettings } from '../../model/model';
import { isRecord } from '../../schema/parse';
import type { Dialect } from './dialect';
import type { ByProvider, Message } from './spec';

/** The share of a model's output limit that the AI SDK gives to thinking at each effort. */
const BUDGET_SHARES = { none: 0, minimal: 0.02, low: 0.1, medium: 0.3, high: 0.6, xhigh: 0.9, max: 0.95 };
const MIN_BUDGET = 1024;

/** Bedrock reserves a request's whole `maxTokens` from the account's quota, so the largest limits would throttle it. */
const BEDROCK_MAX_TOKENS = 64_000;

/** The budget of tokens that these settings give to thinking, or 0 if they ask for none or for adaptive thinking. */
export function thinkingBudget({ reasoningEffort = 'none', extra }: ModelSettings, { claude, v4 }: Dialect): number {
  if (!claude) return 0;
  const { anthropic, bedrock, amazonBedrock = bedrock } = (extra ?? {}) as ByProvider;
  const given = (amazonBedrock?.reasoningConfig ?? anthropic?.thinking) as { type?: string; budgetTokens?: number };
  if (given?.type === 'disabled' || given?.type === 'adaptive') return 0;
  if (given?.budgetTokens) return given.budgetTokens;
  if (!v4 || !claude.budgetThinking || reasoningEffort === 'none') return given?.type === 'enabled' ? MIN_BUDGET : 0;
  return Math.max(MIN_BUDGET, Math.round(claude.maxOutputTokens * BUDGET_SHARES[reasoningEffort]));
}

/** Without a limit in the request, Claude on Bedrock stops at 4,096 tokens. The provider adds the budget to this one. */
export function defaultOutputLimit(settings: ModelSettings, dialect: Dialect): number | undefined {
  if (!dialect.claude || dialect.api !== 'converse') return undefined;
  const room = dialect.claude.maxOutputTokens - thinkingBudget(settings, dialect);
  return room > 0 ? Math.min(room, BEDROCK_MAX_TOKENS) : undefined;
}

/** Whether the current turn began with no thinking to send back, as when another model began it. */
export function beganWithoutThinking(prompt: readonly Message[]): boolean {
  const asked = prompt.findLastIndex(({ role }, index) => role === 'user' && prompt[index - 1]?.role !== 'tool');
  const first = prompt[asked + 1];
  return first?.role === 'assistant' && !first.content.some(({ type }) => type === 'reasoning');
}

export function withoutThinking({ extra = {}, ...settings }: ModelSettings): ModelSettings {
  const off = { thinking: undefined, reasoningConfig: undefined };
  const entries = Object.entries(extra).map(([name, own]) => [name, isRecord(own) ? { ...own, ...off } : own] as const);
  return { ...settings, reasoningEffort: undefined, extra: Object.fromEntries(entries) };
}

/**
 * Removes a reply's thinking if the tools or messages before it have changed since it was written.
 * @param setup The tools, and whatever else the request has before its messages.
 * @param prefixes For each reply, the digest of the request that it answered.
 * @returns The digest of this request, to be stored with its reply.
 */
export function dropStaleThinking(
  prompt: readonly Message[],
  setup: unknown,
  prefixes: ReadonlyMap<Message, string>,
): string {
  const hash = nodeCrypto().createHash('sha256').update(JSON.stringify(setup));
  const digest = (): string => hash.copy().digest('base64').slice(0, 16);
  for (const message of prompt) {
    if (message.role === 'assistant' && prefixes.get(message) !== digest()) {
      // OpenRouter repeats the thinking in the options of each call.
      const kept = message.content
        .filter(({ type, text }) => type !== 'reasoning' && (type !== 'text' || text!.trim()))
        .map((part) => (part.providerOptions?.openrouter ? { ...part, providerOptions: undefined } : part));
      message.content.splice(0, message.content.length, ...kept);
    }
    hash.update(JSON.stringify([message.role, message.content]));
  }
  return digest();
}
