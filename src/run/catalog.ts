import { type AgentDefinition, agentOf } from '../agent/definition';
import { ConfigError } from '../core/errors';
import { say } from '../core/prompts';
import type { Awaitable } from '../core/types';
import type { RunContext } from '../tool/context';
import { checkNames, enabledOf, namesOf, type ToolDefinition, toToolName, validNames } from '../tool/definition';
import { searchTools } from '../tool/search';
import { delegateTool, handoffTool, readArtifactTool, scriptTool, searchTool } from './built-in-tools';
import type { Run } from './run';
import type { HistoryState } from '../core/events';

const SEARCH_RESULTS = 8;

/** An agent's tools by name, and the choice of those that a model sees. Shared by all runs of the agent. */
export class Catalog {
  private readonly entries = new Map<string, ToolDefinition>();
  /** The agent behind each tool that is a delegate. */
  readonly delegates = new Map<string, AgentDefinition>();
  readonly eager: readonly ToolDefinition[];
  readonly deferred: readonly ToolDefinition[];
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
    const targets = agent.handoffs.filter(({ hidden }) => !hidden).map((to) => agentOf(to.agent));
    const handoffs = namesFor(targets, 'transferTo').map((name, index) => handoffTool(targets[index]!, name));
    const helpers = agent.delegates.map((options) => agentOf(options.agent));
    const delegates = namesFor(helpers).map((name, index) =>
      delegateTool(helpers[index]!, name, agent.delegates[index]!),
    );
    delegates.forEach(({ name }, index) => this.delegates.set(name, helpers[index]!));
    const choice = agent.options.modelSettings?.toolChoice;
    const forced = typeof choice === 'object' ? choice.name : undefined;

    const [own, script] = agent.options.scripts ? withScripts(toolsets.flat()) : [toolsets.flat(), []];
    const tools = [...own, ...delegates];
    const asked = tools.filter(({ behaviour }) => behaviour.deferred).length;
    const needed = tools.length - asked + handoffs.length + script.length + (asked ? SEARCH_RESULTS + 2 : 0);
    const isDeferred = (tool: ToolDefinition): boolean =>
      tool.name !== forced && (needed > maxTools || tool.behaviour.deferred === true);
    this.deferred = tools.filter(isDeferred);
    const search = this.deferred.length ? [searchTool(this.deferred, (query, ctx) => this.search(query, ctx))] : [];
    this.eager = [...tools.filter((tool) => !isDeferred(tool)), ...handoffs, ...script, ...search];
    this.room = maxTools - this.eager.length - 1;
    this.conditional = tools.some(({ behaviour }) => behaviour.enabled);

    checkNames([...this.eager, ...this.deferred]);
    // An app's own tool named like the reader takes its place.
    for (const tool of [readArtifactTool(), ...handoffs, ...script, ...search, ...tools])
      for (const name of namesOf(tool)) this.entries.set(name, tool);
    if (forced !== undefined && !this.entries.has(forced)) {
      throw new ConfigError(`${agent.name}'s toolChoice names ${forced}, which is not one of its tools.`);
    }
  }

  find(name: string): ToolDefinition | undefined {
    return this.entries.get(name);
  }

  /** The tools for the next request. The list keeps its identity while it is the same, and grows only at its end. */
  offer(thread: HistoryState, ctx: RunContext): Awaitable<readonly ToolDefinition[]> {
    return this.conditional || thread.found.length || thread.readable.length ? this.choose(thread, ctx) : this.eager;
  }

  private async choose(thread: HistoryState, ctx: RunContext): Promise<readonly ToolDefinition[]> {
    const known = new Set(thread.found.flatMap((name) => this.entries.get(name) ?? []));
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
    const { searchTools: rank = searchTools, toolSearch } = (ctx.environment as Run).services.options;
    this.searched = sameOr(this.searched, await enabledOf(this.deferred, ctx));
    return (await rank(this.searched, query, toolSearch?.results ?? SEARCH_RESULTS)).map(({ name }) => name);
  }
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

function namesFor(agents: readonly AgentDefinition[], prefix = ''): string[] {
  return validNames(
    agents.map(({ name }) => prefix + name),
    toToolName,
  );
}

/** Keeps the old list if the new one has the same members, so that what was cached for it still applies. */
export function sameOr<T>(old: readonly T[], fresh: readonly T[]): readonly T[] {
  return old.length === fresh.length && old.every((member, index) => member === fresh[index]) ? old : fresh;
}
