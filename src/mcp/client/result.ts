import type { CallToolResult, ContentBlock, ProgressCallback } from '@modelcontextprotocol/client';
import { ToolError } from '../../core/errors';
import { newId } from '../../core/ids';
import { say } from '../../core/prompts';
import { slice } from '../../core/text';
import { isRecord } from '../../schema/parse';
import { isSame } from '../../tool/approval';
import type { ToolContext } from '../../tool/context';
import { type Attachment, file, fitsInResult } from '../../tool/media';
import { sayOfMcp } from '../prompts';
import { clientSdk } from '../sdk';
import { ANSWER_LOST } from './transport';

const CONNECT_ERRORS = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];
const MAX_PROGRESS_CHARS = 10_000;

/** Turns a remote call's result into what one of our own tools would return: text, or a list of texts and files. */
export async function readResult(result: CallToolResult, ctx: ToolContext): Promise<unknown> {
  const { content, structuredContent: data, isError } = result;
  const parts: (string | Attachment)[] = [];
  for (const block of content) parts.push(await readBlock(block, ctx));
  const isText = (part: unknown): part is string => typeof part === 'string';
  if (data !== undefined && !isRepeatedIn(data, parts.filter(isText))) parts.push(JSON.stringify(data));
  const text = parts.filter(isText).join('\n');
  if (isError) throw new ToolError(text || say.failedSilently);
  if (parts.every(isText)) return text || undefined;
  return parts.length > 1 ? parts : parts[0];
}

export function progressOf(ctx: ToolContext): ProgressCallback {
  return ({ progress, total, message }) =>
    ctx.progress({ progress, total, message: message && slice(message, 0, MAX_PROGRESS_CHARS) });
}

/**
 * Whether the text parts already say all that the structured data does. Most servers send both, and the SDKs wrap a
 * single value as `{ result }`. Some send only a summary as text, and then the model needs the data too.
 */
function isRepeatedIn(data: unknown, parts: readonly string[]): boolean {
  if (parts.some((part) => isTextOf(part, data))) return true;
  const [first, ...others] = isRecord(data) ? Object.values(data) : [data];
  const matches = (values: unknown[]): boolean =>
    parts.length > 0 && values.length === parts.length && values.every((value, at) => isTextOf(parts[at]!, value));
  return !others.length && (matches([first]) || (Array.isArray(first) && matches(first)));
}

function isTextOf(text: string, value: unknown): boolean {
  try {
    return text === value || isSame(JSON.parse(text), value);
  } catch {
    return false;
  }
}

async function readBlock(block: ContentBlock, ctx: ToolContext): Promise<string | Attachment> {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link')
    return `Link: ${[block.uri, block.name, block.description ?? []].flat().join(' - ')}`;
  const body = block.type === 'resource' ? block.resource : { blob: block.data, mimeType: block.mimeType };
  if ('text' in body) return `Resource ${body.uri}:\n${body.text}`;
  const mimeType = body.mimeType || 'application/octet-stream';
  const bytes = Buffer.from(body.blob, 'base64');
  // We choose the name, because the server's own could overwrite one of the session's artifacts.
  const name = `${ctx.toolName}-${block.type}-${newId().slice(0, 8)}`;
  if (fitsInResult(bytes.length)) return file(bytes, name, mimeType);
  await ctx.artifacts.save(name, bytes, mimeType);
  return say.savedFile(mimeType, name);
}

/** The error to throw for a call that gave no result. It tells the model whether the call may have run. */
export function failureOf(error: unknown, ctx: ToolContext): unknown {
  const { ProtocolError, INVALID_PARAMS } = clientSdk();
  if (error instanceof ProtocolError && error.code !== ANSWER_LOST) {
    return error.code === INVALID_PARAMS ? new ToolError(error.message) : error;
  }
  if (ctx.signal.aborted) return error;
  report(error, ctx);
  // Unless we know that the call did not run, the server may have acted before the connection broke.
  return new ToolError(whyNotRun(error) ?? say.interrupted);
}

/** Sends the whole error to `onError`. The model gets only a summary. */
export function report(error: unknown, { environment, toolName, callId }: ToolContext): void {
  environment.report(error, { toolName, callId });
}

function whyNotRun(error: unknown): string | undefined {
  const { SdkHttpError, InsufficientScopeError } = clientSdk();
  const status = error instanceof SdkHttpError ? error.status : error instanceof InsufficientScopeError ? 403 : 0;
  if (status === 429) return sayOfMcp.rateLimited;
  // Some proxies give 408 and 499 for a request that they have passed on.
  if (status >= 400 && status < 499 && status !== 408) return sayOfMcp.refused(status);
  const { code } = ((error as Error | undefined)?.cause ?? {}) as { code?: string };
  return CONNECT_ERRORS.includes(code!) ? sayOfMcp.unreachable : undefined;
}
