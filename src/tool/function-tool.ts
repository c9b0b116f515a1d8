import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError, ToolError } from '../core/errors';
import { classOf } from '../core/marks';
import { checkOptions } from '../core/options';
import type { JsonSchema } from '../core/types';
import type { ToolSpec } from '../model/model';
import { standardShape } from '../schema/foreign-shape';
import { shapeOf } from '../schema/type-shape';
import type { RunContext, ToolContext } from './context';
import { BEHAVIOUR_OPTIONS, type BoundTool, define, type ToolBehaviour, type ToolDefinition } from './definition';
import { callDirectly, isNested } from './direct';
import { definitionsOf } from './toolset';

/** A tool that is ready to call, with or without a model. `C` is the context that it needs. */
export interface FunctionTool<C = unknown> extends ToolSpec {
  /**
   * Decodes, validates and calls, and resolves to the text that the model would get. Given the context of a run or a
   * call, a failure rejects with a `ToolError` that has that text. Elsewhere, as in a test, it resolves to the text.
   */
  readonly invoke: (argumentsJson: string, ctx?: RunContext<C>) => Promise<string>;
}

/** A source's tools for one caller. */
export type ToolList = readonly FunctionTool[] & {
  /** Instructions for this caller, which replace the source's own `instructions`. */
  readonly instructions?: string;
  /** The source could not list its tools just now. The agent goes on without them, but an approval for one is kept. */
  readonly isIncomplete?: boolean;
};

/** Tools that are known only at run time, such as those of an MCP server. An agent lists it among its `toolsets`. */
export interface ToolSource {
  /**
   * Called when an agent starts work. Return the same array until the tools change, since it is used as a cache key.
   * @param ctx Identifies the caller. It is absent for a command such as `toolhand tools`.
   */
  listTools(ctx?: RunContext): Promise<ToolList>;
  /** Advice on using the tools, which follows the agent's own instructions. It is read after `listTools` has resolved. */
  readonly instructions?: string;
  /** Called when a runner that used it closes. */
  close?(): Promise<void>;
}

export interface FunctionToolOptions<Arguments, C> extends ToolBehaviour<C, Arguments> {
  readonly name: string;
  readonly description: string;
  /** A Standard Schema that can give its JSON Schema, such as one from zod 4 or ArkType. Its root is an object. */
  readonly parameters?: StandardSchemaV1<unknown, Arguments> & StandardJSONSchemaV1<unknown, Arguments>;
  readonly execute: (args: Arguments, ctx: ToolContext<C>) => unknown;
}

const BOUND: unique symbol = Symbol.for('toolhand.tool');

export function functionTool(tool: BoundTool): FunctionTool {
  const { name, description } = tool.definition;
  const parameters: JsonSchema = tool.definition.parameters;
  const invoke: FunctionTool['invoke'] = async (json, ctx) => {
    const mustSucceed = ctx !== undefined && isNested(ctx);
    const { kind, output } = await callDirectly(tool, json, ctx);
    if (kind === 'failed' && mustSucceed) throw new ToolError(output);
    return output;
  };
  return Object.defineProperty({ name, description, parameters, invoke }, BOUND, { value: tool });
}

/** The definition and instance that a `FunctionTool` wraps. */
export function unwrap(tool: FunctionTool<never>): BoundTool {
  const bound = (tool as { [BOUND]?: BoundTool } | undefined)?.[BOUND];
  if (bound) return bound;
  const fix = 'List a toolset in toolsets. Make any other tool with defineTool or toolsOf, and do not copy it.';
  throw new ConfigError(`${tool?.name ?? tool} is not a tool. ${fix}`);
}

/** The tools of a toolset instance, as a model sees them. */
export function toolsOf(toolset: object): FunctionTool[] {
  if (typeof toolset === 'function')
    throw new ConfigError(`toolsOf needs an instance: toolsOf(new ${toolset.name}()).`);
  return definitionsOf(classOf(toolset)).map((definition) => functionTool({ definition, target: toolset }));
}

/** Makes a tool of a plain function, with no decorators and no build step. */
export function defineTool<Arguments = Record<string, never>, C = unknown>(
  options: FunctionToolOptions<Arguments, C>,
): FunctionTool<NoInfer<C>> {
  const { name, description, parameters, execute, ...behaviour } = options;
  checkOptions(`defineTool(${name})`, options, ['name', 'description', 'parameters', 'execute', ...BEHAVIOUR_OPTIONS]);
  if (typeof execute !== 'function') throw new ConfigError(`defineTool needs an execute function for ${name}.`);
  const definition: ToolDefinition = define({
    name,
    description,
    behaviour,
    origin: `defineTool(${name})`,
    shape: parameters ? standardShape(parameters) : shapeOf({ type: { kind: 'object', fields: [] } }),
    run: (_target, args, ctx) => execute(args as Arguments, ctx as ToolContext<C>),
  });
  return functionTool({ definition, target: undefined });
}
