import type { AgentOptions, BaseAgent } from '../agent/agent';
import { type AgentDefinition, classesOf, teamOf } from '../agent/definition';
import { injectable } from '../container/providers';
import { ConfigError } from '../core/errors';
import type { HistoryState } from '../core/events';
import { classOf } from '../core/marks';
import { memo } from '../core/memo';
import { mergeOptions } from '../core/options';
import type { Model, ModelChoice, ModelSettings } from '../model/model';
import { RunContext } from '../tool/context';
import { checkSharing } from '../tool/shared-toolsets';
import { declaredBy, Toolbox } from '../tool/toolbox';
import { Catalog } from './catalog';
import type { Run } from './run';
import type { Services } from './services';
import type { Thread } from '../log/thread';

/** An agent at work on one thread of one run. */
export interface ActiveAgent {
  readonly run: Run;
  readonly thread: Thread;
  readonly ctx: RunContext;
  readonly definition: AgentDefinition;
  readonly instance: BaseAgent;
  readonly model: Model;
  readonly settings: ModelSettings;
  readonly catalog: Catalog;
  readonly toolbox: Toolbox;
}

/**
 * An agent's catalogs, in a tree with a level for each list of tools. Lists can differ by user, and unused ones are
 * freed.
 */
interface CatalogCache {
  byList?: WeakMap<object, CatalogCache>;
  byMaxTools?: Map<number, Catalog>;
}

const NO_SETTINGS: ModelSettings = {};
const catalogsOf = memo((_agent: AgentDefinition): CatalogCache => ({}));
const verifiedBy = memo((_model: Model) => new WeakMap<AgentDefinition, Services['injector']>());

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
  if ((run.userId ?? run.tenantId) !== undefined)
    for (const { toolsets } of teamOf(run.setup.entry).values()) checkSharing(toolsets, run.services.injector);
  const instance = (await run.build(definition.type)) as BaseAgent;
  checkFields(definition, instance);
  const model = run.modelOf(definition);
  const toolbox = new Toolbox(definition.toolsets, run);
  const catalog = catalogFor(definition, await toolbox.list(), model);
  const [own, shared = run.services.options.modelSettings] = [
    definition.options.modelSettings,
    run.setup.modelSettings,
  ];
  const settings = own && shared ? mergeOptions(shared, own) : (own ?? shared ?? NO_SETTINGS);
  return {
    run,
    thread,
    definition,
    instance,
    model,
    settings,
    catalog,
    toolbox,
    ctx: new RunContext(run, thread),
  };
}

/** The agent's own instructions, followed by those of its tool sources and its skills. */
export function fullInstructions({ toolbox, catalog }: ActiveAgent, own: string, history: HistoryState): string {
  const added = [...toolbox.instructions, ...(catalog.skills?.instructions(history) ?? [])];
  return added.length ? [own || [], added].flat().join('\n\n') : own;
}

/** Refuses settings that are written as fields of the class, where they would be ignored. */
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

function catalogFor(agent: AgentDefinition, lists: Catalog['toolsets'], { maxTools = Infinity }: Model): Catalog {
  let cache = catalogsOf(agent);
  for (const list of lists) {
    const byList = (cache.byList ??= new WeakMap());
    if (!byList.has(list)) byList.set(list, {});
    cache = byList.get(list)!;
  }
  const catalogs = (cache.byMaxTools ??= new Map<number, Catalog>());
  if (!catalogs.has(maxTools)) catalogs.set(maxTools, new Catalog(agent, lists, maxTools));
  return catalogs.get(maxTools)!;
}

/** Finds what is wrong with the set-up of any agent that a run could reach, building nothing. */
export function verifyTeam(services: Services, entry: AgentDefinition, choice?: ModelChoice): void {
  const verified = verifiedBy(services.model(choice));
  if (verified.get(entry) === services.injector) return;
  for (const agent of teamOf(entry).values()) {
    const known = agent.toolsets.map(declaredBy);
    for (const type of classesOf(agent)) services.injector.verify?.(type);
    const model = services.model(agent.options.model ?? choice);
    model.verify?.(agent.hostedTools);
    if (known.every((toolset) => toolset !== undefined)) catalogFor(agent, known, model);
  }
  verified.set(entry, services.injector);
}
