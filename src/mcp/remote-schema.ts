import type { JSONRPCMessage, Tool } from '@modelcontextprotocol/client';
import type { JsonSchema } from '../core/types';
import { objectRoot } from '../model/root-schema';
import { isRecord } from '../schema/parse';
import { resolve } from '../schema/subschemas';
import { clientSdk } from './sdk';

/* What servers really list, made fit for the SDK and for models. */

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

/**
 * The schema to show a model: one plain object, with no reference that leads nowhere, since a provider would refuse the
 * whole request for either. What a reference points to moves under `$defs` if its place is gone.
 */
export function shownSchema(root: JsonSchema): JsonSchema {
  const { $schema: _, ...shown } = objectRoot(root);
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
