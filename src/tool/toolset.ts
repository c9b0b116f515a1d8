import { ConfigError } from '../core/errors';
import { classOf, lineage } from '../core/marks';
import { memo } from '../core/memo';
import type { ToolStamp, TypeTree } from '../core/metadata';
import { mergeOptions } from '../core/options';
import { nameOf, requireStamp, stampOf } from '../core/stamp';
import { type Class, type JsonSchema, own } from '../core/types';
import { asObject, shapeOf } from '../schema/type-shape';
import { toolMarks, type ToolOptions, toolsetMark } from './decorators';
import { checkNames, define, type ToolDefinition } from './definition';
import { reviewer } from './rule-method';
import { checkExamples, withExamples } from './examples';

type Methods = Record<string, (...args: unknown[]) => unknown>;

const isMarked = memo((type: Class): boolean => toolMarks.all(type).length + toolsetMark.all(type).length > 0);

export function isToolset(type: unknown): type is Class {
  return typeof type === 'function' && isMarked(type as Class);
}

/** The tools of a class, inherited ones first. A subclass's options override its parent's. */
export const definitionsOf = memo((type: Class): readonly ToolDefinition[] => {
  const methods = new Map<string, ToolOptions<string>>();
  for (const marks of toolMarks.all(type)) {
    for (const [method, options] of marks) methods.set(method, mergeOptions(methods.get(method), options));
  }
  if (!methods.size) throw new ConfigError(`${nameOf(type)} has no tools. Mark it @Toolset() and its methods @Tool().`);

  const { prefix = '', ...defaults } = mergeOptions(...toolsetMark.all(type));
  const ruleSchemas = (): JsonSchema[] => definitions.map(({ parameters }) => parameters);
  const definitions = [...methods].map(([method, options]): ToolDefinition => {
    const stamp = toolStampOf(type, method);
    const { tree, whole } = argumentsOf(stamp);
    const { returns, answer, parameters } = stamp;
    const rule = options.needsApproval;
    const origin = `${nameOf(type)}.${method}`;
    const shape = shapeOf(tree);
    if (stamp.examples) checkExamples(origin, stamp.examples, shape.schema);
    const spread = (args: unknown, ctx: unknown): unknown[] =>
      parameters.map((field) => (field ? (whole ? args : own(args, field.name)) : ctx));
    const root = tree.type.kind === 'ref' ? tree.definitions![tree.type.name] : tree.type;
    return define({
      name: prefix + (options.name ?? method),
      ...withExamples(options.description ?? stamp.description ?? '', stamp.examples),
      origin,
      topic: stampOf(type)?.description,
      behaviour: { ...defaults, ...options },
      ruleSchemas: rule ? undefined : ruleSchemas,
      review: typeof rule === 'string' ? reviewer({ rule, origin, shape, spread }) : undefined,
      argumentsClass: root?.kind === 'object' && root.class ? root : undefined,
      shape,
      returns: returns && (() => shapeOf(returns)),
      answer: answer && (() => shapeOf({ ...answer, isAnswer: true })),
      run: (target, args, ctx) => (target as Methods)[method]!(...spread(args, ctx)),
    });
  });
  checkNames(definitions);
  return definitions;
});

/**
 * The tools of a listed class or instance. If a provider substitutes a subclass, the subclass's tools are used. If it
 * substitutes an undecorated fake, those of the listed class are used.
 */
export function definitionsFor(listed: object, built: object = listed): readonly ToolDefinition[] {
  return definitionsOf(typeof listed === 'function' && !isToolset(classOf(built)) ? (listed as Class) : classOf(built));
}

function toolStampOf(type: Class, method: string): ToolStamp {
  for (const ancestor of lineage(type)) {
    const marked = toolMarks.own(ancestor)?.has(method) || toolsetMark.own(ancestor);
    const stamp = marked ? requireStamp(ancestor) : stampOf(ancestor);
    if (stamp?.tools && Object.hasOwn(stamp.tools, method)) return stamp.tools[method]!;
    if (stamp && own(stamp.templates, method)) {
      throw new ConfigError(
        `${nameOf(type)}.${method} has a generic type that is still open. Subclass ${stamp.name} with type arguments, and mark the subclass @Toolset().`,
      );
    }
    if (Object.hasOwn(ancestor.prototype as object, method) && !stamp) {
      throw new ConfigError(`${nameOf(ancestor)} overrides the tool ${method}. Mark the class @Toolset().`);
    }
  }
  throw new ConfigError(`The build step did not see ${nameOf(type)}.${method}. Write @Tool() on the method itself.`);
}

/**
 * If the only parameter is an object with fixed fields, those fields are the arguments. Otherwise each parameter is one
 * argument.
 */
function argumentsOf({ parameters, definitions, groups }: ToolStamp): { tree: TypeTree; whole: boolean } {
  const fields = parameters.filter((field) => field !== null);
  const sole = fields.length === 1 ? fields[0]! : undefined;
  const object = sole && asObject({ type: sole.type, definitions });
  // An optional object with required fields is not flattened, or the model could not leave it out.
  const whole = !!object?.isFixed && !(sole!.optional && object.hasRequired);
  const flat = whole && (sole?.default === undefined || JSON.stringify(sole.default) === '{}');
  const bindings = flat ? sole!.bindings : Object.fromEntries(fields.map(({ name, bindings }) => [name, { bindings }]));
  return { tree: { type: flat ? sole!.type : { kind: 'object', fields }, definitions, groups, bindings }, whole: flat };
}
