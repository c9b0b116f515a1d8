import { injectable, type InjectableOptions } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf, Mark } from '../core/marks';
import { checkCalled, checkLegacyDecorator, checkOptions } from '../core/options';
import type { Awaitable, Class } from '../core/types';
import type { ToolContext } from './context';
import { BEHAVIOUR_OPTIONS, type MethodBehaviour, type ToolBehaviour } from './definition';
import type { ApprovalNeed } from './need';

export interface ToolOptions<Rule extends string = never> extends MethodBehaviour<Rule> {
  /** In place of the method's name. */
  readonly name?: string;
  /** In place of the method's JSDoc. */
  readonly description?: string;
}

export interface ToolsetOptions extends Omit<ToolBehaviour, 'formerly'>, InjectableOptions {
  /** Goes before each tool's name exactly as written, such as `crm_`. */
  readonly prefix?: string;
}

export const toolsetMark = new Mark<ToolsetOptions>('toolhand:toolset');
export const toolMarks = new Mark<ReadonlyMap<string, ToolOptions<string>>>('toolhand:tools');

/** Marks a class whose `@Tool` methods an agent can use. Its tool options are the defaults for those methods. */
export function Toolset(options: ToolsetOptions = {}): (target: Class) => void {
  checkCalled('Toolset', options);
  return (target) => {
    checkOptions(`@Toolset on ${target.name}`, options, ['prefix', 'lifetime', ...BEHAVIOUR_OPTIONS]);
    toolsetMark.set(target, options);
    injectable.set(target, { ...injectable.own(target), ...(options.lifetime && { lifetime: options.lifetime }) });
  };
}

type ParametersOf<Method> = Method extends (...args: infer Parameters) => unknown ? Parameters : never;

/** `unknown` if the toolset's method `Rule` can judge calls of `Method`. Otherwise a type whose key says what is wrong. */
type RuleFits<Target, Method, Rule extends string> = Rule extends keyof Target
  ? Target[Rule] extends (...args: infer Taken) => Awaitable<ApprovalNeed>
    ? ((...args: Taken) => void) extends (...args: ParametersOf<Target[Method & keyof Target]>) => void
      ? unknown
      : Record<`${Rule} must take the parameters of the tool`, never>
    : Record<`${Rule} must give an ApprovalNeed`, never>
  : Record<`needsApproval names ${Rule}, which is not a public method of this toolset`, never>;

type ToolDecorator<Rule extends string> = <Target extends object, Method extends string>(
  target: Target & ([Rule] extends [never] ? unknown : string extends Rule ? unknown : RuleFits<Target, Method, Rule>),
  method: Method,
  descriptor: PropertyDescriptor,
) => void;

/** Offers a method to the model. Its signature and JSDoc are its definition. */
export function Tool<const Rule extends string = never>(options: ToolOptions<Rule> = {}): ToolDecorator<Rule> {
  // eslint-disable-next-line prefer-rest-params -- A second parameter would let tsc accept a bare @Tool.
  checkCalled('Tool', options, arguments[1]);
  return (target, method, descriptor) => {
    checkLegacyDecorator('Tool', method);
    if (typeof target === 'function' || typeof descriptor?.value !== 'function') {
      throw new ConfigError(`@Tool is on ${method}, which is not an instance method. Make it one.`);
    }
    const owner = classOf(target);
    checkOptions(`@Tool on ${owner.name}.${method}`, options, ['name', 'description', ...BEHAVIOUR_OPTIONS]);
    toolMarks.set(owner, new Map(toolMarks.own(owner)).set(method, options));
  };
}

/** Resolves to `Index` if the parameter accepts a `ToolContext`, and otherwise to an error message. */
type ContextIndex<Parameter, Index> = [NonNullable<Parameter>] extends [{ readonly runId: string }]
  ? ToolContext<never> extends Parameter
    ? Index
    : 'A @Ctx() parameter must be a ToolContext'
  : 'A @Ctx() parameter must be a ToolContext';

/** Injects the `ToolContext` into a parameter in any position. The model never sees it. */
export function Ctx(): <Target extends object, Method extends keyof Target, Index extends number>(
  target: Target,
  method: Method,
  index: Index & ContextIndex<ParametersOf<Target[Method]>[Index], unknown>,
) => void {
  return () => {}; // The build step reads the decorator from the source.
}
