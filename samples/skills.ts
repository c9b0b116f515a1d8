import { join } from 'node:path';
import { Agent, BaseAgent, type Integer, Runner, skills, Tool, Toolset } from 'toolhand';
import { mcpTools, serveMcp } from 'toolhand/mcp';
import { call } from 'toolhand/testing';
import { Warehouse } from './mcp';
import { main, modelOr, promptsOr, show } from './support/demo';

/* An agent learns a procedure from a skill, and follows it on a remote server with its user's own token. */

@Toolset()
export class OrderBook {
  /** Write an order in the shop's book. */
  @Tool()
  noteOrder(product: string, count: Integer): string {
    return `Noted: ${count} x ${product}.`;
  }
}

main(module, async () => {
  const model = modelOr([
    call('loadSkill', { name: 'restocking' }),
    call('readSkillFile', { skill: 'restocking', path: 'references/quantities.md' }),
    call('reserve', { product: 'mug', count: 6 }),
    call('noteOrder', { product: 'mug', count: 6 }),
    'Six mugs are reserved, and noted in the order book.',
  ]);

  // This stands in for another team's server, which has given Ann a token.
  const tokens = new Map([['ann', `Bearer ${crypto.randomUUID()}`]]);
  await using server = await serveMcp({
    toolsets: [Warehouse],
    port: 0,
    context: ({ headers }) => (headers.authorization === tokens.get('ann') ? { userId: 'ann' } : undefined),
  });

  const warehouse = mcpTools({
    url: server.url!,
    headers: ({ userId = '' }) => (tokens.has(userId) ? { authorization: tokens.get(userId)! } : undefined),
  });

  @Agent({
    instructions: 'You run the stockroom of a kitchen shop.',
    toolsets: [warehouse, skills(join(__dirname, 'skills'), { toolsets: { restocking: [OrderBook] } })],
  })
  class Stockkeeper extends BaseAgent {}

  await using runner = new Runner({ model });
  for (const prompt of promptsOr('We are out of mugs.')) {
    await show(runner.stream(Stockkeeper, prompt, { userId: 'ann' }));
  }
});
