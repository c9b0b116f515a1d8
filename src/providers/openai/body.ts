import { ConfigError } from '../../core/errors';
import type { AssistantItem, Item } from '../../core/items';
import { memo } from '../../core/memo';
import type { JsonSchema } from '../../core/types';
import type { ModelRequest, ToolSpec } from '../../model/model';
import { isBlank } from '../shared/content';
import { type PlacedTools, placeTools } from '../shared/late-tools';
import { say } from '../shared/prompts';
import { alternating } from '../shared/turns';
import type { Fields, WireSchema } from '../shared/types';
import { wireSchema } from '../shared/wire-schema';
import type { Api, Target } from './api';

type Output = NonNullable<ModelRequest['output']>;

/** Adjacent items that are serialised together: one message, or the results of one reply's calls. */
interface Batch {
  readonly items: readonly Item[];
  readonly json: string;
}

/** Fields that `extra` may not set. */
const RESERVED = ['messages', 'input', 'tools', 'stream'];

/** The names under which `extra` holds the options of an AI SDK provider, such as another member of a fallback. */
const PROVIDERS =
  /^(anthropic|google|vertex|googleVertex|bedrock|amazonBedrock|openai|azure|gateway|openrouter|mistral|groq|xai|cohere|deepseek)$/;

/** The digits are written out, which lets a search skip ahead in text that is full of backslashes. */
const ESCAPED_SURROGATE = /\\ud[89a-f][\da-f][\da-f]/;

/** Writes request bodies. Each item, tool and output format is serialised once, however often it is sent. */
export class BodyWriter {
  /** Each by its first item. */
  private readonly batches = new WeakMap<Item, Batch>();
  private readonly isEmpty = (item: AssistantItem): boolean => !item.calls?.length && !this.batchAt([item], 0).json;
  private readonly schema = memo((schema: JsonSchema) => wireSchema(schema, this.target.strict, this.target));
  private readonly tool = memo((tool: ToolSpec) => this.define(tool, this.schema(tool.parameters)));

  private readonly tools = memo((tools: readonly ToolSpec[]) => {
    const { target } = this;
    const mixed = target.uniformStrict && target.strict && tools.some((tool) => !this.schema(tool.parameters).strict);
    return tools
      .map(mixed ? (tool) => this.define(tool, wireSchema(tool.parameters, false, target)) : this.tool)
      .join();
  });

  private readonly format = memo(({ name, schema }: Output) => {
    const valid = name.replace(/[^\w-]+/g, '_').slice(0, 64) || 'output';
    const [field, value] = this.api.format(valid, this.schema(schema));
    return { field, members: stringify(value).slice(1, -1) };
  });

  private preamble = { instructions: '', json: '' };

  constructor(
    private readonly api: Api,
    private readonly target: Target,
  ) {}

