import { memo } from '../../core/memo';
import { say as sayOfTools } from '../../core/prompts';
import type { HostedTool, ModelRequest, ModelSettings, ToolSpec } from '../../model/model';
import { objectRoot } from '../../model/root-schema';
import { isRecord } from '../../schema/parse';
import type { Dialect } from './dialect';
import { History, LOADER } from './history';
import { say } from './prompts';
import type { ByProvider, CallOptions, Message } from './spec';

const DEFERRED = { anthropic: { deferLoading: true } };
const DROP_THINKING = { prefixMismatchBehavior: 'drop_block' };

/** The providers whose option for parallel calls is spelt as ours is. */
const TAKES_PARALLEL = /^(openai|azure|mistral|groq)$/;

/** Claude's prompt changes with its first deferred tool, so this one is there before any other joins. */
const LOADER_TOOL = {
  type: 'function',
  name: LOADER,
  description: say.loader,
  inputSchema: { type: 'object', properties: {} },
  providerOptions: DEFERRED,
};

const describe = memo(({ description, parameters }: ToolSpec) =>
  wellFormed({ description, inputSchema: objectRoot(parameters) }),
);

/** The same for a provider that takes examples in a field of their own, and so need not read them in the description. */
const describeWithExamples = memo((tool: ToolSpec) => ({
  ...describe(tool),
  description: wellFormed(tool.description.replace(sayOfTools.examples(tool.examples!), '')),
  inputExamples: wellFormed(tool.examples!.map((json) => ({ input: JSON.parse(json) as unknown }))),
}));

/** The options of `doGenerate` and `doStream` for a request. */
export function callOptions(request: ModelRequest, dialect: Dialect): CallOptions {
  const { output } = request;
  const { toolChoice = 'auto' } = request.settings;
  const joins = dialect.joinsTools ? joinsOf(request) : undefined;
  const joined = new Set([...(joins?.values() ?? [])].flat());
  const tools: object[] = request.tools.map((tool) => ({
    type: 'function',
    name: dialect.toolName(tool.name),
    ...(tool.examples && dialect.takesExamples ? describeWithExamples(tool) : describe(tool)),
    providerOptions: joined.has(tool.name) ? DEFERRED : undefined,
  }));
  if (joins) tools.push(LOADER_TOOL);
  tools.push(...wellFormed(request.hostedTools.map(providerTool)));

  // With no tools to send, Bedrock's provider would delete the calls and their results.
  const asText = dialect.converse && (!tools.length || toolChoice === 'none');
  const prompt = new History(dialect, asText, joins).write(request.instructions, request.items);
  const settings =
    dialect.thinksFirst && beganUnthinking(prompt) ? withoutThinking(request.settings) : request.settings;
  const { reasoningEffort } = settings;
  const choice =
    typeof toolChoice === 'string'
      ? { type: toolChoice }
      : { type: 'tool', toolName: dialect.toolName(toolChoice.name) };
  return {
    prompt: wellFormed(prompt),
    tools: tools.length ? tools : undefined,
    toolChoice: tools.length ? choice : undefined,
    responseFormat: output && { type: 'json', name: output.name, schema: wellFormed(output.schema) },
    temperature: settings.temperature,
    topP: settings.topP,
    maxOutputTokens: settings.maxOutputTokens,
    // The mode that stands in for none on these models cannot drop thinking.
    reasoning: reasoningEffort === 'none' && dialect.bindsThinking ? 'low' : reasoningEffort,
    providerOptions: providerOptions(settings, dialect),
    includeRawChunks: dialect.chat,
    abortSignal: request.signal,
  };
}

/** Half a surrogate pair, as left by cutting a text, makes servers refuse the whole body. */
function wellFormed<Value>(value: Value): Value;
function wellFormed(value: unknown): unknown {
  if (typeof value === 'string') return value.replace(/\p{Surrogate}/gu, '\uFFFD');
  if (Array.isArray(value)) return value.map(wellFormed);
  return isRecord(value) && !(value instanceof URL) ? Object.fromEntries(Object.entries(value).map(wellFormed)) : value;
}

