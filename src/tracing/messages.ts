import type { Item, Part, ToolCall } from '../core/items';
import type { ModelReply } from '../model/model';

/* Converts messages to the JSON format of OpenTelemetry's GenAI conventions. */

export function inputMessages(items: readonly Item[]): string {
  return JSON.stringify(items.map((item) => ({ role: item.role, parts: partsOf(item) })));
}

export function outputMessages(reply: ModelReply): string {
  const parts = replyParts(reply.text || (reply.refusal ?? ''), reply.calls);
  return JSON.stringify([{ role: 'assistant', parts, finish_reason: finishReason(reply) }]);
}

export function finishReason({ finish, calls }: ModelReply): string {
  if (finish === 'stop') return calls.length ? 'tool_call' : 'stop';
  return finish === 'filter' ? 'content_filter' : finish;
}

function partsOf(item: Item): object[] {
  if (item.role === 'tool') return [{ type: 'tool_call_response', id: item.callId, response: item.content }];
  if (item.role === 'assistant') return replyParts(item.content, item.calls);
  return typeof item.content === 'string' ? [{ type: 'text', content: item.content }] : item.content.map(userPart);
}

function replyParts(text: string, calls: readonly ToolCall[] = []): object[] {
  const parts = calls.map(({ id, name, arguments: args }) => ({ type: 'tool_call', id, name, arguments: args }));
  return text ? [{ type: 'text', content: text }, ...parts] : parts;
}

/** Inline files are left out: they would be repeated in every later span, and exceed what collectors take. */
function userPart(part: Part): object {
  if (part.type === 'text') return { type: 'text', content: part.text };
  return { type: 'uri', modality: part.type, uri: /^data:[^,]*,/.exec(part.url)?.[0] ?? part.url };
}
