import { inspect } from 'node:util';
import { type AgentDefinition, teamOf } from '../agent/definition';
import { type Guardrail, type Guardrails, isGuardrailClass, type Stage } from '../agent/guardrail';
import { ConfigError } from '../core/errors';
import { type Item, type Part, textOf } from '../core/items';
import { nameOf } from '../core/stamp';
import type { Awaitable, JsonSchema } from '../core/types';
import { isSame } from '../tool/approval';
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

/** One that throws, or gives no clear verdict, lets nothing pass. */
async function verdictOf<S extends Stage>(
  stage: S,
  guardrail: Guardrail<never>,
  subject: SubjectOf<S>,
  ctx: RunContext,
): Promise<{ readonly block?: string; readonly replace?: string }> {
  const run = ctx.environment as Run;
  const checker = isGuardrailClass(guardrail) ? await run.build(guardrail) : { check: guardrail };
  const verdict: unknown = await run.cancellation.race(checker.check(subject as never, ctx));
  if (verdict === undefined) return {};
  const { block, replace } = Object(verdict) as Record<string, unknown>;
  if (typeof block === 'string') return { block };
  if (typeof replace === 'string' && block === undefined && stage !== 'tool') return { replace };
  const forms = `nothing, or { block: 'the reason' }${stage === 'tool' ? '' : ", or { replace: 'the text' }"}`;
  throw new ConfigError(`A guardrail of ${ctx.agentName} gave ${inspect(verdict)}. It must give ${forms}.`);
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
    const { block } = await verdictOf('tool', guardrail, { ...call, arguments: watched.arguments }, agent.ctx);
    if (block !== undefined) return block;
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

/**
 * Has the guardrails of `agents` check input that the last of them is about to get. Throws if one blocks it.
 * @returns The input with any replacements made. Only this may be stored or sent.
 */
export async function guardInput(
  run: Run,
  input: readonly Item[],
  ...agents: AgentDefinition[]
): Promise<readonly Item[]> {
  let items = input;
  for (const guardrail of guardrailsOf('input', ...agents)) {
    const ctx = new RunContext(run, { agent: agents.at(-1)!.name });
    const replacementFor = async (text: string, about: readonly Item[]): Promise<string> => {
      const { block, replace = text } = await verdictOf('input', guardrail, { text, items: about }, ctx);
      if (block !== undefined) throw new GuardrailError('input', block);
      return replace;
    };
    const whole = items.flatMap((item) => (item.role === 'user' ? textOf(item) : [])).join('\n');
    const replacement = await replacementFor(whole, items);
    if (replacement === whole) continue;
    // One replacement cannot be shared out over several messages or parts, so each is then checked by itself.
    const replaced = await withUserTexts(items, (text) =>
      text === whole ? replacement : replacementFor(text, [{ role: 'user', content: text }]),
    );
    if (isSame(replaced, items)) throw new GuardrailError('input', 'It replaces text that no single message holds.');
    items = replaced;
  }
  return items;
}

async function withUserTexts(items: readonly Item[], change: (text: string) => Awaitable<string>): Promise<Item[]> {
  const changePart = async (part: Part): Promise<Part> =>
    part.type === 'text' ? { ...part, text: await change(part.text) } : part;
  const changing = items.map(async (item): Promise<Item> => {
    if (item.role !== 'user') return item;
    const { content } = item;
    return {
      ...item,
      content: await (typeof content === 'string' ? change(content) : Promise.all(content.map(changePart))),
    };
  });
  return Promise.all(changing);
}

/** A delegate speaks to its parent and not to the user, so the entry agent's output guardrails are not for it. */
export function outputGuardrailsOf({ run, thread, definition }: ActiveAgent): readonly Guardrail<never>[] {
  return guardrailsOf('output', thread.depth ? definition : run.setup.entry, definition);
}

/**
 * Has the guardrails check something that an agent is about to say. Throws if one blocks it.
 * @param valueOf Decodes the text, if it is an answer.
 * @returns The text with any replacements made. Only this may be stored or sent.
 */
export async function guardOutput(
  agent: ActiveAgent,
  said: string,
  valueOf?: (text: string) => Promise<unknown>,
): Promise<string> {
  let text = said;
  for (const guardrail of outputGuardrailsOf(agent)) {
    const subject = { text, value: await valueOf?.(text) };
    const { block, replace = text } = await verdictOf('output', guardrail, subject, agent.ctx);
    if (block !== undefined) throw new GuardrailError('output', block);
    text = replace;
  }
  return text;
}
