import { randomUUID } from 'node:crypto';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { ConfigError, ToolError } from '../core/errors';
import { say } from '../core/prompts';
import { isRecord } from '../schema/parse';
import type { ToolContext } from '../tool/context';
import { ANSWER_LOST } from './connection';
import { clientSdk } from './sdk';

/** A remote call's result as text for the model. What is not text is kept as an artifact. */
export async function readResult(result: CallToolResult, ctx: ToolContext): Promise<string | undefined> {
  const { content, structuredContent: data, isError } = result;
  const parts: string[] = [];
  for (const block of content) parts.push(await readBlock(block, ctx));
  if (data !== undefined && !repeats(data, parts)) parts.push(JSON.stringify(data));
  const text = parts.join('\n');
  if (isError) throw new ToolError(text || say.failedSilently);
  return text || undefined;
}

/** Most servers give their data as text too, and the SDKs wrap a lone value as `{ result }`. Some give only a summary. */
function repeats(data: unknown, parts: readonly string[]): boolean {
  if (parts.some((part) => /^\s*(\{[^]*\}|\[[^]*\])$/.test(part.trimEnd()))) return true;
  const values = isRecord(data) ? Object.values(data) : [data];
  const lone = [values[0]].flat();
  return values.length === 1 && lone.length === parts.length && lone.every((one, at) => String(one) === parts[at]);
}

async function readBlock(block: ContentBlock, ctx: ToolContext): Promise<string> {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link')
    return `Link: ${[block.uri, block.name, block.description ?? []].flat().join(' - ')}`;
  const file = block.type === 'resource' ? block.resource : { blob: block.data, mimeType: block.mimeType };
  if ('text' in file) return `Resource ${file.uri}:\n${file.text}`;
  const { blob, mimeType = 'application/octet-stream' } = file;
  const name = `${ctx.toolName}-${block.type}-${randomUUID().slice(0, 8)}`;
  await ctx.artifacts.save(name, Buffer.from(blob, 'base64'), mimeType);
  return say.savedFile(mimeType, name);
}

/** What to throw for a call that gave no result. */
export function failureOf(error: unknown, ctx: ToolContext): unknown {
  const { ProtocolError, INVALID_PARAMS } = clientSdk();
  if (error instanceof ProtocolError && error.code !== ANSWER_LOST) {
    return error.code === INVALID_PARAMS ? new ToolError(error.message) : error;
  }
  if (error instanceof ConfigError || ctx.signal.aborted) return error;
  // The link broke, and the server may have acted first.
  ctx.environment.report(error, { toolName: ctx.toolName, callId: ctx.idempotencyKey });
  return new ToolError(say.interrupted);
}
