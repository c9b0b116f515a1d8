import type { Tool } from '@modelcontextprotocol/client';
import { ConfigError } from '../core/errors';
import { checkOptions, layered } from '../core/options';
import { slice } from '../core/text';
import { isThenable, type JsonSchema } from '../core/types';
import { jsonSchemaShape } from '../schema/foreign-shape';
import { nearest } from '../schema/nearest';
import type { ToolOptions } from '../tool/decorators';
import { BEHAVIOUR_OPTIONS, define, type ToolBehaviour, validNames } from '../tool/definition';
import { type FunctionTool, functionTool, type ToolSource } from '../tool/function-tool';
import { Connection } from './connection';
import type { McpAddress } from './options';
import { sayOfMcp } from './prompts';
import { failureOf, progressOf, readResult } from './remote-result';
import { shownSchema } from './remote-schema';

/** How long a list is kept, since not every server says when its tools change. */
const FRESH_MS = 60_000;
const MAX_INSTRUCTION_CHARS = 10_000;
const OPTIONS = ['command', 'url', 'prefix', 'instructions', 'include', 'overrides', ...BEHAVIOUR_OPTIONS];

/** A tool as its server lists it. Nothing here is checked. */
export interface RemoteTool {
  readonly name: string;
  readonly description?: string;
  readonly inputSchema: JsonSchema;
  readonly annotations?: {
    readonly readOnlyHint?: boolean;
    readonly idempotentHint?: boolean;
    readonly destructiveHint?: boolean;
    readonly openWorldHint?: boolean;
  };
}

/** The options of `ToolBehaviour` are the defaults for all of the server's tools. */
export interface RemoteToolOptions extends ToolBehaviour {
  /** Goes before each tool's name exactly as written, such as `github_`. */
  readonly prefix?: string;
  /** With `false`, the server's own instructions are not added to the agent's. */
  readonly instructions?: boolean;
  /** The tools to offer, by the server's names or by a test. By default all. */
  readonly include?: readonly string[] | ((tool: RemoteTool) => boolean);
  /** What `@Tool` would take, for single tools by the server's names, or from a function. */
  readonly overrides?: Readonly<Record<string, ToolOptions>> | ((tool: RemoteTool) => ToolOptions | undefined);
}

export type McpToolsOptions = McpAddress & RemoteToolOptions;

/** An MCP server's tools. A runner that has used them closes the connection, and the next use opens it again. */
export interface McpTools extends ToolSource, AsyncDisposable {
  /** The server's own, as an agent is given them. Known once `listTools` has resolved. */
  readonly instructions?: string;
  close(): Promise<void>;
}

/** An MCP server as a toolset, to list among an agent's `toolsets`. Nothing is started until a run needs it. */
export function mcpTools(options: McpToolsOptions): McpTools {
  const ofAddress = options.url ? ['headers', 'fetch'] : ['args', 'env', 'cwd', 'stderr'];
  checkOptions('mcpTools', options, [...OPTIONS, ...ofAddress]);
  let listing: Promise<readonly FunctionTool[]> | undefined;
  let listedAt = 0;
  let last: { readonly json: string; readonly tools: readonly FunctionTool[] } | undefined;
  const connection = new Connection(options, () => (listing = undefined));

  const list = async (): Promise<readonly FunctionTool[]> => {
    const remote = await connection.list();
    const json = JSON.stringify(remote);
    if (last?.json !== json) last = { json, tools: adopt(remote, options, connection) };
    return last.tools;
  };
  const close = (): Promise<void> => connection.close();
  return {
    listTools() {
      if (listing && Date.now() - listedAt < FRESH_MS) return listing;
      listedAt = Date.now();
      listing = list();
      listing.catch(() => (listing = undefined));
      return listing;
    },
    get instructions() {
      const text = options.instructions !== false && last?.tools.length && connection.instructions?.trim();
      return text ? sayOfMcp.advice(slice(text, 0, MAX_INSTRUCTION_CHARS), options.prefix ?? '') : undefined;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function adopt(remote: readonly Tool[], options: McpToolsOptions, connection: Connection): FunctionTool[] {
  const { prefix = '', include, overrides } = options;
  // The address stays out of the tools' options, since it may hold keys.
  const defaults = Object.fromEntries(Object.entries(options).filter(([name]) => BEHAVIOUR_OPTIONS.includes(name)));
  const byName = new Map(remote.map((tool) => [tool.name, tool]));
  const given = new Map(Object.entries(typeof overrides === 'function' ? {} : (overrides ?? {})));
  const named = new Set(typeof include === 'function' ? [] : include);
  // A misspelt name must not leave a tool without its approval.
  for (const name of [...named, ...given.keys()]) {
    if (byName.has(name)) continue;
    const near = nearest(name, [...byName.keys()]).join(', ') || 'none';
    throw new ConfigError(`mcpTools names ${name}, which ${connection.label} does not have. The nearest are: ${near}.`);
  }

  const chosen = [...byName.values()]
    .filter((tool) =>
      typeof include === 'function' ? settled('include', include(tool)) : !include || named.has(tool.name),
    )
    .map((tool) => ({
      tool,
      own: (typeof overrides === 'function' ? settled('overrides', overrides(tool)) : given.get(tool.name)) ?? {},
    }));
  const names = validNames(chosen.map(({ tool, own }) => prefix + (own.name ?? tool.name)));
  return chosen.map(({ tool, own }, index) => {
    checkOptions(`The override of ${tool.name}`, own, ['name', 'description', ...BEHAVIOUR_OPTIONS]);
    const definition = define({
      name: names[index]!,
      description: own.description ?? tool.description ?? tool.title ?? '',
      origin: `${tool.name} of ${connection.label}`,
      behaviour: layered<ToolOptions>(defaults, own),
      ruleSchemas: own.needsApproval ? undefined : () => [...byName.values()].map(({ inputSchema }) => inputSchema),
      shape: { ...jsonSchemaShape(tool.inputSchema), schema: shownSchema(tool.inputSchema) },
      run: (_target, input, ctx) =>
        connection.call(tool, input as Record<string, unknown>, ctx.signal, progressOf(ctx)).then(
          (result) => readResult(result, ctx),
          (error: unknown) => Promise.reject(failureOf(error, ctx)),
        ),
    });
    return functionTool({ definition, target: undefined });
  });
}

/** A promise would pass for `true`, or for no options. */
function settled<T>(option: string, answer: T): T {
  if (isThenable(answer)) throw new ConfigError(`The ${option} of mcpTools gave a promise. It must not be async.`);
  return answer;
}
