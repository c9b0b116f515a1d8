import { randomUUID } from 'node:crypto';
import { Agent, type AgentClass, BaseAgent, type Model, openai, Runner } from 'toolhand';
import { CONNECTION, type Contender, INSTRUCTIONS, MODEL, type Setting, times } from '../job';
import { Work } from './toolsets/work';

/** Loads only the toolset that the job needs, as an app would have only its own. */
function toolsetFor({ tools: { kind, count }, feature }: Setting): object {
  if (kind !== 'search') return require(`./toolsets/${feature ?? kind}`).Tools;
  const variant = feature && feature !== 'handoffs' && feature !== 'delegates' ? feature : 'plain';
  return require(`./toolsets/${variant}-${count}`).Tools;
}

function agentFor(setting: Setting): AgentClass<unknown, string> {
  const options = { instructions: INSTRUCTIONS, toolsets: [toolsetFor(setting)] };
  const handsOff = setting.feature === 'handoffs';
  @Agent({ instructions: INSTRUCTIONS })
  class Helper extends BaseAgent {}
  @Agent({
    ...options,
    handoffs: () => (handsOff ? [Second] : []),
    delegates: () => (setting.feature === 'delegates' ? [Helper] : []),
  })
  class First extends BaseAgent {}
  @Agent({ ...options, handoffs: () => [First] })
  class Second extends BaseAgent {}
  return First;
}

export const prepare: Contender['prepare'] = (setting) => {
  const { api, mock, execute, session, feature, database, replies, stream, lines } = setting;
  const direct: Model = {
    name: 'scripted',
    async respond({ items, tools }) {
      const { calls = [], pieces = [] } = mock.next(() => ({ messages: items, tools: tools.map(({ name }) => name) }));
      return { text: pieces.join(''), calls, finish: 'stop' };
    },
  };
  const runner = new Runner({
    model: api === 'direct' ? direct : openai(MODEL, { ...CONNECTION, server: 'openai', api, fetch: mock.fetch }),
    providers: [{ provide: Work, useValue: { execute } }],
    store: feature === 'approvals' ? ':memory:' : database,
  });
  const agent = agentFor(setting);
  const maxTurns = replies.length + 1;
  const contextOf = () =>
    lines
      ? Object.assign(new (require('./toolsets/ledger').Ledger)(), {
          lines: times(lines, (id) => ({ id, name: `line ${id}`, paid: false })),
        })
      : { calls: 0 };

  return async (onDelta) => {
    const options = { maxTurns, context: contextOf(), session: session && { id: randomUUID(), userId: 'user' } };
    if (stream) {
      const run = runner.stream(agent, 'go', options);
      for await (const delta of run.text) if (delta) onDelta();
      return (await run.result).finalOutput;
    }
    let result = await runner.run(agent, 'go', options);
    for (let sent = 1; sent < (session?.messages ?? 1); sent++) result = await runner.run(agent, 'go', options);
    while (result.status === 'paused')
      result = await runner.resume(agent, result.runId, {
        context: options.context,
        approve: [result.approvals[0]!.callId],
      });
    return result.finalOutput;
  };
};
