import { ConfigError } from '../../core/errors';
import type { Item } from '../../core/items';
import { memo } from '../../core/memo';
import type { ModelRequest, ToolSpec } from '../../model/model';
import type { Api, Fields, Target } from './api';
import { wireSchema } from './wire-schema';

type Output = NonNullable<ModelRequest['output']>;

/** Fields that the request itself decides. */
const RESERVED = ['messages', 'input', 'tools', 'stream'];

/** Writes request bodies. Each item, tool and output format is serialised once, however often it is sent. */
export class BodyWriter {
  private readonly items = memo((item: Item) => listed(this.api.entries(item, this.target)));

  private readonly tool = memo((tool: ToolSpec) =>
    stringify(this.api.tool(tool, wireSchema(tool.parameters, this.strict))),
  );

  private readonly tools = memo((tools: readonly ToolSpec[]) => tools.map(this.tool).join());

  private readonly format = memo(({ name, schema }: Output) => {
    const valid = name.replace(/[^\w-]+/g, '_').slice(0, 64) || 'output';
    const [field, value] = this.api.format(valid, wireSchema(schema, this.strict));
    return { field, members: stringify(value).slice(1, -1) };
  });

  constructor(
    private readonly api: Api,
    private readonly target: Target,
    private readonly strict: boolean,
  ) {}

  /** What stays the same comes first and the history last, so that one request is a prefix of the next. */
  write(request: ModelRequest): string {
    const { api } = this;
    const { toolChoice, parallelToolCalls, extra } = request.settings;
    const hosted = request.hostedTools.length > 0 ? listed(request.hostedTools.map((tool) => tool.hosted)) : '';
    const tools = joined(this.tools(request.tools), hosted);
    const fields = api.fields(request, this.target);
    // Both are refused in a request without tools.
    if (tools) fields.parallel_tool_calls = parallelToolCalls;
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
    let history = listed(api.preamble(request.instructions));
    for (const item of request.items) history = joined(history, this.items(item));
    body += joined(membersOf(fields), `"${api.historyField}":[${history}]`);
    return tools && choice && !fields.tool_choice ? `${body},"tool_choice":${JSON.stringify(choice)}}` : `${body}}`;
  }
}

/** Lists and objects add to ours, so that `reasoning: { summary }` keeps the effort. Anything else replaces. */
function addExtra(fields: Fields, extra: Readonly<Fields>): void {
  for (const [name, value] of Object.entries(extra)) {
    if (RESERVED.includes(name)) {
      throw new ConfigError(
        `modelSettings.extra cannot set "${name}", which comes from the agent and the run. Remove it.`,
      );
    }
    const ours = fields[name];
    if (Array.isArray(ours) && Array.isArray(value)) fields[name] = [...new Set<unknown>([...ours, ...value])];
    else fields[name] = ours && value && typeof value === 'object' ? { ...ours, ...value } : value;
  }
}

/** Half a surrogate pair, as left by cutting a text, makes servers refuse the whole body. */
function stringify(value: unknown): string {
  const json = JSON.stringify(value);
  return json.includes('\\ud')
    ? json.replace(/\\(?:\\|ud[89a-f]..)/g, (match) => (match.length > 2 ? '\uFFFD' : match))
    : json;
}

function membersOf(fields: Fields): string {
  return stringify(fields).slice(1, -1);
}

function listed(values: readonly unknown[]): string {
  return values.length === 1 ? stringify(values[0]) : values.map(stringify).join();
}

function joined(first: string, second: string): string {
  return first && second ? `${first},${second}` : first || second;
}
