import { Container } from '../container/container';
import type { Injector, Scope } from '../container/injector';
import { ConfigError } from '../core/errors';
import { memo } from '../core/memo';
import type { Class } from '../core/types';
import { isToolSource } from '../run/active-agent';
import { enabledOf } from '../run/catalog';
import { checkContext } from '../run/input';
import type { Store } from '../log/store';
import { openStore } from '../store/open';
import { RunContext } from '../tool/context';
import { type BoundTool, checkNames, type ToolDefinition } from '../tool/definition';
import { detachedContext, type ErrorHandler, reporterFor } from '../tool/direct';
import { type FunctionTool, type ToolSource, unwrap } from '../tool/function-tool';
import { definitionsFor } from '../tool/toolset';
import type { McpCaller, McpServerOptions } from './options';

/** What one request can reach. */
export interface Visit {
  readonly ctx: RunContext;
  /** The tools that are enabled for this caller. */
  list(): Promise<ToolDefinition[]>;
  /** Builds only the toolset that has the tool. */
  find(name: string): Promise<BoundTool | undefined>;
}

const byName = memo((definitions: readonly ToolDefinition[]) => new Map(definitions.map((one) => [one.name, one])));
const boundByName = memo((tools: readonly FunctionTool[]) => new Map(tools.map((tool) => [tool.name, unwrap(tool)])));

/** The tools of a server, with the container and the store behind them. A request is to it what a run is to a runner. */
export class ToolHost {
  /** Never throws, since what escaped would be sent to the caller. */
  readonly report: ErrorHandler;
  private readonly injector: Injector;
  private readonly store: Store;
  private readonly toolsets: readonly object[];
  /** The toolset of each tool that is known before anything is built. */
  private readonly owners = new Map<string, object>();
  private readonly active = new Map<RunContext, Promise<unknown>>();
  private closing?: Promise<void>;

  constructor(private readonly options: McpServerOptions) {
    const { toolsets = [], tools = [], providers, container, store } = options;
    if (container && providers) throw new ConfigError('An MCP server takes a container or providers, not both.');
    if (!toolsets.length && !tools.length) throw new ConfigError('An MCP server needs toolsets or tools.');
    this.report = reporterFor(options.onError);
    this.injector = container ?? new Container(providers);
    this.store = typeof store === 'object' ? store : openStore(store);

    const singles: ToolSource = { listTools: async () => tools };
    const declared = new Map<object, readonly ToolDefinition[]>([[singles, tools.map((t) => unwrap(t).definition)]]);
    for (const [index, toolset] of toolsets.entries()) {
      if (!toolset)
        throw new ConfigError(`Toolset ${index + 1} of the MCP server is missing. Is it a circular import?`);
      if (isToolSource(toolset)) continue;
      declared.set(toolset, definitionsFor(toolset));
      if (typeof toolset === 'function') this.injector.verify?.(toolset as Class);
    }
    checkNames([...declared.values()].flat());
    for (const [toolset, definitions] of declared) for (const { name } of definitions) this.owners.set(name, toolset);
    this.toolsets = [...toolsets, singles];
  }

  /** Runs `work` with a context and a scope of its own, and releases them afterwards. */
  visit<T>({ context, userId }: McpCaller, signal: AbortSignal, work: (visit: Visit) => Promise<T>): Promise<T> {
    const ctx = detachedContext(context, { userId, signal, store: this.store, onError: this.report });
    if (this.closing) return Promise.reject(new ConfigError('This MCP server is closed.'));
    const result = this.within(ctx, work).finally(() => this.active.delete(ctx));
    this.active.set(ctx, result);
    return result;
  }

  /** Aborts the calls that are at work, then releases the tool sources, and the container and store that it made. */
  close(): Promise<void> {
    return (this.closing ??= (async () => {
      const reason = new DOMException('The MCP server was closed.', 'AbortError');
      for (const { environment } of this.active.keys()) environment.cancellation.abort(reason);
      await Promise.allSettled(this.active.values());
      const held: { close?(): Promise<void> }[] = this.toolsets.filter(isToolSource);
      if (!this.options.container) held.push(this.injector as Container);
      if (this.store !== this.options.store) held.push(this.store);
      for (const one of held) await one.close?.().catch((error: unknown) => this.report(error, {}));
    })());
  }

  private async within<T>(ctx: RunContext, work: (visit: Visit) => Promise<T>): Promise<T> {
    const { workspace } = ctx.environment;
    const scope = this.injector.openScope({
      key: RunContext,
      value: () => {
        workspace.tracking = true;
        return ctx;
      },
    });
    try {
      await workspace.open(ctx.context);
      await checkContext(ctx.context);
      return await work({ ctx, list: () => this.list(scope, ctx), find: (name) => this.find(scope, name) });
    } finally {
      workspace.end();
      await Promise.resolve(scope.close()).catch((error: unknown) => this.report(error, { runId: ctx.runId }));
    }
  }

  private async list(scope: Scope, ctx: RunContext): Promise<ToolDefinition[]> {
    const all: ToolDefinition[] = [];
    for (const toolset of this.toolsets) {
      if (isToolSource(toolset)) all.push(...(await toolset.listTools()).map((tool) => unwrap(tool).definition));
      else all.push(...(await build(scope, toolset)).definitions);
    }
    checkNames(all);
    return enabledOf(all, ctx);
  }

  private async find(scope: Scope, name: string): Promise<BoundTool | undefined> {
    const owner = this.owners.get(name);
    for (const toolset of owner ? [owner] : this.toolsets) {
      if (isToolSource(toolset)) {
        const tool = boundByName(await toolset.listTools()).get(name);
        if (tool) return tool;
      } else {
        const { definitions, target } = await build(scope, toolset);
        const definition = byName(definitions).get(name);
        if (definition) return { definition, target };
      }
    }
    return undefined;
  }
}

async function build(
  scope: Scope,
  toolset: object,
): Promise<{ definitions: readonly ToolDefinition[]; target: unknown }> {
  const target = typeof toolset === 'function' ? ((await scope.resolve(toolset as Class)) as object) : toolset;
  return { target, definitions: definitionsFor(toolset, target) };
}
