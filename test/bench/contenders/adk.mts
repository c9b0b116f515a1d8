/* ADK has no OpenAI model, so it runs only against a model in the process. */
import { BaseLlm, FunctionTool, InMemoryRunner, LlmAgent } from '@google/adk';
import { type Contender, INSTRUCTIONS } from '../job.js';
import { zodTools } from './zod-tools.mjs';

export const prepare: Contender['prepare'] = (setting) => {
  const { mock, execute } = setting;
  const model = new (class extends BaseLlm {
    async *generateContentAsync({ contents, config }) {
      const { calls, pieces } = mock.next(() => ({
        messages: contents,
        tools: config.tools.flatMap((one) => one.functionDeclarations),
      }));
      const parts = calls?.map(({ id, name, arguments: json }) => ({
        functionCall: { id, name, args: JSON.parse(json) },
      }));
      yield { content: { role: 'model', parts: parts ?? [{ text: pieces!.join('') }] } };
    }
  })({ model: 'scripted' });
  const tools = zodTools(setting).map(
    ({ schema, ...spec }) => new FunctionTool({ ...spec, parameters: schema, execute }),
  );
  const runner = new InMemoryRunner({
    appName: 'bench',
    agent: new LlmAgent({ name: 'first', instruction: INSTRUCTIONS, model, tools }),
  });

  return async () => {
    let answer = '';
    const newMessage = { role: 'user', parts: [{ text: 'go' }] };
    for await (const { content } of runner.runEphemeral({ userId: 'user', newMessage }))
      answer = content?.parts?.[0]?.text;
    return answer;
  };
};