/** Whether the turn that is under way began with no thinking that can go back, as when another model began it. */
function beganUnthinking(prompt: readonly Message[]): boolean {
  const asked = prompt.findLastIndex(({ role }, index) => role === 'user' && prompt[index - 1]?.role !== 'tool');
  const first = prompt[asked + 1];
  return first?.role === 'assistant' && first.content[0]!.type !== 'reasoning';
}

function withoutThinking({ extra = {}, ...settings }: ModelSettings): ModelSettings {
  const off = { thinking: undefined, reasoningConfig: undefined };
  const entries = Object.entries(extra).map(([name, own]) => [name, isRecord(own) ? { ...own, ...off } : own] as const);
  return { ...settings, reasoningEffort: undefined, extra: Object.fromEntries(entries) };
}

/** What to tell the user about settings that the provider would ignore without a word. */
export function ignoredSettings(
  { reasoningEffort, parallelToolCalls, extra = {} }: ModelSettings,
  dialect: Dialect,
): string[] {
  const notes = Object.keys(extra)
    .filter((key) => typeof extra[key] !== 'object' || Array.isArray(extra[key]))
    .map((key) => `extra.${key} is ignored. Put it under the provider's name, as in extra: { anthropic: { … } }.`);
  if (reasoningEffort && !dialect.v4) {
    notes.push("reasoningEffort is ignored by a V3 provider. Update it, or set the provider's own option in extra.");
  }
  if (parallelToolCalls === false && !dialect.claude && !TAKES_PARALLEL.test(dialect.provider)) {
    notes.push('parallelToolCalls is ignored by this provider.');
  }
  return notes;
}

/** The names of the tools that join at each place, or nothing if every tool has to be declared at the start. */
function joinsOf({ joinedAt, tools, items, settings }: ModelRequest): Map<number, string[]> | undefined {
  // For some choices the provider sends only part of the list, and a reference to a missing tool is refused.
  if (!joinedAt || settings.toolChoice === 'none' || typeof settings.toolChoice === 'object') return undefined;
  // With thinking on, the first reply to a user has to begin with it, and a made-up one cannot.
  const thinks = settings.reasoningEffort ?? (settings.extra as ByProvider | undefined)?.anthropic?.thinking;
  const joins = new Map<number, string[]>();
  let deferred = 0;
  for (const { name } of tools) {
    let position = joinedAt.get(name) ?? 0;
    while (position && items[position]?.role === 'tool') position++;
    const before = items[position - 1]?.role;
    if (before !== 'tool' && (before !== 'user' || thinks)) continue;
    joins.set(position, [...(joins.get(position) ?? []), name]);
    deferred++;
  }
  return deferred < tools.length ? joins : undefined;
}

function providerTool({ hosted: { id, name, args = {} } }: HostedTool): object {
  return { type: 'provider', id, name: name ?? String(id).replace(/^[^.]*\.|_\d{8}$/g, ''), args };
}

/** `extra`, over what our own settings and defaults come to. */
function providerOptions({ extra, parallelToolCalls, reasoningEffort }: ModelSettings, dialect: Dialect): ByProvider {
  const options = { ...extra } as ByProvider;
  if (parallelToolCalls === false && dialect.claude) {
    options.anthropic = { disableParallelToolUse: true, ...options.anthropic };
  } else if (parallelToolCalls !== undefined && TAKES_PARALLEL.test(dialect.provider)) {
    options[dialect.provider] = { parallelToolCalls, ...options[dialect.provider] };
  }
  if (dialect.bindsThinking) {
    // Any `thinking` of ours replaces the one that the provider would make of the effort.
    const shown = reasoningEffort && dialect.v4 ? { display: 'summarized' } : {};
    const thinking = { type: 'adaptive', blockBinding: DROP_THINKING, ...(options.anthropic?.thinking ?? shown) };
    options.anthropic = { ...options.anthropic, thinking };
  }
  return options;
}
