/* A bare loop over the openai client: no validation, no error handling. */
import { OpenAI } from 'openai';
import { CONNECTION, type Contender, describeTool, INSTRUCTIONS, MODEL, times } from '../job';

const object = (properties: object) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const [string, number] = [{ type: 'string' }, { type: 'number' }];
const row = object({
  id: number,
  name: string,
  tags: { type: 'array', items: string },
  at: object({ x: number, y: number }),
});
const schemas = {
  search: object({ query: string, limit: number, order: { ...string, enum: ['asc', 'desc'] } }),
  rows: object({ rows: { type: 'array', items: row } }),
};

export const prepare: Contender['prepare'] = ({ tools: { kind, count }, api, stream, mock, execute }) => {
  const client = new OpenAI({ ...CONNECTION, fetch: mock.fetch });
  const parameters = schemas[kind as keyof typeof schemas];
  const tools = times(count, (n) => ({
    type: 'function' as const,
    function: { name: `tool_${n}`, description: describeTool(`tool_${n}`), parameters },
  }));

  async function ask(messages: OpenAI.ChatCompletionMessageParam[], onDelta: () => void) {
    if (api === 'direct') {
      const { calls, pieces } = mock.next(() => ({ messages, tools }));
      return {
        role: 'assistant',
        content: pieces?.join(''),
        tool_calls: calls?.map((call) => ({ id: call.id, function: call })),
      };
    }
    if (!stream) return (await client.chat.completions.create({ model: MODEL, messages, tools })).choices[0]!.message;
    let content = '';
    for await (const { choices } of await client.chat.completions.create({ model: MODEL, messages, tools, stream })) {
      if (!choices[0]?.delta.content) continue;
      content += choices[0].delta.content;
      onDelta();
    }
    return { role: 'assistant', content };
  }

  return async (onDelta) => {
    const messages: OpenAI.ChatCompletionMessageParam[] = [
      { role: 'system', content: INSTRUCTIONS },
      { role: 'user', content: 'go' },
    ];
    for (;;) {
      const reply = (await ask(messages, onDelta)) as OpenAI.ChatCompletionMessage;
      if (!reply.tool_calls) return reply.content!;
      const results = (reply.tool_calls as OpenAI.ChatCompletionMessageFunctionToolCall[]).map(async (call) => ({
        role: 'tool' as const,
        tool_call_id: call.id,
        content: await execute(JSON.parse(call.function.arguments)),
      }));
      messages.push(reply, ...(await Promise.all(results)));
    }
  };
};
