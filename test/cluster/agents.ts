import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, BaseAgent, Ctx, type Model, Persist, RunContext, Tool, ToolContext, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import type { RunIdentity } from 'toolhand/temporal';

/** One turn of a scripted run. With a gate, the model or the tool waits until the test opens it. */
export interface Step {
  tool: 'charge' | 'sync' | 'refund';
  gate?: string;
  modelGate?: string;
}

/** What a worker did, written outside the store so that the store cannot vouch for itself. */
export interface Effect {
  kind: 'began' | 'ended' | 'aborted' | 'thinking' | 'thought' | 'error';
  runId?: string;
  step?: number;
  key?: string;
  message?: string;
  pid: number;
  at: number;
}

export class Account {
  @Persist() calls = 0;
  token = 'SECRET-context';
  constructor(readonly folder: string) {}
}

export function note(folder: string, effect: Omit<Effect, 'pid' | 'at'>) {
  appendFileSync(join(folder, 'effects'), `${JSON.stringify({ ...effect, pid: process.pid, at: Date.now() })}\n`);
}

/** Deaf to aborts, like a request that is already on its way. */
async function pass(folder: string, gate?: string) {
  while (gate && existsSync(folder) && !existsSync(join(folder, gate))) await sleep(50);
}

@Toolset()
export class BillingTools {
  /** Charge a card. */
  @Tool()
  charge(@Ctx() ctx: ToolContext<Account>, step: number, gate?: string): Promise<string> {
    return this.act(ctx, step, gate);
  }

  /** Bring the ledger up to date. */
  @Tool({ idempotent: true })
  sync(@Ctx() ctx: ToolContext<Account>, step: number, gate?: string): Promise<string> {
    return this.act(ctx, step, gate);
  }

  /** Pay money back. */
  @Tool({ needsApproval: true })
  refund(@Ctx() ctx: ToolContext<Account>, step: number, gate?: string): Promise<string> {
    return this.act(ctx, step, gate);
  }

  private async act(
    { context, runId, signal, idempotencyKey: key }: ToolContext<Account>,
    step: number,
    gate?: string,
  ) {
    note(context.folder, { kind: 'began', runId, step, key });
    signal.addEventListener('abort', () => note(context.folder, { kind: 'aborted', runId, step }));
    await pass(context.folder, gate);
    context.calls++;
    note(context.folder, { kind: 'ended', runId, step, key });
    return 'SECRET-result';
  }
}

@Agent({ toolsets: [BillingTools] })
export class Clerk extends BaseAgent<Account, { calls: number; at: Date; remark: string }> {
  override instructions({ context, runId }: RunContext<Account>): string {
    return JSON.stringify({ runId, calls: context.calls, token: context.token });
  }
}

export const plan = (steps: Step[]) => JSON.stringify({ steps, remark: 'SECRET-prompt' });

/** A scripted model that takes its script from the prompt, so that any worker can continue any run. */
function planModel(folder: string): Model {
  return {
    name: 'scripted',
    async respond({ items, instructions, onText }) {
      const { runId, calls } = JSON.parse(instructions);
      const asked = items.findLastIndex(({ role }) => role === 'user');
      const step = (items.length - asked - 1) / 2;
      const next: Step | undefined = JSON.parse(items[asked]!.content as string).steps[step];
      if (next?.modelGate) {
        onText?.('Thinking.');
        note(folder, { kind: 'thinking', runId, step });
        await pass(folder, next.modelGate);
        note(folder, { kind: 'thought', runId, step });
      }
      if (next)
        return {
          text: next.modelGate ? 'Thinking.' : '',
          calls: [call(next.tool, { step, gate: next.gate })],
          finish: 'stop',
        };
      return { text: JSON.stringify({ calls, at: new Date(0), remark: 'SECRET-answer' }), calls: [], finish: 'stop' };
    },
  };
}

/** The options of every worker in these tests. The context of a run named `shaky…` fails once. */
export function workerOptions(folder: string) {
  const shaken = new Set<string>();
  return {
    agents: [Clerk],
    model: planModel(folder),
    onError: (error: unknown, { runId }: { runId?: string }) =>
      note(folder, { kind: 'error', runId, message: String(error) }),
    context({ runId }: RunIdentity) {
      if (runId.startsWith('shaky') && !shaken.has(runId) && shaken.add(runId)) throw new Error('SECRET-error');
      return new Account(folder);
    },
  };
}
