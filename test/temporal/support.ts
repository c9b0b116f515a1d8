import {
  Agent,
  type AgentClass,
  BaseAgent,
  Ctx,
  type Model,
  Persist,
  Runner,
  type RunnerOptions,
  type Store,
  Tool,
  ToolContext,
  Toolset,
} from '../../src';
import { call } from '../../src/testing';
import { WorkerClient } from '../../src/workers/temporal';
import { Min } from 'class-validator';
import { agentOf } from '../../src/agent/definition';
import { Cancellation, Left } from '../../src/core/cancellation';
import { MemoryStore } from '../../src/store/memory';
import { advanceRun, type Attempt, type WorkerServices } from '../../src/workers/temporal/activities';
import * as dispatchers from '../../src/workers/temporal/dispatcher';

export const temporal = { address: '127.0.0.1:1' };
export const sharedStore = (): Store => Object.assign(new MemoryStore(), { shared: true });

/** The end of a worker's grace. */
export class Leave extends Cancellation {
  override abort() {
    super.abort(new Left());
  }
}

export class Desk {
  @Persist() saved = 0;
  @Min(0) plain = 0;
  constructor(readonly onCall: (ctx: ToolContext<Desk>) => unknown) {}
}

@Toolset()
export class DeskTools {
  /** Not safe to repeat. */
  @Tool()
  charge(@Ctx() ctx: ToolContext<Desk>): Promise<string> {
    return this.act(ctx);
  }

  /** Safe to repeat. */
  @Tool({ idempotent: true })
  sync(@Ctx() ctx: ToolContext<Desk>): Promise<string> {
    return this.act(ctx);
  }

  /** Needs a person. */
  @Tool({ needsApproval: true })
  refund(@Ctx() ctx: ToolContext<Desk>): Promise<string> {
    return this.act(ctx);
  }

  private async act(ctx: ToolContext<Desk>): Promise<string> {
    const { context } = ctx;
    await context.onCall(ctx);
    return `saved ${++context.saved}, plain ${++context.plain}`;
  }

  @Tool()
  count(@Ctx() { state }: ToolContext): string {
    state.set('temp:count', state.get('temp:count', 0) + 1);
    return `temp ${state.get('temp:count')}`;
  }
}

@Agent({
  toolsets: [DeskTools],
  guardrails: { input: [({ text }) => (text === 'forbidden' ? { block: 'No.' } : undefined)] },
})
export class Clerk extends BaseAgent<Desk> {}

@Agent()
export class Stranger extends BaseAgent {}

/** A scripted model whose script is the prompt: each word is a turn, and `a+b` is two calls. Then it quotes the last result. */
export const wordModel: Model = {
  name: 'scripted',
  async respond({ items }) {
    const asked = items.findLastIndex(({ role }) => role === 'user');
    const turn = items.slice(asked).filter(({ role }) => role === 'assistant').length;
    const word = (items[asked]!.content as string).split(' ')[turn];
    const calls = word ? word.split('+').map((name) => call(name)) : [];
    return { text: word ? '' : (items.at(-1)!.content as string), calls, finish: 'stop' };
  },
};

interface Parts extends Partial<Pick<WorkerServices, 'context'>> {
  store?: Store;
  model?: Model;
  agent?: AgentClass;
  prices?: RunnerOptions['prices'];
  leaseMs?: number;
  onCall?: Desk['onCall'];
}

/** A client and a worker's activities, with a mock in Temporal's place: the test says when a run advances. */
export function setUp({
  store = sharedStore(),
  model = wordModel,
  agent = Clerk,
  prices,
  leaseMs,
  onCall,
  context,
}: Parts = {}) {
  const woken: string[] = [];
  const errors: unknown[] = [];
  const calls: { tool: string; key: string }[] = [];
  const dispatcher: dispatchers.Dispatcher = {
    wake: async ({ runId }) => void woken.push(runId),
    check: () => {},
  };
  jest.spyOn(dispatchers, 'dispatcherOf').mockReturnValue(dispatcher);
  const desk = () =>
    new Desk((ctx) => {
      calls.push({ tool: ctx.toolName, key: ctx.idempotencyKey });
      return onCall?.(ctx);
    });
  const runner = new Runner({ store, model, prices, leaseMs, onError: (error) => void errors.push(error) });
  const agents = new Map([[agent.name, agentOf(agent)]]);
  const worker = { runner, agents, context: context ?? desk, maxSetUpAttempts: 3, dispatcher };
  const advance = async ({ runId }: { runId: string }, attempt: Partial<Attempt> = {}) =>
    advanceRun(worker, runId, {
      workflowId: dispatchers.workflowIdOf((await store.getRun(runId)) ?? { runId, createdAt: 0 }),
      misses: {},
      leaving: new Cancellation(),
      shouldYield: () => false,
      ...attempt,
    });
  return {
    client: new WorkerClient({ store, temporal, prices }),
    store,
    runner,
    worker,
    advance,
    desk,
    woken,
    errors,
    calls,
  };
}
