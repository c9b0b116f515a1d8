import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { ChatOpenAI } from '@langchain/openai';
import { AIMessage, createAgent, tool } from 'langchain';
import { CONNECTION, type Contender, INSTRUCTIONS, MODEL, type Setting } from '../job.js';
import { zodTools } from './zod-tools.mjs';

function modelFor({ api, mock }: Setting) {
  const { apiKey, baseURL } = CONNECTION;
  const configuration = { baseURL, fetch: mock.fetch };
  if (api !== 'direct')
    return new ChatOpenAI({ model: MODEL, apiKey, configuration, useResponsesApi: api === 'responses' });
  let tools: { name: string }[];
  return new (class extends BaseChatModel {
    _llmType() {
      return 'scripted';
    }
    bindTools(bound) {
      tools = bound;
      return this;
    }
    async _generate(messages) {
      const { calls = [], pieces = [] } = mock.next(() => ({ messages, tools: tools.map(({ name }) => name) }));
      const text = pieces.join('');
      const tool_calls = calls.map(({ id, name, arguments: json }) => ({
        type: 'tool_call',
        id,
        name,
        args: JSON.parse(json),
      }));
      return { generations: [{ text, message: new AIMessage({ content: text, tool_calls }) }] };
    }
  })({});
}

async function checkpointerFor({ session, database }: Setting) {
  if (!session) return undefined;
  if (session.store === 'sqlite')
    return (await import('@langchain/langgraph-checkpoint-sqlite')).SqliteSaver.fromConnString(database);
  const saver = (await import('@langchain/langgraph-checkpoint-postgres')).PostgresSaver.fromConnString(database);
  await saver.setup();
  return saver;
}

export const prepare: Contender['prepare'] = async (setting) => {
  const { execute, stream, replies, session } = setting;
  const agent = createAgent({
    model: modelFor(setting),
    systemPrompt: INSTRUCTIONS,
    tools: zodTools(setting).map((spec) => tool(execute, spec)),
    checkpointer: await checkpointerFor(setting),
  });
  const input = () => ({ messages: [{ role: 'user', content: 'go' }] });

  return async (onDelta) => {
    const options = {
      recursionLimit: 2 * replies.length + 2,
      ...(session && { configurable: { thread_id: crypto.randomUUID() } }),
    };
    let answer = '';
    if (stream) {
      for await (const [message] of await agent.stream(input(), { ...options, streamMode: 'messages' })) {
        const delta = message.type === 'ai' && message.text;
        if (!delta) continue;
        answer += delta;
        onDelta();
      }
      return answer;
    }
    for (let sent = 0; sent < (session?.messages ?? 1); sent++)
      answer = (await agent.invoke(input(), options)).messages.at(-1).text;
    return answer;
  };
};
