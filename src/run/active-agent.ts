import type { AgentOptions, BaseAgent } from '../agent/agent';
import { type AgentDefinition, teamOf } from '../agent/definition';
import { isGuardrailClass } from '../agent/guardrail';
import { injectable } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf } from '../core/marks';
import { memo } from '../core/memo';
import { layered } from '../core/options';
import type { Class } from '../core/types';
import type { Model, ModelChoice, ModelSettings } from '../model/model';
import { RunContext } from '../tool/context';
import { checkSharing } from '../tool/shared-toolsets';
import { declaredBy, isToolSource, Toolbox } from '../tool/toolbox';
import { Catalog, sameOr } from './catalog';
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
  /** What its tool sources say about their tools. */
  readonly sourceInstructions: readonly string[];
  readonly catalog: Catalog;
  readonly toolbox: Toolbox;
}

const NO_SETTINGS: ModelSettings = {};
const catalogsOf = memo((_agent: AgentDefinition) => new Map<number, Catalog>());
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
  const settings = own && shared ? layered(shared, own) : (own ?? shared ?? NO_SETTINGS);
  const sourceInstructions = definition.toolsets.filter(isToolSource).flatMap((source) => source.instructions || []);
  return {
    run,
    thread,
    definition,
    instance,
    model,
    settings,
    sourceInstructions,
    catalog,
    toolbox,
    ctx: new RunContext(run, thread),
  };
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

function catalogFor(agent: AgentDefinition, lists: Catalog['toolsets'], { maxTools = Infinity }: Model): Catalog {
  const catalogs = catalogsOf(agent);
  const known = catalogs.get(maxTools);
  if (known && sameOr(known.toolsets, lists) === known.toolsets) return known;
  const catalog = new Catalog(agent, lists, maxTools);
  catalogs.set(maxTools, catalog);
  return catalog;
}

/** Finds what is wrong with the set-up of any agent that a run could reach, building nothing. */
export function verifyTeam(services: Services, entry: AgentDefinition, choice?: ModelChoice): void {
  const verified = verifiedBy(services.model(choice));
  if (verified.get(entry) === services.injector) return;
  for (const agent of teamOf(entry).values()) {
    const { toolsets } = agent;
    const checks = Object.values(agent.guardrails).flat();
    const classes = toolsets.filter((toolset) => typeof toolset === 'function') as Class[];
    const known = toolsets.map(declaredBy);
    for (const type of [agent.type, ...classes, ...checks.filter(isGuardrailClass)]) services.injector.verify?.(type);
    const model = services.model(agent.options.model ?? choice);
    model.verify?.(agent.hostedTools);
    if (known.every((toolset) => toolset !== undefined)) catalogFor(agent, known, model);
  }
  verified.set(entry, services.injector);
}
