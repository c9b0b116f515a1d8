import type { AssistantItem } from '../../core/items';
import { memo } from '../../core/memo';
import { say as sayOfTools } from '../../core/prompts';
import type { JsonSchema } from '../../core/types';
import type { HostedTool, ModelRequest, ModelSettings, ToolSpec } from '../../model/model';
import { objectRoot } from '../../model/root-schema';
import { type PlacedTools, placeTools } from '../shared/late-tools';
import { say } from '../shared/prompts';
import { hasInvalidNames } from '../shared/property-names';
import { wireSchema } from '../shared/wire-schema';
import type { Dialect } from './dialect';
import { History, LOADER } from './history';
import { dropAbandonedCalls, isUnfinished } from './hosted-calls';
import type { Container } from './reply';
import { isForced, providerOptions, refusesForcedChoice } from './settings';
import type { ByProvider, CallOptions } from './spec';
import {
  beganWithoutThinking,
  defaultOutputLimit,
  dropStaleThinking,
  thinkingBudget,
  withoutThinking,
} from './thinking';
import { wellFormed } from './well-formed';

const DEFERRED = { anthropic: { deferLoading: true } };

/** The first deferred tool changes Claude's prompt. With this one always there, adding another keeps the cache. */
const LOADER_TOOL = {
  type: 'function',
  name: LOADER,
  description: say.loader,
  inputSchema: { type: 'object', properties: {} },
  providerOptions: DEFERRED,
};

export interface WrittenRequest {
  readonly options: CallOptions;
  /** A digest of the request, if the reply's thinking is valid only after the same prefix. */
  readonly prefix?: string;
}

/** Writes the options of `doGenerate` and `doStream` for one model. */
export class RequestWriter {
  private readonly tool = memo(({ name, description, parameters, examples }: ToolSpec) => {
    const { dialect } = this;
    const inputSchema = dialect.likeOpenAI ? wireSchema(parameters, false, dialect).schema : objectRoot(parameters);
    const tool = { type: 'function', name: dialect.toolName(name), description, inputSchema };
    if (!examples || !dialect.takesExamples) return wellFormed(tool);
    const inputExamples = examples.map((json) => ({ input: JSON.parse(json) as unknown }));
    return wellFormed({ ...tool, description: description.replace(sayOfTools.examples(examples), ''), inputExamples });
  });

  private readonly outputSchema = memo((schema: JsonSchema) =>
    wellFormed(this.dialect.strict ? wireSchema(schema, true, this.dialect) : { schema, strict: false }),
  );

  constructor(private readonly dialect: Dialect) {}

  /** Whether the provider can be given this request's output format. If not, the answer is asked for as a tool's call. */
  takesFormat({ output, tools, hostedTools, settings }: ModelRequest): boolean {
    const { dialect } = this;
    if (dialect.format === 'never' || (dialect.format === 'alone' && tools.length + hostedTools.length > 0))
      return false;
    if (dialect.strict && !this.outputSchema(output!.schema).strict) return false;
    // A provider may offer the format as a forced tool, to which the rules for tools then apply.
    if (isForced(settings) || (!dialect.anyPropertyName && hasInvalidNames(output!.schema))) return false;
    return dialect.api !== 'converse' || !thinkingBudget(settings, dialect);
  }

  write(request: ModelRequest): WrittenRequest {
    const { dialect } = this;
    const { output } = request;
    const { tools, toolChoice, late } = this.offer(request);
    // With no tools to send, Bedrock's provider would delete the calls and their results.
    const asText = dialect.api === 'converse' && (!tools || request.settings.toolChoice === 'none');
    const history = new History(dialect, asText, late);
    const prompt = history.write(request.instructions, request.items);
    const container = dialect.claude && this.settleHostedCalls(request, history);
    const schema = output && this.outputSchema(output.schema).schema;
    const responseFormat = output && { type: 'json', name: output.name, schema };
    // For these two choices a provider sends only part of the list.
    const narrowed = toolChoice?.type === 'none' || toolChoice?.type === 'tool' ? toolChoice : undefined;
    const prefix =
      dialect.dropsStaleThinking === 'toolhand'
        ? dropStaleThinking(prompt, [tools, narrowed, responseFormat], history.prefixes)
        : undefined;
    const cannotThink = thinkingBudget(request.settings, dialect) > 0 && beganWithoutThinking(prompt);
    const settings = cannotThink ? withoutThinking(request.settings) : request.settings;
    const options = { prompt, tools, toolChoice, responseFormat, ...this.settings(settings, container) };
    return { options, prefix };
  }

