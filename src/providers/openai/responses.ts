import type { Item, Part } from '../../core/items';
import { resultText } from '../shared/content';
import type { Fields, ShownResult } from '../shared/types';
import type { Api, Target } from './api';
import { callId, replay } from './responses-echo';
import { ResponsesReader } from './responses-reader';

/** These do not reason, and may refuse a request for encrypted reasoning. */
const WITHOUT_REASONING = /^(ft:)?(gpt-[34]|chatgpt|gpt-5-chat)/;

/** The Responses API. */
export const responses: Api = {
  path: '/responses',
  historyField: 'input',
  partsInResults: true,

  fields: ({ settings, hostedTools, onText }, instructions, { model }) => {
    const include = WITHOUT_REASONING.test(model) ? [] : ['reasoning.encrypted_content'];
    // Nothing is stored on the server, so the reply must include whatever has to be sent back.
    if (hostedTools.some(({ hosted }) => hosted.type === 'code_interpreter'))
      include.push('code_interpreter_call.outputs');
    if (hostedTools.some(({ hosted }) => hosted.type === 'file_search')) include.push('file_search_call.results');
    return {
      // This API stores by default, whoever serves it.
      store: false,
      stream: onText && true,
      include: include.length > 0 ? include : undefined,
      temperature: settings.temperature,
      top_p: settings.topP,
      max_output_tokens: settings.maxOutputTokens,
      reasoning: settings.reasoningEffort && { effort: settings.reasoningEffort },
      instructions: instructions || undefined,
    };
  },

  preamble: () => [],
  entries,

  tool: ({ name, description }, { schema, strict }) => ({
    type: 'function',
    name,
    description: description || undefined,
    parameters: schema,
    strict,
  }),

  namedChoice: (name) => ({ type: 'function', name }),
  format: (name, output) => ['text', { format: { type: 'json_schema', name, ...output } }],
  reader: (source, listener) => new ResponsesReader(source, listener),
};

function entries(item: Item | ShownResult, target: Target): Fields[] {
  if (item.role === 'assistant') return replay(item, target);
  if (item.role === 'tool') {
    const text = resultText(item);
    const { parts } = item as ShownResult;
    const output = parts ? [{ type: 'input_text', text }, ...parts.map(part)] : text;
    return [{ type: 'function_call_output', call_id: callId(item.callId, target), output }];
  }
  const { role, content } = item;
  return [{ role, content: typeof content === 'string' ? content : content.map(part) }];
}

function part(given: Part): Fields {
  if (given.type === 'text') return { type: 'input_text', text: given.text };
  if (given.type === 'image') return { type: 'input_image', image_url: given.url, detail: given.detail ?? 'auto' };
  return given.url.startsWith('data:')
    ? { type: 'input_file', filename: given.name, file_data: given.url }
    : { type: 'input_file', file_url: given.url };
}
