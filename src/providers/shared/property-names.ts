import type { AssistantItem, ToolCall } from '../../core/items';
import { memo } from '../../core/memo';
import { say as sayOfTools } from '../../core/prompts';
import type { JsonSchema } from '../../core/types';
import type { ModelReply, ModelRequest, ToolSpec } from '../../model/model';
import { isRecord } from '../../schema/parse';
import { fitId } from './content';
import { say } from './prompts';
import type { Fields, Respond } from './types';

/** The property names that Claude takes. MCP servers also use names such as `$top` and `page[size]`. */
const VALID_NAME = /^[\w.-]{1,64}$/;

/** Keywords whose values are data, and not schemas. */
const DATA_KEYWORDS = ['default', 'const', 'enum', 'examples'];

/** Every string of a JSON text, and the colon after one that is a key. */
const JSON_STRING = /("(?:[^"\\]|\\.)*")(\s*:)?/g;

/** A tool under valid property names, and the means to translate its arguments. */
interface Renamed {
  readonly tool: ToolSpec;
  readonly toWire: (call: ToolCall) => ToolCall;
  readonly fromWire: (json: string) => string;
}

/** Whether a schema has a property name that Claude refuses. */
export const hasInvalidNames = memo((schema: JsonSchema): boolean => aliasesFor(schema).size > 0);

/** Sends each invalid property name under an alias. The runner, the log and the tool only ever see the real name. */
export function withValidNames(request: ModelRequest, respond: Respond): Promise<ModelReply> {
  const tools = request.tools.filter(({ parameters }) => hasInvalidNames(parameters));
  if (tools.length === 0) return respond(request);
  return respondRenamed(request, new Map(tools.map((tool) => [tool.name, rename(tool)])), respond);
}

async function respondRenamed(
  request: ModelRequest,
  renamed: ReadonlyMap<string, Renamed>,
  respond: Respond,
): Promise<ModelReply> {
  const { onArguments } = request;
  const translate = (item: AssistantItem): AssistantItem =>
    item.calls?.some(({ name }) => renamed.has(name))
      ? { ...item, calls: item.calls.map((call) => renamed.get(call.name)?.toWire(call) ?? call) }
      : item;
  const reply = await respond({
    ...request,
    tools: request.tools.map((tool) => renamed.get(tool.name)?.tool ?? tool),
    items: request.items.map((item) => (item.role === 'assistant' ? translate(item) : item)),
    // An alias can be split between two pieces, so these arguments are passed on only when they are whole.
    onArguments: onArguments && ((piece) => renamed.has(piece.name) || onArguments(piece)),
  });
  const calls = reply.calls.map((call, index) => {
    const json = renamed.get(call.name)?.fromWire(call.arguments);
    if (json === undefined) return call;
    onArguments?.({ index, name: call.name, delta: json });
    return { ...call, arguments: json };
  });
  return { ...reply, calls };
}

const rename = memo((tool: ToolSpec): Renamed => {
  const aliases = aliasesFor(tool.parameters);
  const names = new Map([...aliases].map(([name, alias]) => [alias, name]));
  const examples = tool.examples?.map((json) => renameKeys(json, aliases));
  const description = examples
    ? tool.description.replace(sayOfTools.examples(tool.examples!), () => sayOfTools.examples(examples))
    : tool.description;
  return {
    tool: { ...tool, description, examples, parameters: renameInSchema(tool.parameters, aliases) as JsonSchema },
    toWire: memo((call: ToolCall) => ({ ...call, arguments: renameKeys(call.arguments, aliases) })),
    fromWire: (json) => renameKeys(json, names),
  };
});

/** An alias ends in a hash of its name, so that no other key of the arguments can be mistaken for it. */
function aliasesFor(schema: JsonSchema): Map<string, string> {
  const aliases = new Map<string, string>();
  const visit = (value: unknown): void => {
    if (typeof value !== 'object' || value === null) return;
    for (const [keyword, inner] of Object.entries(value)) {
      const properties = keyword === 'properties' && isRecord(inner) ? inner : undefined;
      for (const name of Object.keys(properties ?? {}).filter((each) => !VALID_NAME.test(each))) {
        const readable = (name.match(/[\w.-]+/g) ?? []).join('_').slice(0, 50);
        aliases.set(name, `${readable}_${fitId(name, VALID_NAME).slice(0, 6)}`);
      }
      if (!DATA_KEYWORDS.includes(keyword)) visit(properties ? Object.values(properties) : inner);
    }
  };
  visit(schema);
  return aliases;
}

function renameInSchema(schema: unknown, aliases: ReadonlyMap<string, string>): unknown {
  if (Array.isArray(schema)) return schema.map((each) => renameInSchema(each, aliases));
  if (!isRecord(schema)) return schema;
  const property = ([name, value]: [string, unknown]): [string, unknown] => {
    const converted = renameInSchema(value, aliases);
    if (!aliases.has(name)) return [name, converted];
    const own = isRecord(converted) ? converted : {};
    return [aliases.get(name)!, { ...own, description: [say.aliasOf(name), own.description ?? []].flat().join(' ') }];
  };
  const convert = (keyword: string, value: unknown): unknown => {
    if (value === undefined) return value;
    if (keyword === 'properties' && isRecord(value)) return Object.fromEntries(Object.entries(value).map(property));
    if (keyword === 'required' && Array.isArray(value)) return value.map((name: string) => aliases.get(name) ?? name);
    if (DATA_KEYWORDS.includes(keyword)) return JSON.parse(renameKeys(JSON.stringify(value), aliases));
    return renameInSchema(value, aliases);
  };
  return Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, convert(key, value)])) as Fields;
}

/** Works on the text, so that large numbers keep their digits and malformed arguments can still be repaired. */
function renameKeys(json: string, names: ReadonlyMap<string, string>): string {
  const quoted = new Map([...names].map(([from, to]) => [JSON.stringify(from), JSON.stringify(to)]));
  return json.replace(JSON_STRING, (whole, text: string, colon?: string) =>
    colon && quoted.has(text) ? quoted.get(text) + colon : whole,
  );
}
