import { ConfigError } from '../../core/errors';
import type { AssistantItem, Item, Part } from '../../core/items';
import type { Api, Fields, Target } from './api';
import { type ChatEcho, ChatReader } from './chat-reader';
import { fitId, inlineText } from './content';

const MAX_ID_CHARS = 40;

/** The Chat Completions API, which nearly every compatible server speaks. */
export const chat: Api = {
  path: '/chat/completions',
  maxTools: 128,
  historyField: 'messages',

  fields: ({ settings, onText }, { official }) => ({
    store: false,
    stream: onText && true,
    stream_options: onText && { include_usage: true },
    temperature: settings.temperature,
    top_p: settings.topP,
    // OpenAI's reasoning models refuse the older name, and several compatible servers know only that one.
    max_completion_tokens: official ? settings.maxOutputTokens : undefined,
    max_tokens: official ? undefined : settings.maxOutputTokens,
    reasoning_effort: settings.reasoningEffort,
  }),

  preamble: (instructions) => (instructions ? [{ role: 'system', content: instructions }] : []),
  entries: (item, target) => [message(item, target)],

  tool: ({ name, description }, { schema, strict }) => ({
    type: 'function',
    function: { name, description: description || undefined, parameters: schema, strict },
  }),

  namedChoice: (name) => ({ type: 'function', function: { name } }),
  format: (name, output) => ['response_format', { type: 'json_schema', json_schema: { name, ...output } }],
  reader: ({ source }, onText) => new ChatReader(source, onText),
};

function message(item: Item, target: Target): Fields {
  if (item.role === 'assistant') return assistant(item, target);
  if (item.role === 'tool') return { role: 'tool', tool_call_id: callId(item.callId, target), content: item.content };
  const { role, content } = item;
  return { role, content: typeof content === 'string' ? content : content.map(inlineText).map(part) };
}

function assistant({ content, calls = [], echo }: AssistantItem, target: Target): Fields {
  const echoed = echo?.source === target.source ? (echo.data as ChatEcho) : undefined;
  const toolCalls = calls.map(({ id, name, arguments: text }, position) => ({
    id: callId(id, target),
    type: 'function',
    function: { name, arguments: text },
    extra_content: echoed?.calls?.[position] ?? undefined,
  }));
  return calls.length === 0
    ? { role: 'assistant', content, ...echoed?.message }
    : { role: 'assistant', content: content || null, tool_calls: toolCalls, ...echoed?.message };
}

/** Compatible servers have longer ids of their own, and some keep data in them. */
function callId(id: string, { official }: Target): string {
  return official ? fitId(id, MAX_ID_CHARS) : id;
}

function part(given: Part): Fields {
  if (given.type === 'text') return { type: 'text', text: given.text };
  if (given.type === 'image') return { type: 'image_url', image_url: { url: given.url, detail: given.detail } };
  if (given.url.startsWith('data:')) return { type: 'file', file: { filename: given.name, file_data: given.url } };
  throw new ConfigError(
    `Chat Completions cannot fetch the file ${given.name}. Pass it as a data: URL, or use openai(name, { api: 'responses' }).`,
  );
}
