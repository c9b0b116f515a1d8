import type { ContentBlock, ServerContext, Tool } from '@modelcontextprotocol/server';
import { ToolhandError } from '../../core/errors';
import { memo } from '../../core/memo';
import { say } from '../../core/prompts';
import type { JsonSchema } from '../../core/types';
import { isRecord } from '../../schema/parse';
import { mapSubschemas } from '../../schema/subschemas';
import type { Artifact } from '../../state/artifacts';
import { type Failed, hide, type Returned } from '../../tool/outcome';
import type { ToolDefinition } from '../../tool/definition';
import type { Host } from '../../tool/host';
import { serverSdk } from '../sdk';

/* Translates our tools, results and progress into MCP's messages. */

const STRUCTURAL_KEYWORDS = new Set(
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

/** Keeps only the keywords that TypeScript enforces. A result may have extra properties, and is never validated. */
function structureOf(schema: JsonSchema): JsonSchema {
  const keywords = Object.entries(mapSubschemas(schema, structureOf));
  return Object.fromEntries(keywords.filter(([keyword, value]) => STRUCTURAL_KEYWORDS.has(keyword) && value !== false));
}

const validatorOf = memo((schema: JsonSchema) => serverSdk().fromJsonSchema(schema)['~standard']);

/** Adds `structuredContent` to a result. If that does not fit the output schema the call fails, as a client would refuse it. */
export async function withStructuredContent(
  definition: ToolDefinition,
  outcome: Returned,
): Promise<Failed | (Returned & { readonly structuredContent: unknown })> {
  const { value, output } = outcome;
  const data: unknown = value === undefined || typeof value === 'string' ? value : JSON.parse(output);
  const { issues } = await validatorOf(describe(definition).outputSchema!).validate(data);
  if (!issues) return { ...outcome, structuredContent: data };
  const error = new ToolhandError(`The result of ${definition.origin} does not fit its type: ${issues[0]?.message}.`);
  return hide(error, 'unsendable', (reference) => `${say.unsendable(reference)} ${say.itsResult(output)}`);
}

/** Sends a call's progress, if the client asked for it. MCP wants a number that rises with each notification. */
export function progressTo({ mcpReq }: ServerContext): Host['progress'] {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let last = -1;
  return (data) => {
    const given = isRecord(data) && typeof data.progress === 'number' ? data : undefined;
    const progress = (given?.progress as number | undefined) ?? Math.max(last, 0) + 1;
    if (progress <= last) return;
    last = progress;
    const text = given ? given.message : data;
    const message = typeof text === 'string' ? text : JSON.stringify(text);
    const total = typeof given?.total === 'number' ? given.total : undefined;
    // This fails only if the client has gone.
    mcpReq
      .notify({ method: 'notifications/progress', params: { progressToken, progress, total, message } })
      .catch(() => {});
  };
}

export function contentOf({ name, mimeType, data, text }: Artifact): ContentBlock {
  const base64 = (): string => Buffer.from(data).toString('base64');
  const [type] = mimeType.split('/');
  if (type === 'image' || type === 'audio') return { type, mimeType, data: base64() };
  const body = type === 'text' || mimeType === 'application/json' ? { text: text() } : { blob: base64() };
  return { type: 'resource', resource: { uri: `artifact:${encodeURIComponent(name)}`, mimeType, ...body } };
}
