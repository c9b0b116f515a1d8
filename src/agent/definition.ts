import { ConfigError } from '../core/errors';
import { lineage } from '../core/marks';
import { memo } from '../core/memo';
import { mergeOptions } from '../core/options';
import { say } from '../core/prompts';
import { nameOf, requireStamp, stampOf } from '../core/stamp';
import { type Awaitable, type Class, isObject } from '../core/types';
import type { HostedTool } from '../model/model';
import type { Decoded } from '../schema/shape';
import { isSkills, type Skills, toolsetsOfSkills } from '../skills/skills';
import { namesOf, type ToolDefinition } from '../tool/definition';
import { type FunctionTool, unwrap } from '../tool/function-tool';
import { declaredBy } from '../tool/toolbox';
import { type AgentClass, agentMark, type AgentOptions, type Delegate, type Handoff } from './agent';
import { gatherGuardrails, type Guardrail, isGuardrailClass, type Stage } from './guardrail';
import { type OutputFormat, outputFormat } from './output';

/** An agent class's metadata, built once. */
export interface AgentDefinition {
  readonly type: AgentClass;
  readonly name: string;
  readonly description?: string;
  /** A subclass's options override its parent's. */
  readonly options: AgentOptions;
  /** The members of its toolbox: each toolset, and then one array of its single tools. */
  readonly toolsets: readonly object[];
  /** The folders of skills among the `toolsets` option. The toolsets that load with them are in `toolsets` too. */
  readonly skills: readonly Skills[];
  readonly hostedTools: readonly HostedTool[];
  readonly handoffs: readonly Exclude<Handoff, AgentClass>[];
  readonly delegates: readonly Exclude<Delegate, AgentClass>[];
  /** Its own and all its ancestors'. */
  readonly guardrails: Readonly<Record<Stage, readonly Guardrail<never>[]>>;
  readonly contextClass?: Class;
  readonly output?: OutputFormat;
  decodeAnswer(text: string): Awaitable<Decoded<unknown>>;
}

const definitions = memo((type: AgentClass): AgentDefinition => {
  const marked = lineage(type).find((ancestor) => agentMark.own(ancestor));
  if (!marked) throw new ConfigError(`${nameOf(type)} is not an agent. Mark it @Agent() and extend BaseAgent.`);
  const stamp = requireStamp(marked);
  const options = mergeOptions(...agentMark.all(type));
  const guardrails = agentMark.all(type).map((layer) => layer.guardrails);
  const contexts = lineage(type).map((ancestor) => stampOf(ancestor)?.context?.());
  const name = agentMark.own(type)?.name ?? nameOf(type);
  const listed = <T>(option: string, list: readonly T[] = []): readonly T[] => {
    const gap = list.findIndex((entry) => !entry);
    if (gap < 0) return list;
    throw new ConfigError(`Entry ${gap + 1} of ${name}'s ${option} is undefined. Is it a circular import?`);
  };
  for (const option of ['handoffs', 'delegates'] as const) {
    if (Array.isArray(options[option])) throw new ConfigError(`${name}'s ${option} must be a function: () => [...].`);
  }
  const output = stamp.output && outputFormat(stamp.output);
  const tools = listed('tools', options.tools);
  const singles = tools.filter((tool): tool is FunctionTool<never> => !('hosted' in tool));
  singles.forEach(unwrap); // Throws for anything that is not a tool.
  const toolsets = listed('toolsets', options.toolsets);
  const skills = toolsets.filter(isSkills);
  const own: object[] = toolsets.filter((toolset) => !isSkills(toolset));
  return {
    type,
    name,
    options,
    description: stamp.description,
    toolsets: [...own, ...toolsetsOfSkills(skills).filter((toolset) => !own.includes(toolset)), singles],
    skills,
    hostedTools: tools.filter((tool) => 'hosted' in tool),
    handoffs: listed('handoffs', options.handoffs?.()).map((to) => (typeof to === 'function' ? { agent: to } : to)),
    delegates: listed('delegates', options.delegates?.()).map((to) => (typeof to === 'function' ? { agent: to } : to)),
    guardrails: gatherGuardrails(name, guardrails),
    contextClass: contexts.find(Boolean),
    output,
    decodeAnswer(text) {
      if (!output) return { ok: true, value: text };
      // The decoder reads empty text as `{}`, which is right for a call's arguments but not for an answer.
      return text.trim() ? output.decode(text) : { ok: false, problems: [{ path: '', message: say.noAnswer }] };
    },
  };
});

export function agentOf(type: AgentClass): AgentDefinition {
  if (typeof type === 'function') return definitions(type);
  const given = isObject(type) ? 'an instance' : JSON.stringify(type);
  throw new ConfigError(`An agent must be a class marked @Agent(), not ${given}.`);
}

export function isAgent(type: unknown): type is AgentClass {
  return typeof type === 'function' && agentMark.all(type as AgentClass).length > 0;
}

/** An agent and all that it can reach through handoffs and delegates, by name. */
export const teamOf = memo((entry: AgentDefinition): ReadonlyMap<string, AgentDefinition> => {
  const team = new Map([[entry.name, entry]]);
  for (const member of team.values()) {
    for (const { agent } of [...member.handoffs, ...member.delegates]) {
      const other = agentOf(agent);
      if ((team.get(other.name) ?? other) !== other) {
        throw new ConfigError(`${entry.name} reaches two agents named ${other.name}. Give one @Agent({ name }).`);
      }
      team.set(other.name, other);
    }
  }
  return team;
});

/** The agents that can end a run: the first, and all that handoffs lead to from it. */
export function speakersOf(entry: AgentDefinition): AgentDefinition[] {
  const found = new Set([entry]);
  for (const { handoffs } of found) for (const { agent } of handoffs) found.add(agentOf(agent));
  return [...found];
}

/** For each earlier name of a tool in the team, the name that the tool has now. */
export const renamedIn = memo((entry: AgentDefinition): ReadonlyMap<string, string> => {
  const tools = toolsOfTeam(entry);
  const renamed = new Map(tools.flatMap((tool) => namesOf(tool).map((name) => [name, tool.name])));
  // Another agent's tool may still have that name.
  for (const { name } of tools) renamed.delete(name);
  return renamed;
});

/** The tools that an agent and its team declare. A server's are not known before a run, and are left out. */
export function toolsOfTeam(entry: AgentDefinition): ToolDefinition[] {
  return [...teamOf(entry).values()].flatMap(({ toolsets }) => toolsets.flatMap((one) => declaredBy(one) ?? []));
}

/** The classes that the container builds for an agent: the agent itself, its toolsets and its guardrails. */
export function classesOf({ type, toolsets, guardrails }: AgentDefinition): Class[] {
  const toolsetClasses = toolsets.filter((toolset): toolset is Class => typeof toolset === 'function');
  return [type, ...toolsetClasses, ...Object.values(guardrails).flat().filter(isGuardrailClass)];
}

export function teamHasInputGuardrails(entry: AgentDefinition): boolean {
  return [...teamOf(entry).values()].some(({ guardrails }) => guardrails.input.length > 0);
}
