import { type AgentDefinition, agentOf } from '../agent/definition';
import { ConfigError, ToolError } from '../core/errors';
import { say } from '../core/prompts';
import type { Awaitable } from '../core/types';
import type { Thread } from '../log/thread';
import type { ToolSpec } from '../model/model';
import type { SkillLibrary } from '../skills/library';
import type { RunContext } from '../tool/context';
import { checkNames, enabledOf, namesOf, type ToolDefinition } from '../tool/definition';
import { searchTools } from '../tool/search';
import { delegateTools, handoffTools, readArtifactTool, scriptTool, searchTool } from './built-in-tools';
import type { Run } from './run';
import { withdrawTool } from './withdraw-tool';
import type { HistoryState } from '../core/events';

const SEARCH_RESULTS = 8;

/** An agent's tools by name, and the choice of those that a model sees. Shared by all runs of the agent. */
export class Catalog {
  private readonly entries = new Map<string, ToolDefinition>();
  /** The agent behind each tool that is a delegate. */
  readonly delegates = new Map<string, AgentDefinition>();
  readonly eager: readonly ToolDefinition[];
  readonly deferred: readonly ToolDefinition[];
  readonly skills: SkillLibrary | undefined;
  /** The tools that join a request only when their skill is loaded. */
  readonly ofSkills: readonly ToolDefinition[];
  /** How many found tools a request has room for. */
  private readonly room: number;
  private readonly conditional: boolean;
  private offered: readonly ToolDefinition[] = [];
  private searched: readonly ToolDefinition[] = [];

  constructor(
    agent: AgentDefinition,
    readonly toolsets: readonly (readonly ToolDefinition[])[],
    readonly maxTools: number,
  ) {
    const [handoffs, delegates] = [handoffTools(agent), delegateTools(agent)];
    delegates.forEach(({ name }, index) => this.delegates.set(name, agentOf(agent.delegates[index]!.agent)));
    const choice = agent.options.modelSettings?.toolChoice;
    const forced = typeof choice === 'object' ? choice.name : undefined;

    const [own, script] = agent.options.scripts ? withScripts(toolsets.flat()) : [toolsets.flat(), []];
    const skills = (this.skills = agent.skills.length ? libraryFor(agent, toolsets) : undefined);
    this.ofSkills = own.filter(({ name }) => skills?.owns(name));
    const tools = [...own.filter(({ name }) => !skills?.owns(name)), ...delegates];
    const builtIn = [...handoffs, ...script, ...(skills?.tools ?? [])];

    // If the model cannot take all the tools that a request may need, every one is deferred.
    const marked = tools.filter(({ behaviour }) => behaviour.deferred).length;
    const joining = (marked ? SEARCH_RESULTS + 2 : 0) + (skills?.mostTools ?? 0);
    const needed = tools.length - marked + builtIn.length + joining;
    const isDeferred = (tool: ToolDefinition): boolean =>
      tool.name !== forced && (needed > maxTools || tool.behaviour.deferred === true);
    this.deferred = tools.filter(isDeferred);
    const search = this.deferred.length ? [searchTool(this.deferred, (query, ctx) => this.search(query, ctx))] : [];
    this.eager = [...tools.filter((tool) => !isDeferred(tool)), ...builtIn, ...search];
    this.room = maxTools - this.eager.length - 1;
    this.conditional = skills !== undefined || tools.some(({ behaviour }) => behaviour.enabled);

    checkNames([...this.eager, ...this.deferred, ...this.ofSkills]);
    // An app's own tool named like one of the first two takes its place.
    for (const tool of [readArtifactTool(), withdrawTool(), ...builtIn, ...search, ...tools, ...this.ofSkills])
      for (const name of namesOf(tool)) this.entries.set(name, tool);
    if (forced !== undefined && !this.entries.has(forced)) {
      throw new ConfigError(`${agent.name}'s toolChoice names ${forced}, which is not one of its tools.`);
    }
  }

