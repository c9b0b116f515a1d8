import {
  Agent,
  handoff,
  OpenAIChatCompletionsModel,
  OpenAIResponsesModel,
  Runner,
  RunState,
  tool,
  Usage,
} from '@openai/agents';
import OpenAI from 'openai';
import { CONNECTION, type Contender, INSTRUCTIONS, MODEL, type Setting } from '../job.js';
import { zodTools } from './zod-tools.mjs';

function modelFor({ api, mock }: Setting) {
  if (api !== 'direct') {
    const client = new OpenAI({ ...CONNECTION, fetch: mock.fetch });
    return new (api === 'chat' ? OpenAIChatCompletionsModel : OpenAIResponsesModel)(client, MODEL);
  }
  return {
    async getResponse({ input, tools }) {
      const { calls, pieces } = mock.next(() => ({ messages: input, tools }));
      const content = [{ type: 'output_text', text: pieces?.join('') }];
      const output = calls?.map(({ id, ...call }) => ({ type: 'function_call', callId: id, ...call })) ?? [
        { type: 'message', role: 'assistant', content },
      ];
      return { usage: new Usage(), output: output.map((item) => ({ ...item, status: 'completed' })) };
    },
  };
}

export const prepare: Contender['prepare'] = (setting) => {
  const { feature, execute, stream, replies } = setting;
  const shared = { model: modelFor(setting), instructions: INSTRUCTIONS };
  const tools = zodTools(setting).map(({ schema, ...spec }) =>
    tool({ ...spec, parameters: schema, execute, needsApproval: feature === 'approvals' }),
  );
  const agent = new Agent({ ...shared, name: 'First', tools: [...tools] });
  if (feature === 'delegates') {
    const helper = new Agent({ ...shared, name: 'Helper' });
    agent.tools.push(helper.asTool({ toolName: 'Helper', toolDescription: '', runConfig: { tracingDisabled: true } }));
  }
  if (feature === 'handoffs') {
    const second = new Agent({
      ...shared,
      name: 'Second',
      tools,
      handoffs: [handoff(agent, { toolNameOverride: 'transferToFirst' })],
    });
    agent.handoffs.push(handoff(second, { toolNameOverride: 'transferToSecond' }));
  }
  const runner = new Runner({ tracingDisabled: true });
  const options = { maxTurns: replies.length + 1 };

  return async (onDelta) => {
    if (stream) {
      const run = await runner.run(agent, 'go', { ...options, stream });
      for await (const delta of run.toTextStream()) if (delta) onDelta();
      await run.completed;
      return run.finalOutput;
    }
    let result = await runner.run(agent, 'go', options);
    while (result.interruptions.length) {
      const state = await RunState.fromString(agent, result.state.toString());
      state.approve(state.getInterruptions()[0]);
      result = await runner.run(agent, state, options);
    }
    return result.finalOutput;
  };
};
