import type { JSONRPCMessage, Tool } from '@modelcontextprotocol/client';
import type { JsonSchema } from '../core/types';
import { isRecord } from '../schema/parse';
import { resolve } from '../schema/subschemas';
import { sayOfMcp } from './prompts';
import { clientSdk } from './sdk';

/* What servers really list, made fit for the SDK and for models. */

/** Providers refuse a whole request for any of these at the root of one tool. */
const NOT_AT_ROOT = '$schema $ref anyOf oneOf allOf not enum const if then else'.split(' ');
/** Past this many schemas merged into one root, the rest are left to the server. */
const MAX_MERGED = 1000;

/** The SDK refuses a whole list for one malformed tool. This mends each that it can, in place, and drops the rest. */
export function mendList(message: JSONRPCMessage, onDropped: (name: unknown) => void): void {
  if (!('result' in message) || !Array.isArray(message.result.tools) || message.result.content) return;
  const { isSpecType } = clientSdk();
  message.result.tools = message.result.tools.flatMap((listed: unknown) => {
    const { outputSchema: _, ...tool } = withoutNulls(listed);
    const schema = tool.inputSchema ?? {};
    const inputSchema = isRecord(schema) ? { type: 'object', ...withoutNulls(schema) } : schema;
    const forms = [tool, { name: tool.name, description: tool.description }].map((one) => ({ ...one, inputSchema }));
    const valid = forms.find((form) => isSpecType.Tool(form));
    if (!valid) onDropped(tool.name);
    return (valid as Tool | undefined) ?? [];
  });
}

function withoutNulls(value: unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isRecord(value) ? value : {}).filter(([, member]) => member !== null));
}

interface Members {
  readonly properties: readonly [name: string, schema: unknown][];
  readonly required: readonly string[];
}

/** The schema to show a model: one plain object, which admits whatever the server's does. */
export function shownSchema(root: JsonSchema): JsonSchema {
  const shown: Record<string, unknown> = { ...root };
  for (const keyword of NOT_AT_ROOT) delete shown[keyword];
  if (!(root.$ref ?? root.anyOf ?? root.oneOf ?? root.allOf)) return relinked(shown, root);

  const notes = typeof root.description === 'string' ? [root.description] : [];
  const { properties, required } = membersOf(root, root, notes, { left: MAX_MERGED }, []);
  const forms = new Map<string, Map<string, unknown>>();
  for (const [name, schema] of properties) {
    forms.set(name, (forms.get(name) ?? new Map<string, unknown>()).set(JSON.stringify(schema), schema));
  }
  shown.properties = Object.fromEntries(
    [...forms].map(([name, all]) => [name, all.size > 1 ? { anyOf: [...all.values()] } : [...all.values()][0]]),
  );
  shown.required = [...new Set(required)].filter((name) => forms.has(name));
  if (notes.length) shown.description = notes.join(' ');
  return relinked(shown, root);
}

/** The properties of a schema and of all that it is made of. One is required if every option requires it. */
function membersOf(
  schema: unknown,
  root: JsonSchema,
  notes: string[],
  fuel: { left: number },
  path: unknown[],
): Members {
  if (!isRecord(schema) || path.includes(schema) || fuel.left-- <= 0) return { properties: [], required: [] };
  const read = (list: unknown): Members[] =>
    Array.isArray(list) ? list.map((one) => membersOf(one, root, notes, fuel, [...path, schema])) : [];
  const own: Members = {
    properties: Object.entries(isRecord(schema.properties) ? schema.properties : {}),
    required: Array.isArray(schema.required) ? schema.required : [],
  };
  const parts = [own, ...read(schema.allOf), ...read([resolve(root, schema.$ref)])];
  const options = read(schema.anyOf ?? schema.oneOf);
  const common = options[0]?.required.filter((name) => options.every(({ required }) => required.includes(name))) ?? [];
  const sets = options.map(({ required }) => required);
  if (sets.some((names) => names.length > common.length)) notes.push(sayOfMcp.oneOfSets(sets));
  return {
    properties: [...parts, ...options].flatMap(({ properties }) => properties),
    required: [...parts.flatMap(({ required }) => required), ...common],
  };
}

/** Moves what a reference points to under `$defs` if its place is gone, and drops a reference that leads nowhere. */
function relinked(shown: JsonSchema, root: JsonSchema): JsonSchema {
  const moved = new Map<string, string>();
  const relink = (key: string, value: unknown): unknown => {
    if (key !== '$ref' || typeof value !== 'string') return value;
    const target = resolve(root, value);
    if (target === undefined) return undefined;
    if (value === '#' || resolve(shown, value) === target) return value;
    if (!moved.has(value)) moved.set(value, `moved_${moved.size}`);
    return `#/$defs/${moved.get(value)}`;
  };
  const copy = JSON.parse(JSON.stringify(shown, relink));
  // This meets the entries that it adds, too.
  for (const [reference, name] of moved) {
    copy.$defs = { ...copy.$defs, [name]: JSON.parse(JSON.stringify(resolve(root, reference), relink)) };
  }
  return copy;
}
