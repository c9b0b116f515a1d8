import { Agent, BaseAgent, Ctx, type Model, Tool, type ToolContext, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';

/*
 * The app that every simulated process runs. Its model is scripted by the message: after the message's id each word
 * is a turn, and `a+b` is two calls. `slow` makes the model take long, and `loop` makes it call for ever.
 * `Cashier:tool` has a delegate charge and then call that tool. `cancelPending` withdraws the newest thing that has an id.
 */

export const BID_MS = 1000;

/** How the app reaches the world outside the store. */
export interface Outside {
  /** Waits for a random time of up to this long. */
  take(mostMs: number): Promise<void>;
  soon(): Date;
  /** Resolves once an input guardrail has had its time with the message. */
  moderate(text: string): Promise<void>;
  ask(model: string, texts: readonly string[]): void;
  /** A tool acts. `step` is `message/turn/call`. */
  act(step: string, ctx: ToolContext<Visitor>): Promise<void>;
}

export class Visitor {
  constructor(
    readonly userId: string | undefined,
    readonly outside: Outside,
  ) {}
}

@Toolset()
class Till {
  /** Only reads. */
  @Tool({ readOnly: true })
  look(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** May be repeated. */
  @Tool({ idempotent: true })
  sync(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** Must never happen twice. */
  @Tool()
  async charge(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    await ctx.context.outside.act(step, ctx);
    ctx.state.set('charges', ctx.state.get('charges', 0) + 1);
  }

  /** Must wait for a person. */
  @Tool({ needsApproval: true })
  refund(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** Must wait for staff. */
  @Tool({ needsApproval: () => ({ from: 'app' }) })
  payout(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** Must wait for staff, who have little time. */
  @Tool({ needsApproval: () => ({ from: 'app', expiresInMs: BID_MS }) })
  bid(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** Goes on beside the chat, and must never happen twice. */
  @Tool({ background: true })
  report(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    return ctx.context.outside.act(step, ctx);
  }

  /** Schedules a turn. */
  @Tool()
  remind(@Ctx() ctx: ToolContext<Visitor>, step: string): Promise<void> {
    ctx.schedule({ at: ctx.context.outside.soon(), message: step });
    return ctx.context.outside.act(step, ctx);
  }
}

/** Takes payments. */
@Agent({ toolsets: [Till] })
class Cashier extends BaseAgent<Visitor> {}

@Agent({
  toolsets: [Till],
  delegates: () => [Cashier],
  guardrails: {
    input: [
      async ({ text }, { context }) => {
        await (context as Visitor).outside.moderate(text);
        return text.includes('forbidden') ? { block: 'No.' } : undefined;
      },
    ],
  },
})
export class Desk extends BaseAgent<Visitor> {}

export const answerTo = (id: string) => `All done with ${id}.`;

export function modelOf(name: string, outside: Outside): Model {
  return {
    name,
    async respond({ items, onText }) {
      const texts = items.flatMap((item) => (item.role === 'user' && !item.note ? (item.content as string) : []));
      outside.ask(name, texts);
      const asked = items.findLastIndex(({ role }) => role === 'user');
      const last = items[asked]!;
      const [id, ...words] = last.role === 'user' && last.note ? ['note'] : (last.content as string).split(' ');
      const turn = items.slice(asked).filter(({ role }) => role === 'assistant').length;
      const word = words.includes('loop') ? 'charge' : words.filter((one) => one !== 'slow')[turn];
      await outside.take(words.includes('slow') ? 1500 : 60);
      const calls = (word?.split('+') ?? []).map((one, index) => {
        const [[tool, inner], step] = [one.split(':'), `${id}/${turn}/${index}`];
        if (tool === 'cancelPending') return call(tool, { id: /.*\(id (\w+)\)/.exec(JSON.stringify(items))?.[1] }, '');
        return call(tool!, inner ? { input: `${step} charge ${inner}` } : { step }, '');
      });
      const text = word ? '' : answerTo(id!);
      for (const piece of text.match(/.{1,8}/g) ?? []) {
        onText?.(piece);
        await outside.take(60);
      }
      return { text, calls, finish: 'stop', usage: { inputTokens: 10, outputTokens: 1 } };
    },
  };
}
