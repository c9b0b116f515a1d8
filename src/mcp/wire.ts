import type { CallToolResult, ContentBlock, Tool } from '@modelcontextprotocol/server';
import { ToolhandError } from '../core/errors';
import { memo } from '../core/memo';
import { say } from '../core/prompts';
import type { JsonSchema } from '../core/types';
import { mapSubschemas } from '../schema/subschemas';
import type { Artifact } from '../state/artifacts';
import { type Finished, hide } from '../tool/outcome';
import type { ToolDefinition } from '../tool/definition';
import { serverSdk } from './sdk';

/* Our tools and results in MCP's terms. */

const STRUCTURE = new Set(
  'type enum description properties required additionalProperties items prefixItems anyOf $ref $defs'.split(' '),
);

export const describe = memo((definition: ToolDefinition): Tool => {
  const { name, description, parameters, behaviour, returns } = definition;
  const result = returns?.().schema;
  const readOnlyHint = behaviour.readOnly ?? false;
  return {
    name,
    description,
    inputSchema: parameters as Tool['inputSchema'],
    ...(result && result.type !== 'string' && !result.optional && { outputSchema: structureOf(result) }),
    annotations: { readOnlyHint, idempotentHint: readOnlyHint || (behaviour.idempotent ?? false) },
  };
});

/** Only what the compiler holds a result to: it may have further properties, and no rule for input is run on it. */
function structureOf(schema: JsonSchema): JsonSchema {
  const keywords = Object.entries(mapSubschemas(schema, structureOf));
  return Object.fromEntries(keywords.filter(([keyword, value]) => STRUCTURE.has(keyword) && value !== false));
}

const validatorOf = memo((schema: JsonSchema) => serverSdk().fromJsonSchema(schema)['~standard']);

/** Adds the result as data where the tool has an output schema. Clients would drop one that does not fit it. */
export async function structure(
  definition: ToolDefinition,
  outcome: Finished,
): Promise<Finished & Pick<CallToolResult, 'structuredContent'>> {
  const { outputSchema } = describe(definition);
  if (!outputSchema || outcome.kind === 'failed') return outcome;
  const { value, output } = outcome;
  const data: unknown = value === undefined || typeof value === 'string' ? value : JSON.parse(output);
  const { issues } = await validatorOf(outputSchema).validate(data);
  if (!issues) return { ...outcome, structuredContent: data };
  const error = new ToolhandError(`The result of ${definition.origin} does not fit its type: ${issues[0]?.message}.`);
  return hide(error, 'unsendable', (reference) => `${say.unsendable(reference)} ${say.itsResult(output)}`);
}

export function contentOf({ name, mimeType, data, text }: Artifact): ContentBlock {
  const base64 = (): string => Buffer.from(data).toString('base64');
  const [type] = mimeType.split('/');
  if (type === 'image' || type === 'audio') return { type, mimeType, data: base64() };
  const body = type === 'text' || mimeType === 'application/json' ? { text: text() } : { blob: base64() };
  return { type: 'resource', resource: { uri: `artifact:${encodeURIComponent(name)}`, mimeType, ...body } };
}
