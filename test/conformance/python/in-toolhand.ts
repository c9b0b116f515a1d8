import { setTimeout as sleep } from 'node:timers/promises';
import {
  Agent,
  BaseAgent,
  Ctx,
  type Integer,
  type Item,
  openai,
  RunContext,
  type RunError,
  Runner,
  Tool,
  ToolContext,
  Toolset,
  toolsOf,
} from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { Signatures } from './signatures';
import type { Schemas, Seen, System, Turn } from './system';

class Shopper {
  name = 'Sam';
  basket: string[] = [];
}

@Toolset()
class Basket {
  @Tool() async add(@Ctx() ctx: ToolContext<Shopper>, product: string, delay = 0) {
    await sleep(delay * 1000);
    ctx.context.basket.push(product);
    return `Added ${product}.`;
  }
}

@Toolset()
class Storage {
  @Tool() put(@Ctx() { state }: ToolContext, key: string, value: string) {
    state.set(key, [value]);
    return 'Stored.';
  }

  @Tool() push(@Ctx() { state }: ToolContext, key: string, value: string) {
    state.get<string[]>(key)!.push(value);
    return 'Pushed.';
  }

  @Tool() get(@Ctx() { state }: ToolContext, key: string) {
    return (state.get<string[]>(key) ?? ['unset']).join();
  }

  @Tool() async save(@Ctx() { artifacts }: ToolContext, name: string, text: string) {
    return `Version ${await artifacts.save(name, text)}`;
  }

  @Tool() async load(@Ctx() { artifacts }: ToolContext, name: string, version?: Integer) {
    return (await artifacts.load(name, version))?.text() ?? 'missing';
  }

  @Tool() async files(@Ctx() { artifacts }: ToolContext) {
    return (await artifacts.list()).join();
  }
}

@Toolset()
class DeskTools {
  @Tool() introspect(@Ctx() ctx: ToolContext) {
    return `${ctx.toolName} ${ctx.toolCallId} ${ctx.toolArguments} ${ctx.usage.requests}`;
  }

  @Tool() escalate(@Ctx() { actions }: ToolContext) {
    actions.transferToAgent('Billing');
    return 'Escalated.';
  }

  @Tool() hours(@Ctx() { actions }: ToolContext) {
    actions.skipSummarization();
    return '9 to 5';
  }

  @Tool() double(n: Integer) {
    return String(n * 2);
  }

  @Tool() stock() {
    return { mug: 2, sale: true };
  }

  @Tool() crash() {
    throw new Error('password=hunter2');
  }
}

@Agent({ toolsets: [Basket], instructions: 'Handle invoices.{topic?}' })
class Billing extends BaseAgent<Shopper> {}

@Agent({ toolsets: [Basket, Storage], instructions: 'Find facts.' })
class Researcher extends BaseAgent<Shopper> {}

@Agent({ toolsets: [Basket, Storage, DeskTools], handoffs: () => [Billing], delegates: () => [Researcher] })
class Desk extends BaseAgent<Shopper> {
  override instructions({ context, state }: RunContext<Shopper>): string {
    const moods = (state.get<string[]>('mood') ?? []).map((mood) => ` Be ${mood}.`);
    return `Serve ${context.name}, who has ${context.basket.length} products.${moods.join('')}`;
  }
}

function linesOf(item: Item): string[] {
  if (item.role === 'assistant' && item.calls) return item.calls.map(({ name }) => `call: ${name}`);
  return [`${item.role === 'tool' ? 'result' : item.role}: ${item.content}`];
}

async function play(turns: Turn[]): Promise<Seen[]> {
  const context = new Shopper();
  const seen: Seen[] = [];
  let history: Item[] = [];
  let model = scriptedModel([]);
  await using runner = new Runner({
    model: { name: 'scripted', respond: (request) => model.respond(request) },
    store: ':memory:',
    onError: () => {},
  });
  for (const { script, input = 'Hello', session, user: userId = 'sam', continues } of turns) {
    model = scriptedModel(script);
    const items: Item[] = [...(continues ? history : []), { role: 'user', content: input }];
    const owner = session ? { session: { id: session, userId } } : { userId };
    const end = await runner.run(Desk, items, { context, ...owner }).then(
      (result) => {
        history = result.toInputList();
        return { output: result.finalOutput, lastAgent: result.lastAgent.name };
      },
      (error: RunError) => ({ error: error.code ?? error.message }),
    );
    const requests = model.requests.map(({ instructions, items, tools }) => ({
      instructions,
      items: items.flatMap(linesOf),
      tools: tools.map(({ name }) => name),
    }));
    seen.push({ ...end, requests, basket: [...context.basket] });
  }
  return seen;
}

/** The tools as a request to OpenAI has them. Nothing is sent. */
async function strictTools() {
  @Agent({ toolsets: [Signatures] })
  class Sender extends BaseAgent {}

  let tools: ({ name: string } & Schemas[string])[] = [];
  const fetch = async (_: unknown, init?: RequestInit) => {
    tools = JSON.parse(await new Response(init!.body).text()).tools;
    return Response.json({
      status: 'completed',
      output: [{ type: 'message', content: [{ type: 'output_text', text: 'Hi' }] }],
    });
  };
  await new Runner({ model: openai('scripted', { api: 'responses', apiKey: 'none', fetch }) }).run(Sender, 'Hello');
  return tools;
}

export const inToolhand: System = {
  play,
  async schemas(strict) {
    const tools = strict ? await strictTools() : toolsOf(new Signatures());
    return Object.fromEntries(tools.map((tool) => [tool.name, tool]));
  },
};
