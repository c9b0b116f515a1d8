import { Agent, BaseAgent, Ctx, type Integer, Runner, Tool, ToolContext, ToolError, Toolset } from 'toolhand';
import { mcpTools, serveMcp } from 'toolhand/mcp';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

/* One team serves a toolset over MCP, and another team's agent uses it. */

@Toolset({ lifetime: 'singleton' }) // All callers share one stock.
export class Warehouse {
  private readonly stock = { mug: 12, teapot: 1 };

  /** Count what is on the shelves. */
  @Tool({ readOnly: true })
  countStock(): { mug: Integer; teapot: Integer } {
    return this.stock;
  }

  /** Set goods aside for the caller. */
  @Tool()
  reserve(@Ctx() ctx: ToolContext, product: 'mug' | 'teapot', /** @minimum 1 */ count: Integer): string {
    if (count > this.stock[product]) throw new ToolError(`Only ${this.stock[product]} left. Reserve fewer.`);
    this.stock[product] -= count;
    return `Reserved ${count} x ${product} for ${ctx.userId ?? 'you'}.`;
  }
}

main(module, async () => {
  const model = modelOr([
    call('warehouse_reserve', { product: 'teapot', count: 2 }),
    [call('warehouse_reserve', { product: 'teapot', count: 1 }), call('warehouse_countStock')],
    'I reserved the last teapot. No more are in stock.',
  ]);
  const authorization = `Bearer ${crypto.randomUUID()}`;
  await using server = await serveMcp({
    toolsets: [Warehouse],
    port: 0,
    context: ({ headers }) => (headers.authorization === authorization ? { userId: 'the shop' } : undefined),
  });
  console.log(`The warehouse serves MCP at ${server.url}`);

  @Agent({
    instructions: 'You buy for a kitchen shop. If the warehouse has too few of something, take what it has.',
    toolsets: [mcpTools({ url: server.url!, headers: { authorization }, prefix: 'warehouse_' })],
  })
  class Buyer extends BaseAgent {}

  await using runner = new Runner({ model });
  for (const prompt of promptsOr('Reserve two teapots.')) await show(runner.stream(Buyer, prompt));
});
