import type { AssistantItem, Item, Part } from '../../core/items';
import type { ModelReply } from '../../model/model';
import { fitId, isBlank, resultText } from '../shared/content';
import type { Fields } from '../shared/types';
import type { Api, Target } from './api';
import { type ChatEcho, ChatReader } from './chat-reader';

/** The Chat Completions API, which nearly every compatible server speaks. */
export const chat: Api = {
  path: '/chat/completions',
  maxTools: 128,
  historyField: 'messages',
  partsInResults: false,

  fields: ({ settings, onText }, _, { official, streamOptions }) => ({
    store: official ? false : undefined,
    stream: onText && true,
    stream_options: onText && streamOptions ? { include_usage: true } : undefined,
    temperature: settings.temperature,
    top_p: settings.topP,
    // OpenAI's reasoning models refuse the older name, and several compatible servers know only that one.
    max_completion_tokens: official ? settings.maxOutputTokens : undefined,
    max_tokens: official ? undefined : settings.maxOutputTokens,
    reasoning_effort: settings.reasoningEffort,
  }),

  preamble: (instructions) => (isBlank(instructions) ? [] : [{ role: 'system', content: instructions }]),
  entries,

  tool: ({ name, description }, { schema, strict }) => ({
    type: 'function',
    function: { name, description: description || undefined, parameters: schema, strict: strict || undefined },
  }),

  namedChoice: (name) => ({ type: 'function', function: { name } }),
  format: (name, { schema, strict }) => [
    'response_format',
    { type: 'json_schema', json_schema: { name, schema, strict: strict || undefined } },
  ],
  reader: (source, listener) => new ChatReader(source, listener),
};

/** Some models, such as MiniMax's, need their `<think>` block back. The others' chat templates remove it. */
export function keepThinking(reply: ModelReply, think: string, source: string): ModelReply {
  return { ...reply, echo: { source, data: { ...(reply.echo?.data as ChatEcho | undefined), think } } };
}

function entries(item: Item, target: Target): Fields[] {
  if (item.role === 'assistant') return assistant(item, target);
  if (item.role === 'tool')
    return [{ role: 'tool', tool_call_id: fitId(item.callId, target.callId), content: resultText(item) }];
  const { role, content } = item;
  return [{ role, content: typeof content === 'string' ? content : content.map(part) }];
}

function assistant({ content, calls = [], echo }: AssistantItem, target: Target): Fields[] {
  const echoed = echo?.source === target.source ? (echo.data as ChatEcho) : undefined;
  const written = (echoed?.think ?? '') + content;
  if (calls.length === 0) return isBlank(content) ? [] : [{ role: 'assistant', content: written, ...echoed?.message }];
  const toolCalls = calls.map(({ id, name, arguments: text }, position) => ({
    id: fitId(id, target.callId),
    type: 'function',
    function: { name, arguments: text },
    extra_content: echoed?.calls?.[position] ?? (position === 0 ? target.callNeeds : undefined),
  }));
  const remarks = isBlank(written) ? null : written;
  return [{ role: 'assistant', content: remarks, tool_calls: toolCalls, ...target.turnNeeds, ...echoed?.message }];
}

function part(given: Part): Fields {
  if (given.type === 'text') return { type: 'text', text: given.text };
  if (given.type === 'image') return { type: 'image_url', image_url: { url: given.url, detail: given.detail } };
  return { type: 'file', file: { filename: given.name, file_data: given.url } };
}
