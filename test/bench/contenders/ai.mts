import { createOpenAI } from '@ai-sdk/openai';
import { isStepCount, tool, ToolLoopAgent } from 'ai';
import { CONNECTION, type Contender, INSTRUCTIONS, MODEL, type Setting } from '../job.js';
import { zodTools } from './zod-tools.mjs';

function modelFor({ api, mock }: Setting) {
  if (api !== 'direct') return createOpenAI({ ...CONNECTION, fetch: mock.fetch })[api](MODEL);
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: 5 } };
  return {
    specificationVersion: 'v4',
    provider: 'scripted',
    modelId: MODEL,
    supportedUrls: {},
    async doGenerate({ prompt, tools }) {
      const { calls, pieces } = mock.next(() => ({ messages: prompt, tools }));
      const content = calls?.map((call) => ({
        type: 'tool-call',
        toolCallId: call.id,
        toolName: call.name,
        input: call.arguments,
      }));
      const finishReason = { unified: calls ? 'tool-calls' : 'stop' };
      return { content: content ?? [{ type: 'text', text: pieces!.join('') }], finishReason, usage, warnings: [] };
    },
  };
}

export const prepare: Contender['prepare'] = (setting) => {
  const { execute, stream, replies } = setting;
  const tools = zodTools(setting).map(({ name, description, schema }) => [
    name,
    tool({ description, inputSchema: schema, execute }),
  ]);
  const agent = new ToolLoopAgent({
    model: modelFor(setting),
    instructions: INSTRUCTIONS,
    tools: Object.fromEntries(tools),
    stopWhen: isStepCount(replies.length + 1),
  });
  return async (onDelta) => {
    if (!stream) return (await agent.generate({ prompt: 'go' })).text;
    const run = await agent.stream({ prompt: 'go' });
    for await (const delta of run.textStream) if (delta) onDelta();
    return run.text;
  };
};
