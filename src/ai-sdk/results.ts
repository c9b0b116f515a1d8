import { isViewable } from '../core/items';
import { isRecord } from '../schema/parse';
import type { RunContext } from '../tool/context';
import type { Returned } from '../tool/outcome';
import type { AiFilePart, AiModelOutput } from './types';

/** The result of a tool that returned pictures or documents. It is JSON, so that it can be stored in a chat's messages. */
interface ResultWithFiles {
  readonly text: string;
  readonly attachments: AiFilePart[];
}

/** A call's `output` in the AI SDK: text or JSON data. */
export async function resultOf({ value, output, media = [] }: Returned, ctx: RunContext): Promise<unknown> {
  if (media.length) {
    const attachments: AiFilePart[] = [];
    for (const { name, version, mimeType: mediaType } of media) {
      const data = Buffer.from((await ctx.artifacts.load(name, version))!.data).toString('base64');
      const isImage = isViewable(mediaType) && mediaType.startsWith('image/');
      attachments.push(
        isImage ? { type: 'image-data', data, mediaType } : { type: 'file-data', data, mediaType, filename: name },
      );
    }
    return { text: output, attachments } satisfies ResultWithFiles;
  }
  if (value === undefined || typeof value === 'string') return output;
  const data: unknown = JSON.parse(output);
  // Parsing would round a very large integer, so such a result stays text.
  return JSON.stringify(data) === output ? data : output;
}

/** What the model reads for an `output`. */
export function toModelOutput(given: unknown): AiModelOutput {
  // The AI SDK passes the output together with its call. Mastra passes it alone.
  const isWrapped = isRecord(given) && ['toolCallId', 'input', 'output'].every((key) => key in given);
  const output = isWrapped ? given.output : given;
  if (!hasFiles(output)) return { type: 'text', value: typeof output === 'string' ? output : JSON.stringify(output) };
  return { type: 'content', value: [{ type: 'text', text: output.text }, ...output.attachments] };
}

function hasFiles(output: unknown): output is ResultWithFiles {
  if (!isRecord(output) || typeof output.text !== 'string' || !Array.isArray(output.attachments)) return false;
  const isFile = (part: unknown): boolean =>
    isRecord(part) && (part.type === 'image-data' || part.type === 'file-data');
  return output.attachments.length > 0 && output.attachments.every(isFile);
}
