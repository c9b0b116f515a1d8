import { Container } from '../container/container';
import { ConfigError } from '../core/errors';
import type { Class } from '../core/types';
import type { Store } from '../log/store';
import { Runner } from '../runner';
import type { RunContext } from '../tool/context';
import { checkNames } from '../tool/definition';
import { directContext, type ErrorHandler, withScope } from '../tool/direct';
import type { ToolSource } from '../tool/function-tool';
import { checkSharing } from '../tool/shared-toolsets';
import { declaredBy, isToolSource, Toolbox } from '../tool/toolbox';
import type { McpCaller, McpServerOptions } from './options';

const list = (source: ToolSource): ReturnType<ToolSource['listTools']> => source.listTools();

/** The tools of a server. A runner holds their store and their requests, as it would runs. */
export class ToolHost {
  /** Never throws, since what escaped would be sent to the caller. */
  readonly report: ErrorHandler;
  private readonly runner: Runner;
  /** The container, if it was made here. It closes its runners first. */
  private readonly owner: { close(): Promise<void> };
  private readonly toolsets: readonly object[];

  constructor({ toolsets = [], tools = [], providers, container, store, onError }: McpServerOptions) {
    if (container && providers) throw new ConfigError('An MCP server takes a container or providers, not both.');
    if (!toolsets.length && !tools.length) throw new ConfigError('An MCP server needs toolsets or tools.');
    const missing = toolsets.findIndex((toolset) => !toolset) + 1;
    if (missing) throw new ConfigError(`Toolset ${missing} of the MCP server is missing. Is it a circular import?`);
    this.toolsets = [...toolsets, tools];
    checkNames(this.toolsets.flatMap((toolset) => declaredBy(toolset) ?? []));
    const injector = container ?? new Container(providers);
    for (const toolset of toolsets) if (typeof toolset === 'function') injector.verify?.(toolset as Class);

    this.runner = new Runner({ container: injector, store, onError });
    this.owner = container ? this.runner : (injector as Container);
    this.report = this.runner.services.report;
    for (const source of toolsets.filter(isToolSource)) this.runner.services.sources.add(source);
  }

  get store(): Store {
    return this.runner.services.store;
  }

  /** Runs `work` with a context and a scope of its own, and releases them afterwards. */
  serve<T>(
    { context, userId, tenantId }: McpCaller,
    signal: AbortSignal,
    work: (ctx: RunContext, toolbox: Toolbox) => Promise<T>,
  ): Promise<T> {
    const { store, injector } = (tenantId === undefined ? this.runner : this.runner.tenant(tenantId)).services;
    const ctx = directContext(context, { userId, tenantId, store, onError: this.report });
    const job = (): Promise<T> =>
      withScope(ctx, injector, (build) => {
        if ((userId ?? tenantId) !== undefined) checkSharing(this.toolsets, injector);
        return work(ctx, new Toolbox(this.toolsets, { build, list }));
      });
    return this.runner.track(job, signal, ctx.environment.cancellation);
  }

  /** Aborts the calls that are at work, then releases the tool sources, and the container and store that it made. */
  close(): Promise<void> {
    return this.owner.close().catch((error: unknown) => this.report(error, {}));
  }
}
