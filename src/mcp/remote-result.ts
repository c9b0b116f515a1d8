import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { ConfigError, ToolError } from '../core/errors';
import { say } from '../core/prompts';
import { isRecord } from '../schema/parse';
import type { ToolContext } from '../tool/context';
import { ANSWER_LOST } from './connection';
import { sayOfMcp } from './prompts';
import { clientSdk } from './sdk';

const NEVER_SENT = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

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
  if (parts.some((part) => spells(part, data))) return true;
  const [lone, ...others] = isRecord(data) ? Object.values(data) : [data];
  const matches = (values: unknown[]): boolean =>
    parts.length > 0 && values.length === parts.length && values.every((value, at) => spells(parts[at]!, value));
  return !others.length && (matches([lone]) || (Array.isArray(lone) && matches(lone)));
}

function spells(text: string, value: unknown): boolean {
  try {
    return text === value || isDeepStrictEqual(JSON.parse(text), JSON.parse(JSON.stringify(value)));
  } catch {
    return false;
  }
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
  ctx.environment.report(error, { toolName: ctx.toolName, callId: ctx.idempotencyKey });
  // Otherwise the link broke, and the server may have acted first.
  return new ToolError(whyNotRun(error) ?? say.interrupted);
}

function whyNotRun(error: unknown): string | undefined {
  const { SdkHttpError, InsufficientScopeError } = clientSdk();
  const status = error instanceof SdkHttpError ? error.status : error instanceof InsufficientScopeError ? 403 : 0;
  if (status === 429) return sayOfMcp.rateLimited;
  // Some proxies give 408 and 499 for a request that they have passed on.
  if (status >= 400 && status < 499 && status !== 408) return sayOfMcp.refused(status);
  const { code } = ((error as Error | undefined)?.cause ?? {}) as { code?: string };
  return NEVER_SENT.includes(code!) ? sayOfMcp.unreachable : undefined;
}
