import type { AgentDefinition } from '../agent/definition';
import { ConfigError } from '../core/errors';
import { classOf } from '../core/marks';
import { nameOf } from '../core/stamp';
import type { Class } from '../core/types';
import { Catalog } from '../run/catalog';
import { nearest } from '../schema/nearest';
import type { ToolDefinition } from '../tool/definition';
import { type Supplier, Toolbox } from '../tool/toolbox';
import { isToolset } from '../tool/toolset';
import type { App } from './app';

export interface ListedTool {
  /** As the model gets it. An agent with scripts adds the return type to the description. */
  readonly definition: ToolDefinition;
  /** As its toolset declares it, which is the same for every agent. */
  readonly declared: ToolDefinition;
  /** What provides it. Absent for a tool that only a run can call. */
  readonly toolset?: object;
  /** It stays out of the request until the model finds it. */
  readonly deferred?: boolean;
}

/** An agent's tools, or exported ones that no agent has. */
export interface ToolGroup {
  readonly name: string;
  readonly agent?: AgentDefinition;
  readonly tools: readonly ListedTool[];
}

export interface ListOptions {
  /** Leave out tool sources, such as MCP servers, and so connect to nothing. */
  readonly offline?: boolean;
}

/** Lists every tool of the app without building a toolset. It includes tools that `enabled` may hide from a model. */
export async function toolGroupsOf(app: App, options?: ListOptions): Promise<ToolGroup[]> {
  const groups: ToolGroup[] = [];
  for (const agent of app.team) groups.push(await agentGroup(app, agent, options));
  const taken = new Set(distinctTools(groups).map(({ declared }) => declared));
  const addRest = (name: string, all: readonly ListedTool[]): void => {
    const tools = all.filter(({ definition }) => !taken.has(definition));
    for (const { definition } of tools) taken.add(definition);
    if (tools.length) groups.push({ name, tools });
  };
  for (const toolset of app.toolsets) addRest(nameOf(typeOf(toolset)), await toolsIn(app, toolset, options));
  addRest('Function tools', await toolsIn(app, app.tools));
  return groups;
}

export async function agentGroup(app: App, agent: AgentDefinition, options?: ListOptions): Promise<ToolGroup> {
  const lists = await Promise.all(agent.toolsets.map((toolset) => toolsIn(app, toolset, options)));
  const { maxTools = Infinity } = app.runner.services.model(agent.options.model);
  const definitions = lists.map((list) => list.map(({ definition }) => definition));
  const catalog = new Catalog(agent, definitions, maxTools);
  const own = new Map(lists.flat().map((tool) => [tool.definition.name, tool]));
  const listed = (definition: ToolDefinition): ListedTool => ({
    declared: definition,
    ...own.get(definition.name),
    definition,
  });
  const later = [...catalog.deferred, ...catalog.ofSkills];
  const tools = [...catalog.eager.map(listed), ...later.map((one) => ({ ...listed(one), deferred: true }))];
  return { name: agent.name, agent, tools };
}

export async function toolsIn(app: App, toolset: object, { offline }: ListOptions = {}): Promise<ListedTool[]> {
  const supplier: Supplier = {
    build: (type) => Object.create(providedFor(app, type).prototype as object) as object,
    list(source) {
      if (offline) return [];
      app.runner.services.sources.add(source); // So that the runner closes it.
      return source.listTools();
    },
  };
  const [definitions] = await new Toolbox([toolset], supplier).list();
  return definitions!.map((definition) => ({ definition, declared: definition, toolset }));
}

/** The tools of all the groups. One that several agents have is listed once. */
export function distinctTools(groups: readonly Pick<ToolGroup, 'tools'>[]): ListedTool[] {
  return [...new Map(groups.flatMap(({ tools }) => tools.map((tool) => [tool.declared, tool]))).values()];
}

/** The one tool that can be called by this name: the model's, or `Class.method`. */
export function findTool(groups: readonly ToolGroup[], name: string): ListedTool {
  const all = distinctTools(groups);
  const matches = all.filter(({ definition }) => definition.name === name || definition.origin === name);
  const callable = matches.filter(({ toolset }) => toolset);
  if (callable.length === 1) return callable[0]!;
  if (callable.length) {
    const origins = callable.map(({ definition }) => definition.origin).join(', ');
    throw new ConfigError(`Several tools are named ${name}. Name one of these instead: ${origins}.`);
  }
  if (matches[0]) throw new ConfigError(`${name} is ${matches[0].definition.origin}, which only a run can call.`);
  throw unknownTool(name, new Set(all.map(({ definition }) => definition.name)));
}

export function unknownTool(name: string, known: ReadonlySet<string>): ConfigError {
  const names = nearest(name, [...known]);
  const advice = names.length ? `The nearest names are: ${names.join(', ')}.` : 'Run toolhand tools for the list.';
  return new ConfigError(`There is no tool ${name}. ${advice}`);
}

export function typeOf(toolset: object): Class {
  return typeof toolset === 'function' ? (toolset as Class) : classOf(toolset);
}

/** A provider may replace a toolset with a subclass, and the model then gets the subclass's tools. */
function providedFor(app: App, toolset: Class): Class {
  const { providers = [] } = app.runner.services.options;
  const provider = providers.findLast((one) => 'provide' in one && one.provide === toolset) ?? {};
  const { useClass, useValue } = provider as { useClass?: Class; useValue?: object };
  const type = useClass ?? (useValue && classOf(useValue));
  return isToolset(type) ? type : toolset;
}
