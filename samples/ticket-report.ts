import { readFileSync } from 'node:fs';
import { Agent, BaseAgent, Ctx, type Integer, Runner, Tool, ToolContext, ToolError, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';
import { parseTickets, type Ticket } from './support/tickets';

@Toolset({ readOnly: true })
export class TicketTools {
  /**
   * Count tickets and their mean handling time, by category.
   * @param quarter Such as 2026-Q1
   */
  @Tool()
  async summarise(@Ctx() ctx: ToolContext, file: string, quarter: string): Promise<object[]> {
    const totals = new Map<string, { count: number; hours: number }>();
    for (const { category, hours } of await this.load(ctx, file, quarter)) {
      const total = totals.get(category) ?? { count: 0, hours: 0 };
      totals.set(category, { count: total.count + 1, hours: total.hours + hours });
    }
    return [...totals].map(([category, { count, hours }]) => ({
      category,
      count,
      meanHours: +(hours / count).toFixed(2),
    }));
  }

  /** Show some of a quarter's tickets. */
  @Tool()
  async showRows(
    @Ctx() ctx: ToolContext,
    file: string,
    quarter: string,
    /** @minimum 0 */ offset: Integer = 0,
    /** @minimum 1 @maximum 50 */ limit: Integer = 10,
  ): Promise<Ticket[]> {
    return (await this.load(ctx, file, quarter)).slice(offset, offset + limit);
  }

  private async load({ artifacts }: ToolContext, file: string, quarter: string): Promise<Ticket[]> {
    const artifact = await artifacts.load(file);
    if (!artifact) throw new ToolError(`There is no ${file}. The files are: ${(await artifacts.list()).join(', ')}.`);
    const all = parseTickets(artifact.text());
    const tickets = all.filter((ticket) => ticket.quarter === quarter);
    if (tickets.length) return tickets;
    const quarters = [...new Set(all.map((ticket) => ticket.quarter))].sort();
    throw new ToolError(`There are no tickets for ${quarter}. The quarters are: ${quarters.join(', ')}.`);
  }
}

/** Reports on support tickets. */
@Agent({ toolsets: [TicketTools], instructions: 'You report on the uploaded export of support tickets. Be brief.' })
export class Analyst extends BaseAgent {}

// Set TICKETS to the path of an export of your own.
main(module, async () => {
  const file = 'tickets.csv';
  const model = modelOr([
    call('summarise', { file, quarter: '2026-Q3' }),
    [call('summarise', { file, quarter: '2026-Q2' }), call('showRows', { file, quarter: '2026-Q2', limit: 2 })],
    'There is no third quarter yet, so the figures above are for the second.',
  ]);
  await using runner = new Runner({ model });
  const files = [{ name: file, data: readFileSync(process.env.TICKETS ?? `${__dirname}/data/${file}`) }];
  for (const prompt of promptsOr('How did 2026-Q3 go? If it is missing, take the latest quarter, with two examples.')) {
    await show(runner.stream(Analyst, prompt, { files }));
  }
});
