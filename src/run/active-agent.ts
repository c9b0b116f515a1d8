import type { AgentOptions, BaseAgent } from '../agent/agent';
import { type AgentDefinition, teamOf } from '../agent/definition';
import { isGuardrailClass } from '../agent/guardrail';
import { injectable } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf } from '../core/marks';
import { memo } from '../core/memo';
import type { Class } from '../core/types';
import type { Model } from '../model/model';
import { RunContext } from '../tool/context';
import type { ToolDefinition } from '../tool/definition';
import { type FunctionTool, type ToolSource, unwrap } from '../tool/function-tool';
import { definitionsFor, isToolset } from '../tool/toolset';
import { Catalog, sameOr } from './catalog';
import type { Run } from './run';
import type { Services } from './services';
import type { Thread } from '../log/conversation';

/** An agent at work on one thread of one run. */
export interface ActiveAgent {
  readonly run: Run;
  readonly thread: Thread;
  readonly ctx: RunContext;
  readonly definition: AgentDefinition;
  readonly instance: BaseAgent;
  readonly model: Model;
  readonly catalog: Catalog;
  /** The object that the tool at a place in the catalog runs on. */
  targetAt(place: readonly [number, number]): unknown;
}

/** One toolset's tools, with the object that they run on, or with one for each. */
interface Resolved {
  readonly definitions: readonly ToolDefinition[];
  readonly target?: unknown;
  readonly targets?: readonly unknown[];
}

const catalogsOf = memo((_agent: AgentDefinition) => new Map<number, Catalog>());
const verifiedBy = memo((_services: Services) => new WeakSet<AgentDefinition>());
const split = (tools: AgentDefinition['tools']): Resolved => ({
  definitions: tools.map(({ definition }) => definition),
  targets: tools.map(({ target }) => target),
});
const singleToolsOf = memo((agent: AgentDefinition) => split(agent.tools));
const sourceToolsOf = memo((tools: readonly FunctionTool[]) => split(tools.map(unwrap)));

export function isToolSource(toolset: object): toolset is ToolSource {
  return typeof toolset !== 'function' && 'listTools' in toolset && !isToolset(classOf(toolset));
}

export function memberOf({ setup: { entry } }: Run, name: string): AgentDefinition {
  const member = teamOf(entry).get(name);
  if (member) return member;
  throw new ConfigError(
    `This run is with the agent ${name}, which ${entry.name} no longer reaches. Restore it or its name.`,
  );
}

/** Builds an agent and its toolsets in the run's scope. */
export async function activate(run: Run, thread: Thread, name = thread.agent): Promise<ActiveAgent> {
  const definition = memberOf(run, name);
  const instance = (await run.resolve(definition.type)) as BaseAgent;
  checkFields(definition, instance);
  const model = run.services.model(definition.options.model);
  const toolsets: Resolved[] = [];
  for (const toolset of definition.options.toolsets ?? []) toolsets.push(await resolve(run, toolset));
  toolsets.push(singleToolsOf(definition));
  const catalog = catalogFor(definition, toolsets, model);
  const targetAt: ActiveAgent['targetAt'] = ([toolset, tool]) =>
    toolsets[toolset]!.target ?? toolsets[toolset]!.targets![tool];
  return { run, thread, definition, instance, model, catalog, targetAt, ctx: new RunContext(run, thread) };
}

/** Settings that are written as fields would be ignored. */
export function checkFields({ name }: AgentDefinition, agent: object): void {
  const { instructions, model, toolsets, handoffs, delegates, guardrails, modelSettings } = agent as AgentOptions;
  const fields = { toolsets, handoffs, delegates, guardrails, modelSettings };
  const stray =
    typeof instructions !== 'function'
      ? 'instructions'
      : typeof model === 'string'
        ? 'model'
        : Object.entries(fields).find(([, value]) => value && !injectable.all(classOf(value)).length)?.[0];
  if (stray)
    throw new ConfigError(`${name} has a field ${stray}. Write it as @Agent({ ${stray} }), or rename the field.`);
}

async function resolve(run: Run, toolset: object): Promise<Resolved> {
  if (isToolSource(toolset)) {
    run.services.sources.add(toolset);
    return sourceToolsOf(await run.cancellation.race(toolset.listTools()));
  }
  const target = typeof toolset === 'function' ? ((await run.resolve(toolset as Class)) as object) : toolset;
  return { definitions: definitionsFor(toolset, target), target };
}

function catalogFor(agent: AgentDefinition, toolsets: readonly Resolved[], { maxTools = Infinity }: Model): Catalog {
  const lists = toolsets.map(({ definitions }) => definitions);
  const catalogs = catalogsOf(agent);
  const known = catalogs.get(maxTools);
  if (known && sameOr(known.toolsets, lists) === known.toolsets) return known;
  const catalog = new Catalog(agent, lists, maxTools);
  catalogs.set(maxTools, catalog);
  return catalog;
}

/** Finds what is wrong with the set-up of any agent that a run could reach, building nothing. */
export function verifyTeam(services: Services, entry: AgentDefinition): void {
  const verified = verifiedBy(services);
  if (verified.has(entry)) return;
  for (const agent of teamOf(entry).values()) {
    const { toolsets = [], model: choice } = agent.options;
    const checks = Object.values(agent.guardrails).flat();
    const classes = toolsets.filter((toolset) => typeof toolset === 'function') as Class[];
    const known = toolsets.map((toolset) =>
      isToolSource(toolset) ? undefined : { definitions: definitionsFor(toolset) },
    );
    for (const type of [agent.type, ...classes, ...checks.filter(isGuardrailClass)]) services.injector.verify?.(type);
    const model = services.model(choice);
    model.verify?.(agent.hostedTools);
    if (known.every((toolset) => toolset !== undefined)) catalogFor(agent, [...known, singleToolsOf(agent)], model);
  }
  verified.add(entry);
}
