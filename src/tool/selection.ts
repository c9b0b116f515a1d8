import { distance } from 'fastest-levenshtein';
import { ConfigError } from '../core/errors';
import { checkOptions, mergeOptions } from '../core/options';
import { isThenable } from '../core/types';
import { nearest } from '../schema/nearest';
import { BEHAVIOUR_OPTIONS, type ToolBehaviour, validNames } from './definition';

/* How an app chooses, renames and guards tools that someone else wrote: an MCP server's, or the AI SDK's. */

/** What `@Tool` would take, for one tool. */
export interface ToolOverride extends ToolBehaviour {
  readonly name?: string;
  readonly description?: string;
}

/** The options of `ToolBehaviour` are the defaults for all of the tools. */
export interface ToolSelection<Tool> extends ToolBehaviour {
  /** Goes before each tool's name exactly as written, such as `github_`. */
  readonly prefix?: string;
  /** The tools to offer, by their original names or by a test. By default all. */
  readonly include?: readonly string[] | ((tool: Tool) => boolean);
  /** Options for single tools, by their original names or from a function. */
  readonly overrides?: Readonly<Record<string, ToolOverride>> | ((tool: Tool) => ToolOverride | undefined);
}

export const SELECTION_OPTIONS = ['prefix', 'include', 'overrides', ...BEHAVIOUR_OPTIONS];

export interface SelectedTool<Tool> {
  readonly tool: Tool;
  /** The name that the model calls it by. */
  readonly name: string;
  readonly override: ToolOverride;
  /** The override, laid over the defaults. */
  readonly behaviour: ToolBehaviour;
}

interface Origin {
  /** The function that was given the options, for errors. */
  readonly caller: string;
  /** Where the tools come from, for errors. */
  readonly provider: string;
  /** The list is one user's, so it may lack a tool that other users have. */
  readonly isPartial?: boolean;
}

export function selectTools<Tool extends { readonly name: string }>(
  tools: readonly Tool[],
  options: ToolSelection<Tool>,
  origin: Origin,
): SelectedTool<Tool>[] {
  const { prefix = '', include, overrides } = options;
  // The other options, such as an MCP server's address, may hold keys. They must not reach a tool's definition.
  const defaults = Object.fromEntries(Object.entries(options).filter(([name]) => BEHAVIOUR_OPTIONS.includes(name)));
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const overridden = new Map(Object.entries(typeof overrides === 'function' ? {} : (overrides ?? {})));
  const included = new Set(typeof include === 'function' ? [] : include);
  checkSpelling([...included, ...overridden.keys()], [...byName.keys()], origin);

  /** A promise would count as `true`, or as no options. */
  const synchronous = <T>(option: string, answer: T): T => {
    if (!isThenable(answer)) return answer;
    throw new ConfigError(`The ${option} of ${origin.caller} gave a promise. It must not be async.`);
  };
  const isIncluded = (tool: Tool): boolean =>
    typeof include === 'function' ? synchronous('include', include(tool)) : !include || included.has(tool.name);
  const overrideOf = (tool: Tool): ToolOverride | undefined =>
    typeof overrides === 'function' ? synchronous('overrides', overrides(tool)) : overridden.get(tool.name);

  const chosen = [...byName.values()].filter(isIncluded).map((tool) => ({ tool, override: overrideOf(tool) ?? {} }));
  const names = validNames(chosen.map(({ tool, override }) => prefix + (override.name ?? tool.name)));
  return chosen.map(({ tool, override }, index) => {
    checkOptions(`The override of ${tool.name}`, override, ['name', 'description', ...BEHAVIOUR_OPTIONS]);
    return { tool, override, name: names[index]!, behaviour: mergeOptions<ToolOverride>(defaults, override) };
  });
}

/** Refuses a misspelt name, which could leave a tool without its approval. */
function checkSpelling(
  given: readonly string[],
  real: readonly string[],
  { caller, provider, isPartial }: Origin,
): void {
  const letters = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
  const unnamed = real.filter((name) => !given.includes(name));
  for (const name of given.filter((one) => !real.includes(one))) {
    const looksMisspelt = unnamed.some((other) => distance(letters(name), letters(other)) <= 2);
    if (isPartial && !looksMisspelt) continue;
    const near = nearest(name, real).join(', ') || 'none';
    throw new ConfigError(`${caller} names ${name}, which ${provider} does not have. The nearest are: ${near}.`);
  }
}
