import { Agent, BaseAgent, Ctx, type Model, Persist, Tool, type ToolContext, Toolset } from 'toolhand';

/* One app for both versions: 0.1 wrote the dumps beside this file with it, and today's code continues them. */

export class Wallet {
  cents = 0;
  opened = new Date(0);
  add(cents: number): number {
    return (this.cents += cents);
  }
}

export class Client {
  @Persist('user') wallet: Wallet = new Wallet();
  @Persist() refunds: number[] = [];
}

@Toolset()
export class Till {
  /** Add to the wallet. */
  @Tool()
  async topUp(@Ctx() { context, state, artifacts }: ToolContext<Client>, cents: number): Promise<number> {
    await artifacts.save('receipt.txt', `receipt ${await state.update<number>('app:receipts', (n = 0) => n + 1)}`);
    state.set('topped', new Set([cents]));
    return context.wallet.add(cents);
  }

  /** Pay back. */
  @Tool({ needsApproval: true })
  async refund(@Ctx() { context, state, artifacts }: ToolContext<Client>, cents: number): Promise<string> {
    context.refunds.push(cents);
    const receipt = (await artifacts.load('receipt.txt'))?.text();
    return `left ${context.wallet.add(-cents)}, ${receipt}, topped ${[...state.get('topped', new Set())]}`;
  }
}

/** Settles refunds. */
@Agent({ toolsets: [Till] })
class Clerk extends BaseAgent<Client> {}

@Agent({ toolsets: [Till], delegates: () => [Clerk] })
export class Bank extends BaseAgent<Client> {}

/** Scripted: a message that is JSON lists the calls to make, and the answer is the last result. */
export const model: Model = {
  name: 'scripted',
  async respond({ items, tools }) {
    const { role, content } = items.at(-1)!;
    const reply = (text: string) => ({ text, calls: [], finish: 'stop' as const });
    if (!tools.length) return reply('SUMMARY');
    if (role === 'tool') return reply(content);
    if (content === 'history') return reply(JSON.stringify(items.map((item) => item.content)));
    if (!String(content).startsWith('[')) return reply('ok');
    const calls = (JSON.parse(content as string) as [string, object][]).map(([name, args], index) => ({
      id: `call-${items.length}-${index}`,
      name,
      arguments: JSON.stringify(args),
    }));
    return { text: '', calls, finish: 'stop' };
  },
};

export const calling = (...calls: [name: string, args: object][]): string => JSON.stringify(calls);