  /** Whether tools can join during a conversation, by a search or with a skill. */
  get mayGrow(): boolean {
    return this.deferred.length + this.ofSkills.length > 0;
  }

  /** Refuses a call to a skill's tool until the model has loaded that skill, whose text says how to use it. */
  checkUnlocked(toolName: string, ctx: RunContext): void {
    const reason = this.skills?.whyLocked(this.find(toolName)?.name ?? toolName, ctx.thread as Thread);
    if (reason) throw new ToolError(reason);
  }

  find(name: string): ToolDefinition | undefined {
    return this.entries.get(name);
  }

  /** The tools for the next request. The list keeps its identity while it is the same, and grows only at its end. */
  offer(thread: HistoryState, ctx: RunContext): Awaitable<readonly ToolDefinition[]> {
    return this.conditional || thread.found.length || thread.readable.length ? this.choose(thread, ctx) : this.eager;
  }

  private async choose(thread: HistoryState, ctx: RunContext): Promise<readonly ToolDefinition[]> {
    const names = [...thread.found, ...(this.skills?.loadedToolNames(thread) ?? [])];
    const known = new Set(names.flatMap((name) => this.entries.get(name) ?? []));
    const found = [...known].filter((tool) => !this.eager.includes(tool));
    const tools = await enabledOf([...this.eager, ...found.slice(Math.max(0, found.length - this.room))], ctx);
    const reader = readArtifactTool();
    const readable = thread.readable.length && this.entries.get(reader.name) === reader;
    if (readable && tools.length < this.maxTools) tools.push(reader);
    return (this.offered = sameOr(this.offered, tools));
  }

  /** The names of all tools that could be called now, offered or not. */
  async callable(ctx: RunContext): Promise<string[]> {
    return (await enabledOf([...this.eager, ...this.deferred], ctx)).map(({ name }) => name);
  }

  /** The names of the deferred tools that suit a query best. */
  async search(query: string, ctx: RunContext): Promise<string[]> {
    this.searched = sameOr(this.searched, await enabledOf(this.deferred, ctx));
    return bestNames(this.searched, query, ctx);
  }
}

/** Ranks tools or skills with the runner's search. */
async function bestNames(candidates: readonly ToolSpec[], query: string, ctx: RunContext): Promise<string[]> {
  const { searchTools: rank = searchTools, toolSearch } = (ctx.environment as Run).services.options;
  return (await rank(candidates, query, toolSearch?.results ?? SEARCH_RESULTS)).map(({ name }) => name);
}

function libraryFor(agent: AgentDefinition, lists: Catalog['toolsets']): SkillLibrary {
  const { SkillLibrary } = require('../skills/library') as typeof import('../skills/library');
  return new SkillLibrary(agent.skills, {
    toolsOf: (toolset) => (agent.options.toolsets!.includes(toolset) ? [] : lists[agent.toolsets.indexOf(toolset)]!),
    search: bestNames,
  });
}

/** The tools with their return types in their descriptions, and the tool that runs a script. */
function withScripts(tools: readonly ToolDefinition[]): [ToolDefinition[], ToolDefinition[]] {
  const { ReturnTypes } = require('../scripts/types') as typeof import('../scripts/types');
  const types = new ReturnTypes(
    tools.flatMap(({ behaviour, returns }) => (returns && !behaviour.deferred ? [returns().schema] : [])),
  );
  const typed = tools.map((tool) => {
    const { name, description, returns } = tool;
    return returns ? { ...tool, description: say.returns(description, types.of(returns().schema, name)) } : tool;
  });
  return [typed, [scriptTool(types.declarations)]];
}

/** Keeps the old list if the new one has the same members, so that what was cached for it still applies. */
function sameOr<T>(old: readonly T[], fresh: readonly T[]): readonly T[] {
  return old.length === fresh.length && old.every((member, index) => member === fresh[index]) ? old : fresh;
}
