/* Each framework's own loop and tool search, on the stand-in provider. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Agent, type AgentOptions, BaseAgent, defineTool, openai, Runner, type RunnerOptions } from 'toolhand';
import { STAMP } from '../../../src/core/metadata';
import type { Dialogues, Spec } from './dialogues';
import { callItem, Provider } from './provider';

const MODEL = 'gpt-5.4';
const MAX_TURNS = 100;
const peer = createRequire(join(__dirname, '../peers/package.json'));

export interface Player {
  readonly provider: Provider;
  /** Holds one conversation. */
  talk(messages: readonly string[]): Promise<void>;
}

export type Framework = (dialogues: Omit<Dialogues, 'tasks'>, execute: () => unknown) => Player;

/** The model searches for the user's message. If that misses, it tries the tool's name as words, then as it is spelt. */
const searchWith =
  (searchTool: string, tools: readonly Spec[]) =>
  (name: string, attempt: number, message: string): object => {
    const words = name.replace(/(?<=[a-z])(?=[A-Z])|_/g, ' ').toLowerCase();
    const { description } = tools.find((tool) => tool.name === name)!;
    return callItem({ name: searchTool, args: { query: [message, words, name, description][attempt] } });
  };

export interface ToolhandSetting {
  readonly tool?: { readonly deferred?: boolean; readonly maxResultChars?: number };
  readonly agent?: AgentOptions;
  readonly runner?: RunnerOptions;
}

export const toolhand =
  (setting: ToolhandSetting = {}): Framework =>
  ({ system, tools }, execute) => {
    const search = searchWith('searchTools', tools);
    // A model does not repeat the search that the runner has made for it.
    const searched = setting.runner?.toolSearch?.first ? 1 : 0;
    const provider = new Provider((name, attempt, message) => search(name, attempt + searched, message));
    const defined = tools.map(({ name, description, parameters: schema }) => {
      const jsonSchema = { input: () => schema, output: () => schema };
      const standard = {
        version: 1,
        vendor: 'recorded',
        validate: (value: unknown) => ({ value }),
        jsonSchema,
      } as const;
      return defineTool({ name, description, parameters: { '~standard': standard }, execute, ...setting.tool });
    });
    // The build step cannot tell whose `Agent` this is, so the class is stamped here.
    class Assistant extends BaseAgent {
      static [STAMP] = (): object => ({ name: 'Assistant' });
    }
    Agent<object>({ instructions: system, tools: defined, ...setting.agent })(Assistant);
    const model = openai(MODEL, { apiKey: 'none', baseURL: 'https://api.openai.com/v1', fetch: provider.fetch });
    return {
      provider,
      async talk(messages) {
        await using runner = new Runner({ model, store: ':memory:', ...setting.runner });
        for (const text of messages)
          await runner.run(Assistant, text, { session: { id: 'task' }, maxTurns: MAX_TURNS });
      },
    };
  };

/** With `toolSearch()`, which adds what it finds to the tool list. */
export const aiSdk: Framework = ({ system, tools }, execute) => {
  const { generateText, isStepCount, jsonSchema, tool, toolSearch } = peer('ai');
  const provider = new Provider(searchWith('search', tools));
  const defined = tools.map(({ name, description, parameters }) => [
    name,
    tool({ description, inputSchema: jsonSchema(parameters), execute, deferLoading: true }),
  ]);
  const settings = {
    model: peer('@ai-sdk/openai').createOpenAI({ apiKey: 'none', fetch: provider.fetch }).responses(MODEL),
    instructions: system || undefined,
    tools: { search: toolSearch(), ...Object.fromEntries(defined) },
    stopWhen: isStepCount(MAX_TURNS),
    providerOptions: { openai: { store: false } },
  };
  return {
    provider,
    async talk(texts) {
      const messages: object[] = [];
      for (const content of texts) {
        messages.push({ role: 'user', content });
        messages.push(...(await generateText({ ...settings, messages })).responseMessages);
      }
    },
  };
};

/** With `toolSearchTool({ execution: 'client' })`, which loads by path. The model sees the groups, and loads one whole. */
export const openAiAgents: Framework = ({ system, tools }, execute) => {
  const { Agent, OpenAIResponsesModel, Runner, tool, toolNamespace, toolSearchTool } = peer('@openai/agents');
  const provider = new Provider((name) => ({
    type: 'tool_search_call',
    execution: 'client',
    arguments: { paths: [tools.find((spec) => spec.name === name)!.group] },
  }));
  const namespaces = [...new Set(tools.map(({ group }) => group))].flatMap((name) => {
    const members = tools.filter(({ group }) => group === name);
    return toolNamespace({
      name,
      description: members[0]!.description.split('Tool description:')[0]!.trim(),
      tools: members.map(({ group: _, ...spec }) => tool({ ...spec, strict: false, deferLoading: true, execute })),
    });
  });
  const client = new (peer('openai').OpenAI)({ apiKey: 'none', fetch: provider.fetch });
  const agent = new Agent({
    name: 'Assistant',
    instructions: system,
    model: new OpenAIResponsesModel(client, MODEL),
    tools: [...namespaces, toolSearchTool({ execution: 'client' })],
  });
  const runner = new Runner({ tracingDisabled: true });
  return {
    provider,
    async talk(messages) {
      let history: object[] = [];
      for (const content of messages)
        ({ history } = await runner.run(agent, [...history, { role: 'user', content }], { maxTurns: MAX_TURNS }));
    },
  };
};

/** Replays the tasks, and gives the provider with its bill. Throws unless every recorded call ran. */
export async function replay(framework: Framework, dialogues: Dialogues): Promise<Provider> {
  let results: unknown[] = [];
  const { provider, talk } = framework(dialogues, async () => results.shift());
  const empty = { ...provider.bill };
  // The first task is played twice, to begin with the warm cache that an app in use has.
  for (const [at, task] of [dialogues.tasks[0]!, ...dialogues.tasks].entries()) {
    if (at === 1) provider.bill = empty;
    results = [...task.results];
    await provider.play(task.replies, () => talk(task.messages));
    if (results.length)
      throw new Error(`${results.length} calls did not run: ${JSON.stringify(provider.items).slice(-900)}`);
  }
  return provider;
}
