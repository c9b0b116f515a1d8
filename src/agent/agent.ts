import { injectable, type InjectableOptions } from '../container/providers';
import { classOf, Mark } from '../core/marks';
import { checkCalled, checkOptions } from '../core/options';
import type { Awaitable, Class } from '../core/types';
import { checkSettings, type HostedTool, type ModelChoice, type ModelSettings } from '../model/model';
import type { ModelChooser, RunContext } from '../tool/context';
import type { ToolBehaviour } from '../tool/definition';
import type { FunctionTool } from '../tool/function-tool';
import type { Fits } from './fits';
import type { Guardrails } from './guardrail';

/** An agent with context `C` and final output `O`. An `O` other than `string` means structured output. */
export abstract class BaseAgent<C = unknown, O = string> {
  /** Carries the types for the compiler. Never set. */
  declare readonly $types?: { readonly context: C; readonly output: O };

  /** Evaluated again on every turn. By default, the `instructions` option. */
  instructions(_ctx: RunContext<C>): Awaitable<string> {
    return agentMark.all(classOf(this)).findLast((options) => options.instructions !== undefined)?.instructions ?? '';
  }
}

export type AgentClass<C = unknown, O = unknown> = Class<BaseAgent<C, O>>;

/** An agent to hand the conversation to. A `hidden` one can be reached only by a tool's `transferToAgent`. */
export type Handoff = AgentClass | { readonly agent: AgentClass; readonly hidden?: boolean };

/** An agent to use as a tool, with the options of one. */
export type Delegate =
  | AgentClass
  | ({ readonly agent: AgentClass; readonly name?: string; readonly description?: string } & Pick<
      ToolBehaviour,
      'concurrent' | 'background' | 'needsApproval' | 'enabled' | 'maxResultChars' | 'deferred' | 'formerly'
    >);

/** Makes TypeScript infer a tuple. As an array, the types of similar agents would be merged into one. */
type List<Entry> = readonly [] | readonly Entry[];

export interface AgentOptions extends InjectableOptions {
  /** By default the class's name. Sessions remember their agent by it. */
  readonly name?: string;
  /** Fixed instructions. For ones that depend on the context, override the method. */
  readonly instructions?: string;
  /** In place of the runner's. A string means `openai(name)`. */
  readonly model?: ModelChoice | ModelChooser;
  readonly modelSettings?: ModelSettings;
  /** `@Toolset` classes, which the container builds; ready instances; sources such as MCP servers; and skills. */
  readonly toolsets?: readonly object[];
  /** Single tools: from `defineTool` or `toolsOf`, and hosted ones. */
  readonly tools?: readonly (FunctionTool<never> | HostedTool)[];
  /** A function, so that agents can name each other. */
  readonly handoffs?: () => List<Handoff>;
  readonly delegates?: () => List<Delegate>;
  /** Lets the model call its tools from a script of its own, in a sandbox. Needs the package `quickjs-wasi`. */
  readonly scripts?: boolean;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- `Fits` checks them against the agent's context.
  readonly guardrails?: Guardrails<any>;
}

const AGENT_OPTIONS = [
  'name',
  'instructions',
  'model',
  'modelSettings',
  'toolsets',
  'tools',
  'handoffs',
  'delegates',
  'guardrails',
  'scripts',
  'lifetime',
];

export const agentMark = new Mark<AgentOptions>('toolhand:agent');

/** Marks a subclass of `BaseAgent`. Its JSDoc describes it to agents that can hand off or delegate to it. */
export function Agent<const Options extends AgentOptions = object>(
  options?: Options & AgentOptions & Record<Exclude<keyof Options, keyof AgentOptions>, 'is not an option of @Agent'>,
): <Target extends AgentClass>(target: Target & Fits<InstanceType<Target>, Options>) => void {
  checkCalled('Agent', options);
  return (target) => {
    checkOptions(`@Agent on ${target.name}`, options, AGENT_OPTIONS);
    checkSettings(target.name, options?.modelSettings);
    agentMark.set(target, options ?? {});
    injectable.set(target, { ...injectable.own(target), ...(options?.lifetime && { lifetime: options.lifetime }) });
  };
}
