import { Container } from './container/container';
import { ConfigError } from './core/errors';
import type { Approval, WaitTerms } from './core/events';
import type { Awaitable, Class } from './core/types';
import type { Store } from './log/store';
import { checkId } from './run/input';
import type { RunnerOptions } from './run/options';
import { Runner } from './runner';
import { isSkills } from './skills/skills';
import type { RunContext, ToolContext } from './tool/context';
import { checkNames } from './tool/definition';
import { directContext, type ErrorHandler, withScope } from './tool/direct';
import { checkSharing } from './tool/shared-toolsets';
import { declaredBy, isToolSource, Toolbox } from './tool/toolbox';

export type ToolHostOptions = Pick<RunnerOptions, 'providers' | 'container' | 'store' | 'onError'>;

export const HOST_OPTIONS = ['providers', 'container', 'store', 'onError', 'approve'];
export const CALLER_KEYS = ['context', 'userId', 'tenantId'];

/** Whom a call is made for. */
export interface Caller<C = unknown> {
  /** What tools find in `ctx.context`. */
  readonly context?: C;
  /** Whose `user:` data they see. */
  readonly userId?: string;
  /** As for `runner.tenant`: their `user:` and `app:` data is this tenant's. */
  readonly tenantId?: string;
}

export function checkCaller(caller: Caller): void {
  if (caller.userId !== undefined) checkId(caller.userId, 'userId');
  // A `tenantId` that is present and undefined is a mistake. It must not open the data of the app without tenants.
  if ('tenantId' in caller) checkId(caller.tenantId, 'tenantId');
}

/** The app's function that decides whether a call may run. `arguments` is JSON text. */
export type Approver<C = unknown> = (
  call: WaitTerms & { readonly toolName: string; readonly arguments: string },
  ctx: RunContext<C>,
) => Awaitable<boolean>;

/** Only `true` approves, so an approver that gives something else by mistake lets nothing through. */
export async function askApp(approve: Approver, request: Approval, ctx: RunContext): Promise<boolean> {
  const { toolName, from, details, expiresAt } = request;
  const call = { toolName, arguments: JSON.stringify(request.arguments), from, details, expiresAt };
  return (await approve(call, ctx)) === true;
}

/**
 * Holds toolsets for a model that is not ours: an MCP client's, or one that the AI SDK drives. It uses a runner for the
 * store, for errors, and to abort the calls in progress when it closes.
 */
export class ToolHost {
  /** Tells the app of an error. It never throws, since that error would then be sent to the caller. */
  readonly report: ErrorHandler;
  private readonly runner: Runner;
  /** The container, if it was made here. */
  private readonly ownContainer?: Container;

  /**
   * @param subject What the host is, for errors.
   * @param toolsets The members of a toolbox.
   */
  constructor(
    subject: string,
    private readonly toolsets: readonly object[],
    { providers, container, store, onError }: ToolHostOptions,
  ) {
    if (container && providers) throw new ConfigError(`${subject} takes a container or providers, not both.`);
    const missing = toolsets.findIndex((toolset) => !toolset) + 1;
    if (missing)
      throw new ConfigError(`${subject} was given no toolset at position ${missing}. Is it a circular import?`);
    if (toolsets.some(isSkills)) throw new ConfigError(`${subject} cannot take skills, which need a conversation.`);
    checkNames(this.toolsets.flatMap((toolset) => declaredBy(toolset) ?? []));
    const injector = container ?? new Container(providers);
    for (const toolset of toolsets) if (typeof toolset === 'function') injector.verify?.(toolset as Class);

    this.runner = new Runner({ container: injector, store, onError });
    this.ownContainer = container ? undefined : (injector as Container);
    this.report = this.runner.services.report;
    for (const source of toolsets.filter(isToolSource)) this.runner.services.sources.add(source);
  }

  get store(): Store {
    return this.runner.services.store;
  }

  /** Runs `work` with a context and a scope of its own, and releases them afterwards. */
  serve<T>(
    { context, userId, tenantId }: Caller,
    signal: AbortSignal,
    work: (ctx: ToolContext, toolbox: Toolbox) => Promise<T>,
  ): Promise<T> {
    const { store, injector } = (tenantId === undefined ? this.runner : this.runner.tenant(tenantId)).services;
    const ctx = directContext(context, { userId, tenantId, store, onError: this.report });
    const job = (): Promise<T> =>
      withScope(ctx, injector, (build) => {
        if ((userId ?? tenantId) !== undefined) checkSharing(this.toolsets, injector);
        return work(ctx, new Toolbox(this.toolsets, { build, list: (source) => source.listTools(ctx) }));
      });
    return this.runner.services.jobs.track(job, signal, ctx.environment.cancellation);
  }

  /** Aborts the calls in progress, then releases the tool sources, and the container and store that it made. */
  close(): Promise<void> {
    return this.runner
      .close({ graceMs: 0 })
      .then(() => this.ownContainer?.close())
      .catch((error: unknown) => this.report(error, {}));
  }
}

/**
 * A caller's value as JSON text. Whoever parsed it has rounded any integer past 2^53, so such a number is written with
 * an exponent. A parameter for whole numbers then refuses it, and does not take the rounded value.
 */
export function toJsonText(value: unknown): string {
  const text = JSON.stringify(value);
  if (!/\d{16}/.test(text)) return text;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\d[\d.e+-]*/g, (token) =>
    Number(token) > Number.MAX_SAFE_INTEGER ? Number(token).toExponential() : token,
  );
}
