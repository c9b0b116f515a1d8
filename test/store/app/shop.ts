import { appendFileSync } from 'node:fs';
import {
  Agent,
  BaseAgent,
  Ctx,
  type Item,
  type Model,
  Persist,
  type RunContext,
  Tool,
  type ToolContext,
  Toolset,
} from '../../../src';
import { call, type ScriptedReply, scriptedModel } from '../../../src/testing';

const SECRET = 'sk-never-stored';

export class Customer {
  apiKey = SECRET;
  @Persist() charged: string[] = [];
  @Persist('user') nickname = 'none';
}

/** Notes something that happened outside the store, in a file that outlives a kill. */
export function witness(fact: object): void {
  appendFileSync(process.env.LEDGER!, `${JSON.stringify(fact)}\n`);
}

function act(ctx: ToolContext<Customer>, label: string): string {
  witness({ userId: ctx.userId, label, key: ctx.idempotencyKey });
  ctx.context.charged.push(label);
  return `did ${label}`;
}

@Toolset()
class ShopTools {
  /** Must never happen twice. */
  @Tool()
  charge(@Ctx() ctx: ToolContext<Customer>, label: string): string {
    return act(ctx, label);
  }

  /** May be repeated under one key. */
  @Tool({ idempotent: true })
  reserve(@Ctx() ctx: ToolContext<Customer>): string {
    return act(ctx, 'reserve');
  }

  /** Must wait for a person. */
  @Tool({ needsApproval: true })
  refund(@Ctx() ctx: ToolContext<Customer>): string {
    return act(ctx, 'refund');
  }

  /** Counts for the user and for the session. */
  @Tool()
  async count(@Ctx() ctx: ToolContext<Customer>): Promise<number> {
    ctx.state.set('turns', ctx.state.get('turns', 0) + 1);
    return ctx.state.update<number>('user:count', (count = 0) => count + 1);
  }

  /** Leaves a note in every place that can hold one, and tells what was there before. */
  @Tool()
  async swap(@Ctx() ctx: ToolContext<Customer>, note: string): Promise<(string | null)[]> {
    const found = [ctx.context.nickname === 'none' ? null : ctx.context.nickname];
    ctx.context.nickname = note;
    for (const name of ['note', 'user:note']) {
      found.push(ctx.state.get<string>(name) ?? null, (await ctx.artifacts.load(name))?.text() ?? null);
      ctx.state.set(name, note);
      await ctx.artifacts.save(name, note);
    }
    return found;
  }
}

/** Settles refunds. */
@Agent({ toolsets: [ShopTools], instructions: 'clerk' })
class Clerk extends BaseAgent<Customer> {}

/** Deals with money. */
@Agent({ delegates: () => [Clerk], instructions: 'billing' })
class Billing extends BaseAgent<Customer> {}

@Agent({ toolsets: [ShopTools], handoffs: () => [Billing] })
export class Desk extends BaseAgent<Customer> {
  override instructions({ context }: RunContext<Customer>): string {
    return `desk, with the key ${context.apiKey}`;
  }
}

const charge = (label: string) => call('charge', { label }, `charge-${label}`);

/** The next reply, from the history alone, so that any process can go on where another stopped. */
function nextReply(instructions: string, items: readonly Item[]): ScriptedReply {
  const start = items.findLastIndex(({ role }) => role === 'user');
  const [command, note] = String(items[start]!.content).split(' ');
  const replies = items.slice(start).filter(({ role }) => role === 'assistant').length;
  if (command === 'hello') return 'hello';
  if (instructions === 'billing') return items.at(-2)!.content === 'asking' ? 'settled' : ASK_CLERK;
  if (instructions !== 'clerk' && !instructions.includes(SECRET)) return new Error('The instructions lack the key.');
  const scripts: Record<string, ScriptedReply[]> = {
    order: [[charge('a'), charge('b')], call('reserve')],
    complain: [[charge('a'), call('transferToBilling')]],
    settle: [[charge('b'), call('refund')]],
    return: [call('refund')],
    count: [call('count')],
    swap: [call('swap', { note })],
  };
  return scripts[command!]![replies] ?? 'settled';
}

const ASK_CLERK = { text: 'asking', calls: [call('Clerk', { input: 'settle' }, 'ask')] };

/** Refuses, as a provider does, a history in which calls and results do not pair up. */
function checkPairs(items: readonly Item[]): void {
  const open = new Set<string>();
  for (const item of items) {
    if (item.role === 'tool' ? !open.delete(item.callId) : open.size > 0) throw new Error('A call is not paired.');
    if (item.role === 'assistant') item.calls?.forEach(({ id }) => open.add(id));
  }
  if (open.size > 0) throw new Error('A call has no result.');
}

export const scripted: Model = {
  name: 'scripted',
  async respond(request) {
    checkPairs(request.items);
    return scriptedModel([nextReply(request.instructions, request.items)]).respond(request);
  },
};