  /** What stays the same comes first and the history last, so that one request is a prefix of the next. */
  write(request: ModelRequest): string {
    const { api, target } = this;
    const { parallelToolCalls, extra } = request.settings;
    const { listed: specs, late, toolChoice } = offer(request, target);
    const hosted = request.hostedTools.length > 0 ? listed(request.hostedTools.map((tool) => tool.hosted)) : '';
    const tools = joined(this.tools(specs), hosted);
    const { instructions, items } = target.alternates
      ? alternating(request.instructions, request.items, this.isEmpty)
      : request;
    const fields = api.fields(request, instructions, target);
    // Both are refused in a request without tools.
    if (tools || late) fields.parallel_tool_calls = parallelToolCalls;
    const choice = typeof toolChoice === 'object' ? api.namedChoice(toolChoice.name) : toolChoice;
    if (extra) addExtra(fields, extra);

    let body = `{"model":${JSON.stringify(fields.model ?? this.target.model)},`;
    fields.model = undefined;
    if (tools) body += `"tools":[${tools}],`;
    if (request.output) {
      const { field, members } = this.format(request.output);
      const others = field === 'text' ? membersOf({ ...(fields.text as Fields), format: undefined }) : '';
      body += `"${field}":{${joined(others, members)}},`;
      fields[field] = undefined;
    }
    const end = tools && choice && !fields.tool_choice ? `],"tool_choice":${JSON.stringify(choice)}}` : ']}';
    // One join copies a long history once. Repeated `+=` would be slower, as the result has to be flattened.
    const pieces = this.history(instructions, items, late);
    pieces[0] = `${body}${joined(membersOf(fields), `"${api.historyField}":[`)}${pieces[0] ?? ''}`;
    pieces[pieces.length - 1] += end;
    return pieces.join();
  }

  private history(instructions: string, items: readonly Item[], late: Offer['late']): string[] {
    if (instructions !== this.preamble.instructions)
      this.preamble = { instructions, json: listed(this.api.preamble(instructions)) };
    const pieces = this.preamble.json ? [this.preamble.json] : [];
    for (let position = 0; ;) {
      const tools = late?.get(position);
      if (tools) pieces.push(`{"type":"additional_tools","role":"developer","tools":[${this.tools(tools)}]}`);
      if (position === items.length) return pieces;
      const batch = this.batchAt(items, position, late);
      if (batch.json) pieces.push(batch.json);
      position += batch.items.length;
    }
  }

  private batchAt(history: readonly Item[], start: number, late?: Offer['late']): Batch {
    const first = history[start]!;
    let end = start + 1;
    while (first.role === 'tool' && history[end]?.role === 'tool' && !late?.has(end)) end++;
    const known = this.batches.get(first);
    if (known?.items.length === end - start && occursAt(known.items, history, start)) return known;
    const items = history.slice(start, end);
    const entries: Fields[] = [];
    for (const item of items) entries.push(...this.api.entries(filled(item), this.target));
    const batch = { items, json: listed(entries) };
    this.batches.set(first, batch);
    return batch;
  }

  private define(tool: ToolSpec, parameters: WireSchema): string {
    return stringify(this.api.tool(tool, parameters));
  }
}

interface Offer extends PlacedTools {
  readonly toolChoice?: ModelRequest['settings']['toolChoice'];
}

/** Where each tool goes, and the tool choice to send. */
function offer(request: ModelRequest, target: Target): Offer {
  const { tools, settings } = request;
  const { toolChoice } = settings;
  const named = typeof toolChoice === 'object' ? toolChoice.name : undefined;
  // A server that ignores the choice is sent only the tools that the choice allows.
  if (!target.toolChoice)
    return { listed: named || toolChoice === 'none' ? tools.filter(({ name }) => name === named) : tools };
  if (!target.additionalTools) return { listed: tools, toolChoice };
  // Most models refuse a choice that names a tool from outside the list.
  const placed = placeTools(request, ({ name }) => name !== named);
  // Servers refuse a tool choice when the list of tools is empty.
  const needsList = placed.listed.length === 0 && (toolChoice ?? 'auto') !== 'auto';
  return needsList ? { listed: tools, toolChoice } : { ...placed, toolChoice };
}

function occursAt(items: readonly Item[], history: readonly Item[], start: number): boolean {
  for (let index = 0; index < items.length; index++) if (items[index] !== history[start + index]) return false;
  return true;
}

/** Several servers refuse a message with no text. */
function filled(item: Item): Item {
  const message = item.role === 'user' || item.role === 'system';
  return message && typeof item.content === 'string' && isBlank(item.content) ? { ...item, content: say.empty } : item;
}

/** A list or object in `extra` is merged with ours, so that `reasoning: { summary }` keeps the effort. Any other value replaces ours. */
function addExtra(fields: Fields, extra: Readonly<Fields>): void {
  for (const [name, value] of Object.entries(extra)) {
    if (RESERVED.includes(name)) {
      throw new ConfigError(
        `modelSettings.extra cannot set "${name}", which comes from the agent and the run. Remove it.`,
      );
    }
    if (PROVIDERS.test(name) && typeof value === 'object') continue;
    const ours = fields[name];
    if (Array.isArray(ours) && Array.isArray(value)) fields[name] = [...new Set<unknown>([...ours, ...value])];
    else fields[name] = ours && value && typeof value === 'object' ? { ...ours, ...value } : value;
  }
}

/** Half a surrogate pair, as left by cutting a text, makes servers refuse the whole body. */
function stringify(value: unknown): string {
  const json = JSON.stringify(value);
  return ESCAPED_SURROGATE.test(json)
    ? json.replace(/\\(?:\\|ud[89a-f]..)/g, (match) => (match.length > 2 ? '\uFFFD' : match))
    : json;
}

function membersOf(fields: Fields): string {
  return stringify(fields).slice(1, -1);
}

function listed(values: readonly unknown[]): string {
  return values.length === 1 ? stringify(values[0]) : stringify(values).slice(1, -1);
}

function joined(first: string, second: string): string {
  return first && second ? `${first},${second}` : first || second;
}
