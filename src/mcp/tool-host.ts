import { Container } from '../container/container';
import type { Injector } from '../container/injector';
import { ConfigError } from '../core/errors';
import type { Class } from '../core/types';
import type { Store } from '../log/store';
import { openStore } from '../store/open';
import type { RunContext } from '../tool/context';
import { checkNames } from '../tool/definition';
import { directContext, type ErrorHandler, reporterFor, withScope } from '../tool/direct';
import { declaredBy, isToolSource, Toolbox } from '../tool/toolbox';
import type { McpCaller, McpServerOptions } from './options';

/** The tools of a server, with the container and the store behind them. A request is to it what a run is to a runner. */
export class ToolHost {
  /** Never throws, since what escaped would be sent to the caller. */
  readonly report: ErrorHandler;
  private readonly injector: Injector;
  private readonly store: Store;
  private readonly toolsets: readonly object[];
  private readonly active = new Map<RunContext, Promise<unknown>>();
  private closing?: Promise<void>;

  constructor(private readonly options: McpServerOptions) {
    const { toolsets = [], tools = [], providers, container, store } = options;
    if (container && providers) throw new ConfigError('An MCP server takes a container or providers, not both.');
    if (!toolsets.length && !tools.length) throw new ConfigError('An MCP server needs toolsets or tools.');
    this.report = reporterFor(options.onError);
    this.injector = container ?? new Container(providers);
    this.store = typeof store === 'object' ? store : openStore(store);

    this.toolsets = [...toolsets, tools];
    for (const [index, toolset] of toolsets.entries()) {
      if (!toolset)
        throw new ConfigError(`Toolset ${index + 1} of the MCP server is missing. Is it a circular import?`);
    }
    checkNames(this.toolsets.flatMap((toolset) => declaredBy(toolset) ?? []));
    for (const toolset of toolsets) if (typeof toolset === 'function') this.injector.verify?.(toolset as Class);
  }

  /** Runs `work` with a context and a scope of its own, and releases them afterwards. */
  serve<T>(
    { context, userId }: McpCaller,
    signal: AbortSignal,
    work: (ctx: RunContext, toolbox: Toolbox) => Promise<T>,
  ): Promise<T> {
    const ctx = directContext(context, { userId, signal, store: this.store, onError: this.report });
    if (this.closing) return Promise.reject(new ConfigError('This MCP server is closed.'));
    const result = withScope(ctx, this.injector, (build) =>
      work(ctx, new Toolbox(this.toolsets, { build, list: (source) => source.listTools() })),
    ).finally(() => this.active.delete(ctx));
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
}
