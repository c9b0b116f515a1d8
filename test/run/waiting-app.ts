import { setTimeout as sleep } from 'node:timers/promises';
import {
  Agent,
  type ApprovalNeed,
  ask,
  BaseAgent,
  Ctx,
  defineTool,
  type Model,
  Persist,
  type Question,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import type { call } from 'toolhand/testing';

export let world: { paid: string[]; cents: number; expiresInMs?: number; work: (ctx: ToolContext<Desk>) => unknown };

export class Desk {
  @Persist() count = 0;
}

@Toolset()
export class Payables {
  @Tool({ needsApproval: 'review' })
  pay(@Ctx() ctx: ToolContext, id: string) {
    world.paid.push(id);
    ctx.state.set('last', id);
    return `paid ${id}`;
  }

  review(_ctx: ToolContext, id: string): ApprovalNeed {
    return { from: 'app', details: { cents: id === 'big' ? 990_000 : world.cents }, expiresInMs: world.expiresInMs };
  }

  @Tool({ needsApproval: { from: 'app' } })
  deposit(@Ctx() ctx: ToolContext<Desk>) {
    return world.work(ctx);
  }

  @Tool({ needsApproval: { from: 'app' }, background: true })
  audit(@Ctx() ctx: ToolContext<Desk>) {
    return world.work(ctx);
  }

  @Tool({ needsApproval: true })
  confirm() {
    world.paid.push('confirmed');
  }

  @Tool()
  ship() {
    world.paid.push('shipped');
  }

  @Tool()
  fraud(): Question<boolean> {
    return ask('Is it fraud?', { from: 'app' });
  }

  @Tool({ background: true })
  report(@Ctx() ctx: ToolContext<Desk>) {
    return world.work(ctx);
  }

  @Tool({ background: true, idempotent: true })
  sync(@Ctx() ctx: ToolContext<Desk>) {
    return world.work(ctx);
  }

  @Tool()
  act(@Ctx() ctx: ToolContext<Desk>) {
    return world.work(ctx);
  }

  @Tool()
  remind(@Ctx() ctx: ToolContext, ms: number, fails?: boolean) {
    const runId = ctx.schedule({ at: new Date(Date.now() + ms), message: 'Call the bank.' });
    if (fails) throw new ToolError('No.');
    return runId;
  }
}

@Agent({ toolsets: [Payables] })
class Helper extends BaseAgent {}

@Agent({ toolsets: [Payables], delegates: () => [Helper], scripts: true })
export class Clerk extends BaseAgent {}

const deposit = defineTool({ name: 'deposit', description: '', concurrent: true, execute() {} });

/** Has a tool with the name of one of `Manager`'s, and other options. */
@Agent({ tools: [deposit] })
class Teller extends BaseAgent {}

@Agent({ toolsets: [Payables], delegates: () => [{ agent: Helper, concurrent: true }, Teller] })
export class Manager extends BaseAgent {}

/** A message that makes `echoModel` ask for these calls in one reply. */
export const order = (...calls: ReturnType<typeof call>[]) => JSON.stringify(calls);

export async function until<T>(read: () => Promise<T> | T): Promise<NonNullable<T>> {
  for (let value; ; await sleep(10)) if ((value = await read())) return value;
}

export function reset() {
  world = { paid: [], cents: 9000, work: () => 'the report' };
}

/** Scripted: makes the calls that a message lists, and otherwise repeats the last thing that it was told. */
export const echoModel: Model = {
  name: 'scripted',
  async respond({ items }) {
    const text = items.at(-1)!.content as string;
    const calls = items.at(-1)!.role === 'user' && text.startsWith('[') ? JSON.parse(text) : [];
    return { text: calls.length ? '' : text, calls, finish: 'stop' };
  },
};