  private offer(request: ModelRequest): Pick<PlacedTools, 'late'> & Pick<CallOptions, 'tools' | 'toolChoice'> {
    const { dialect } = this;
    let { toolChoice = 'auto' } = request.settings;
    let specs = request.tools;
    if (refusesForcedChoice(request.settings, dialect)) {
      const { name } = toolChoice as { name?: string };
      if (name) specs = specs.filter((tool) => tool.name === name);
      toolChoice = 'auto';
    }
    const late = dialect.additionalTools ? lateToolsOf(request) : undefined;
    const deferred = new Set([...(late?.values() ?? [])].flat());
    const tools = [
      ...specs.map((tool) =>
        deferred.has(tool) ? { ...this.tool(tool), providerOptions: DEFERRED } : this.tool(tool),
      ),
      ...(late ? [LOADER_TOOL] : []),
      ...request.hostedTools.map(providerTool),
    ];
    if (tools.length === 0) return {};
    if (typeof toolChoice === 'string') return { tools, late, toolChoice: { type: toolChoice } };
    return { tools, late, toolChoice: { type: 'tool', toolName: dialect.toolName(toolChoice.name) } };
  }

  /** Drops the hosted calls that cannot finish. Returns the container that the remaining ones need, if any remain. */
  private settleHostedCalls({ hostedTools }: ModelRequest, { turns, container }: History): Container | undefined {
    const hasExpired = Date.parse(container?.expiresAt ?? '') <= Date.now();
    return dropAbandonedCalls(turns, hostedTools.length > 0 && !hasExpired) ? container : undefined;
  }

  private settings(settings: ModelSettings, container: Container | undefined): object {
    const { dialect } = this;
    const { reasoningEffort } = settings;
    return {
      temperature: settings.temperature,
      topP: settings.topP,
      maxOutputTokens: settings.maxOutputTokens ?? defaultOutputLimit(settings, dialect),
      // These models cannot stop thinking, and the mode that the provider would choose cannot drop stale thinking.
      reasoning: reasoningEffort === 'none' && dialect.dropsStaleThinking === 'api' ? 'low' : reasoningEffort,
      providerOptions: providerOptions(settings, dialect, container),
    };
  }
}

/** The tools that Claude loads at each place of the history, or nothing if all have to be declared at the start. */
function lateToolsOf(request: ModelRequest): PlacedTools['late'] {
  const { joinedAt, items, settings } = request;
  // For some choices the provider sends only part of the list, and a reference to a missing tool is refused.
  if (!joinedAt || settings.toolChoice === 'none' || typeof settings.toolChoice === 'object') return undefined;
  const thinks = settings.reasoningEffort ?? (settings.extra as ByProvider | undefined)?.anthropic?.thinking;
  const { listed, late = new Map() } = placeTools(request, (_, position) => {
    const before = items[position - 1]?.role;
    // With thinking on, the first reply to a user has to begin with it, and the loader's call cannot.
    if (before !== 'tool') return before === 'user' && !thinks;
    const reply = items.findLast((item, index) => index < position && item.role === 'assistant');
    return !reply || !isUnfinished(reply as AssistantItem);
  });
  return listed.length > 0 ? late : undefined;
}

const providerTool = memo(({ hosted: { id, name, args = {} } }: HostedTool): object =>
  wellFormed({ type: 'provider', id, name: name ?? String(id).replace(/^[^.]*\.|_\d{8}$/g, ''), args }),
);
