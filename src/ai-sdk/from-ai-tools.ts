import { ConfigError, ToolError } from '../core/errors';
import { type Item, textOf } from '../core/items';
import { checkOptions } from '../core/options';
import type { JsonSchema } from '../core/types';
import type { HostedTool } from '../model/model';
import { isRecord } from '../schema/parse';
import type { Shape } from '../schema/shape';
import type { RunContext, ToolContext } from '../tool/context';
import { define, type ToolBehaviour } from '../tool/definition';
import { withExamples } from '../tool/examples';
import { type FunctionTool, functionTool } from '../tool/function-tool';
import { file } from '../tool/media';
import { ask } from '../tool/question';
import { type SelectedTool, SELECTION_OPTIONS, selectTools, type ToolSelection } from '../tool/selection';
import { foreignShape, inputShapeOf } from './shapes';
import type { AiMessage, ForeignPart, ForeignTool } from './types';

export type FromAiToolsOptions = ToolSelection<{ readonly name: string }>;

/**
 * Turns a record of AI SDK tools into tools for an agent's `tools` option. One with no `execute` asks a question, and one
 * that its provider runs becomes a hosted tool.
 */
export function fromAiTools(
  record: Readonly<Record<string, object>>,
  options: FromAiToolsOptions = {},
): (FunctionTool | HostedTool)[] {
  checkOptions('fromAiTools', options, SELECTION_OPTIONS);
  const tools = Object.entries(record).map(([name, tool]) => foreignToolOf(name, tool));
  const selected = selectTools(tools, options, { caller: 'fromAiTools', provider: 'the record' });
  const shapes = selected.map(({ tool }) => (isHosted(tool) ? undefined : inputShapeOf(tool)));
  const allSchemas = (): JsonSchema[] => shapes.flatMap((shape) => (shape ? [shape.schema] : []));
  return selected.map((one, index) => {
    const shape = shapes[index];
    return shape ? toFunctionTool(one, shape, allSchemas) : toHostedTool(one);
  });
}

function foreignToolOf(name: string, tool: unknown): ForeignTool {
  if (!isRecord(tool) || !('inputSchema' in tool || 'id' in tool)) {
    throw new ConfigError(
      `${name} is not an AI SDK tool: it has no inputSchema. Pass a record, as in fromAiTools({ search }).`,
    );
  }
  // Mastra's tools look like the AI SDK's, but call their rule `requireApproval`.
  return { needsApproval: Boolean(tool.requireApproval), ...tool, name };
}

function isHosted(tool: ForeignTool): boolean {
  return tool.type === 'provider' && !tool.execute && tool.isProviderExecuted !== false;
}

function toHostedTool({ tool, name, behaviour }: SelectedTool<ForeignTool>): HostedTool {
  if (tool.needsApproval || behaviour.needsApproval || behaviour.enabled) {
    throw new ConfigError(
      `${tool.name} is run by its provider, so needsApproval and enabled cannot stop it. Remove them from it, or leave it out.`,
    );
  }
  return { hosted: { type: 'provider', id: tool.id, name, args: tool.args } };
}

function toFunctionTool(
  selected: SelectedTool<ForeignTool>,
  shape: Shape,
  allSchemas: () => JsonSchema[],
): FunctionTool {
  const { tool, name, override, behaviour } = selected;
  const description = override.description ?? tool.description ?? '';
  if (typeof description !== 'string') {
    throw new ConfigError(`The description of ${tool.name} is a function. Give it a fixed one in overrides.`);
  }
  const examples = tool.inputExamples?.map(({ input }) => JSON.stringify(input));
  const { execute, outputSchema } = tool;
  const definition = define({
    name,
    ...withExamples(description, examples),
    origin: `the AI SDK tool ${tool.name}`,
    behaviour: { ...behaviour, needsApproval: override.needsApproval ?? eitherRule(behaviour.needsApproval, tool) },
    ruleSchemas: override.needsApproval ? undefined : allSchemas,
    shape,
    answer: !execute && outputSchema ? () => foreignShape(tool, outputSchema) : undefined,
    run: (_target, input, ctx) => (execute ? runForeign(tool, input, ctx) : ask(input)),
  });
  return functionTool({ definition, target: undefined });
}

/** The app's default adds to a tool's own rule, and never replaces it. */
function eitherRule(
  ours: ToolBehaviour['needsApproval'],
  { needsApproval: theirs }: ForeignTool,
): ToolBehaviour['needsApproval'] {
  if (!theirs) return ours;
  if (typeof ours !== 'function' && (ours || theirs === true)) return ours || true;
  return async (args, ctx) =>
    (ours && (await ours(args, ctx))) || theirs === true || Boolean(await theirs(args, callOptionsOf(ctx)));
}

function callOptionsOf(ctx: RunContext): object {
  const { context, signal } = ctx;
  const { items = [] } = ctx.thread as { readonly items?: readonly Item[] };
  const messages = items.flatMap((item): AiMessage[] =>
    (item.role === 'user' || item.role === 'assistant') && textOf(item)
      ? [{ role: item.role, content: textOf(item) }]
      : [],
  );
  // Version 7 calls the context `context`, and version 6 `experimental_context`.
  const { idempotencyKey: toolCallId } = ctx as ToolContext;
  return { toolCallId, messages, abortSignal: signal, context, experimental_context: context };
}

async function runForeign(tool: ForeignTool, input: unknown, ctx: ToolContext): Promise<unknown> {
  let output = await tool.execute!(input, callOptionsOf(ctx));
  if (output && typeof output === 'object' && Symbol.asyncIterator in output)
    output = await lastOf(output as AsyncIterable<unknown>, ctx);
  if (!tool.toModelOutput) return output;

  const { type, value, reason } = await tool.toModelOutput({ toolCallId: ctx.idempotencyKey, input, output });
  if (type === 'text' || type === 'json') return value;
  if (type !== 'content')
    throw new ToolError(typeof value === 'string' ? value : (reason ?? JSON.stringify(value ?? type)));
  const parts = (value as ForeignPart[]).map((part) => readPart(part, tool.name));
  return parts.every((part) => typeof part === 'string') ? parts.join('\n') : parts;
}

/** A tool that yields has its last value as its result. The earlier ones are progress. */
async function lastOf(values: AsyncIterable<unknown>, ctx: ToolContext): Promise<unknown> {
  let last: unknown;
  for await (const value of values) {
    ctx.signal.throwIfAborted();
    if (last !== undefined) ctx.progress(last);
    last = value;
  }
  return last;
}

function readPart(part: ForeignPart, toolName: string): unknown {
  const { data, url, text } = typeof part.data === 'object' ? part.data : (part as ForeignPart & { data?: string });
  if (data === undefined) return text ?? (url ? String(url) : JSON.stringify(part));
  const bytes = typeof data === 'string' ? Buffer.from(data, 'base64') : new Uint8Array(data);
  return file(bytes, part.filename ?? `${toolName}-file`, part.mediaType);
}
