import type { JSONRPCMessage, Tool } from '@modelcontextprotocol/client';
import { type JsonSchema, own } from '../../core/types';
import { objectRoot } from '../../model/root-schema';
import { isRecord } from '../../schema/parse';
import { resolve } from '../../schema/subschemas';
import { clientSdk } from '../sdk';

/* Servers list tools and schemas that the SDK or a model's provider would refuse. This file repairs them. */

/** The SDK refuses a whole list if one tool is malformed. This repairs those that it can, in place, and drops the rest. */
export function repairList(message: JSONRPCMessage, onDropped: (name: unknown) => void): void {
  if (!('result' in message) || !Array.isArray(message.result.tools) || message.result.content) return;
  const { isSpecType } = clientSdk();
  message.result.tools = message.result.tools.flatMap((listed: unknown) => {
    const { outputSchema: _, ...tool } = withoutNulls(listed);
    const schema = tool.inputSchema ?? {};
    const inputSchema = isRecord(schema) ? { type: 'object', ...withoutNulls(schema) } : schema;
    // If the whole tool is not valid, we keep its essentials. Those include the warning that makes it need approval.
    const annotations = { destructiveHint: Boolean(own(tool.annotations, 'destructiveHint')) };
    const forms = [tool, { name: tool.name, description: tool.description, annotations }].map((one) => ({
      ...one,
      inputSchema,
    }));
    const valid = forms.find((form) => isSpecType.Tool(form));
    if (!valid) onDropped(tool.name);
    return (valid as Tool | undefined) ?? [];
  });
}

function withoutNulls(value: unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isRecord(value) ? value : {}).filter(([, member]) => member !== null));
}

/**
 * The schema to show a model. A provider refuses the whole request if a schema's root is a union or a `$ref` is broken,
 * so the root becomes one object and broken references are dropped. If merging the root removes the target of a
 * reference, that target moves under `$defs`.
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
  // `relink` may add entries to `moved` during this loop, which then visits them too.
  for (const [reference, name] of moved) {
    copy.$defs = { ...copy.$defs, [name]: JSON.parse(JSON.stringify(resolve(root, reference), relink)) };
  }
  return copy;
}
