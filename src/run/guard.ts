import { inspect } from 'node:util';
import { type AgentDefinition, teamOf } from '../agent/definition';
import { type Guardrail, type Guardrails, isGuardrailClass, type Stage } from '../agent/guardrail';
import { ConfigError } from '../core/errors';
import { type Item, textOf } from '../core/items';
import { nameOf } from '../core/stamp';
import type { JsonSchema } from '../core/types';
import { RunContext } from '../tool/context';
import type { ToolDefinition } from '../tool/definition';
import type { GuardedCall } from '../tool/host';
import { WatchedArguments } from '../tool/watched-arguments';
import { activate, type ActiveAgent } from './active-agent';
import { GuardrailError } from './result';
import type { Run } from './run';

type SubjectOf<S extends Stage> = NonNullable<Guardrails[S]>[number] extends Guardrail<infer Subject> ? Subject : never;

const NONE: readonly never[] = [];

/** The guardrails of some agents for one stage, each once. */
export function guardrailsOf(stage: Stage, ...agents: AgentDefinition[]): readonly Guardrail<never>[] {
  const guarded = agents.some(({ guardrails }) => guardrails[stage].length);
  return guarded ? [...new Set(agents.flatMap(({ guardrails }) => guardrails[stage]))] : NONE;
}

/** Gives the reason of the first guardrail that blocks. One that throws or gives no clear verdict lets nothing pass. */
export async function blockedBy<S extends Stage>(
  guardrails: readonly Guardrail<never>[],
  subject: SubjectOf<S>,
  ctx: RunContext,
): Promise<string | undefined> {
  const run = ctx.environment as Run;
  for (const guardrail of guardrails) {
    const checker = isGuardrailClass(guardrail) ? await run.build(guardrail) : { check: guardrail };
    const verdict = await run.cancellation.race(checker.check(subject as never, ctx));
    if (verdict === undefined) continue;
    if (typeof verdict?.block === 'string') return verdict.block;
    throw new ConfigError(
      `A guardrail of ${ctx.agentName} gave ${inspect(verdict)}. It must give nothing, or { block: 'the reason' }.`,
    );
  }
  return undefined;
}

/** Gives the reason why a call must not run. Throws if a guardrail let it pass and cannot have judged its arguments. */
export async function guardCall(
  agent: ActiveAgent,
  guardrails: readonly Guardrail<never>[],
  call: GuardedCall,
  tool: ToolDefinition,
): Promise<string | undefined> {
  for (const guardrail of guardrails) {
    const watched = new WatchedArguments(call.arguments, tool.parameters);
    const reason = await blockedBy<'tool'>([guardrail], { ...call, arguments: watched.arguments }, agent.ctx);
    if (reason !== undefined) return reason;
    await watched.verify(guardrailName(guardrail, agent.definition), guardrail, () => parametersIn(agent));
  }
  return undefined;
}

export function guardrailName(guardrail: Guardrail<never>, agent: AgentDefinition): string {
  return isGuardrailClass(guardrail) ? `The guardrail ${nameOf(guardrail)}` : `A tool guardrail of ${agent.name}`;
}

/** The parameters of every tool that the run can reach, since a guardrail may have been written for any of them. */
async function* parametersIn(agent: ActiveAgent): AsyncGenerator<JsonSchema> {
  const { run, thread, definition } = agent;
  for (const member of new Set([definition, ...teamOf(run.setup.entry).values()])) {
    const { catalog } = member === definition ? agent : await activate(run, thread, member.name);
    for (const { parameters } of [...catalog.eager, ...catalog.deferred]) yield parameters;
  }
}

/** Holds input to the guardrails of `agents`, of which the last is about to get it. */
export async function guardInput(run: Run, items: readonly Item[], ...agents: AgentDefinition[]): Promise<void> {
  const guardrails = guardrailsOf('input', ...agents);
  if (!guardrails.length) return;
  const text = items.flatMap((item) => (item.role === 'user' ? textOf(item) : [])).join('\n');
  const reason = await blockedBy<'input'>(
    guardrails,
    { text, items },
    new RunContext(run, { agent: agents.at(-1)!.name }),
  );
  if (reason !== undefined) throw new GuardrailError('input', reason);
}

/** A delegate speaks to its parent and not to the user, so the entry agent's output guardrails are not for it. */
export async function guardOutput(
  { run, thread, definition, ctx }: ActiveAgent,
  text: string,
  value?: unknown,
): Promise<void> {
  const guardrails = guardrailsOf('output', thread.depth ? definition : run.setup.entry, definition);
  const reason = guardrails.length ? await blockedBy<'output'>(guardrails, { text, value }, ctx) : undefined;
  if (reason !== undefined) throw new GuardrailError('output', reason);
}
