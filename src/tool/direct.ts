import type { Injector } from '../container/injector';
import { Cancellation } from '../core/cancellation';
import { newId } from '../core/ids';
import { NO_USAGE } from '../core/items';
import { say } from '../core/prompts';
import { nameOf } from '../core/stamp';
import type { Class } from '../core/types';
import { Journal } from '../log/journal';
import { runLog } from '../log/names';
import { Poller } from '../log/poller';
import type { Store } from '../log/store';
import { checkContext } from '../schema/rules';
import { Workspace } from '../state/workspace';
import { admit, callTool } from './call';
import { ActiveCall } from './active-call';
import { type Environment, type ErrorSource, RunContext, ToolContext } from './context';
import type { BoundTool } from './definition';
import type { Host } from './host';
import { type Asked, failed, type Finished } from './outcome';

/* Calls that the loop does not make: from another tool, a test, the command line, MCP or the AI SDK. */

export type ErrorHandler = (error: unknown, source: ErrorSource) => void;

export const printError: ErrorHandler = (error, { toolName, reference }) => {
  console.error(`toolhand: ${toolName ?? 'a run'} failed${reference ? ` (reference ${reference})` : ''}:`, error);
};

/** Wraps the app's error handler so that it never throws. If it fails, both errors go to stderr. */
export function reporterFor(onError: ErrorHandler = printError): ErrorHandler {
  return (error, source) => {
    const tell = async (): Promise<void> => onError(error, source);
    tell().catch((failure: unknown) => [error, failure].forEach((one) => printError(one, source)));
  };
}

export interface DirectOptions {
  readonly userId?: string;
  readonly sessionId?: string;
  readonly tenantId?: string;
  readonly signal?: AbortSignal;
  readonly onError?: ErrorHandler;
  /** Where `user:` and `app:` data lives. By default it lasts as long as the context. */
  readonly store?: Store;
}

const environmentsWithoutRun = new WeakSet<Environment>();

/** Creates a context for calls outside a run. Its `actions` collect what those calls request. */
export function directContext<C>(context: C, options: DirectOptions = {}): ToolContext<C> {
  const { userId, sessionId, tenantId, signal, onError = printError, store } = options;
  const runId = newId();
  const cancellation = new Cancellation();
  const journal = new Journal(
    runLog(runId, userId),
    { store: store!, poller: new Poller(() => store!, 0) },
    cancellation,
  );
  const environment: Environment<C> = {
    context,
    runId,
    userId,
    sessionId,
    tenantId,
    store,
    usage: NO_USAGE,
    workspace: new Workspace({ store, userId, tenantId, logId: undefined, cancellation }, journal),
    cancellation,
    report: (error, source) => onError(error, { runId, userId, sessionId, tenantId, ...source }),
  };
  environmentsWithoutRun.add(environment);
  if (signal) cancellation.follow(signal);
  const record = { callId: runId, toolCallId: runId, toolName: '', written: '{}' };
  return new ToolContext(new ActiveCall(hostFor(new RunContext(environment, { agent: '' })), record), {});
}

/** Loads the context's stored state and opens a scope for `work`, as a run would, and releases them afterwards. */
export async function withScope<T>(
  ctx: RunContext,
  injector: Injector,
  work: (resolve: (type: Class) => unknown) => Promise<T>,
): Promise<T> {
  const { environment } = ctx;
  const { workspace } = environment;
  const value = (): RunContext => {
    workspace.track();
    return ctx;
  };
  const scope = injector.openScope({ key: RunContext, value });
  try {
    await workspace.open(ctx.context);
    await checkContext(ctx.context);
    return await work((type) => scope.resolve(type));
  } finally {
    workspace.end();
    await Promise.resolve(scope.close()).catch((error: unknown) => environment.report(error, { runId: ctx.runId }));
  }
}

/** Whether a call made with this context is part of a run or of another call. */
export function isNested({ environment, call }: RunContext): boolean {
  return !environmentsWithoutRun.has(environment) || !!(call?.transaction ?? environment.workspace.current.call);
}

interface CallOptions extends Pick<Host, 'approve' | 'whole' | 'progress'> {
  /** Called once the call has passed every check. If it throws, the call does not run. */
  readonly onAdmitted?: () => Promise<void>;
}

/** Calls a tool. If `ctx` belongs to a call, this one is nested in it. It cannot pause. */
export function callDirectly(
  tool: BoundTool,
  written: string,
  ctx?: RunContext,
  options?: CallOptions,
): Promise<Finished>;
export function callDirectly(
  tool: BoundTool,
  written: string,
  ctx: RunContext,
  options: CallOptions & Pick<Host, 'takesQuestions'>,
): Promise<Finished | Asked>;
export async function callDirectly(
  tool: BoundTool,
  written: string,
  ctx: RunContext = directContext(undefined),
  options?: CallOptions,
): Promise<Finished | Asked> {
  const host = Object.assign(hostFor(ctx, tool), options);
  const toolName = tool.definition.name;
  const callId = host.parent?.nextChildId() ?? newId();
  try {
    const call = { callId, toolCallId: callId, toolName, written };
    const admission = await admit(host, call);
    if (admission.kind === 'admitted' && options?.onAdmitted) await options.onAdmitted();
    const outcome = await callTool(host, call, admission);
    return outcome.kind !== 'waiting' || outcome.on === 'question'
      ? outcome
      : failed('needs_approval', say.needsApproval(toolName));
  } catch (error) {
    if (ctx.environment.cancellation.aborted) return failed('not_run', say.notRun);
    throw error;
  }
}

function hostFor(ctx: RunContext, tool?: BoundTool): Host {
  const { environment, call: given } = ctx;
  const { workspace, runId } = environment;
  // A service that was injected with the run's context can be inside a call too.
  const parent = (!given?.transaction && (workspace.current.call as ActiveCall | undefined)) || given;
  return {
    ctx,
    parent,
    rules: (parent === given ? ctx.rules : parent!.host.rules) ?? {},
    find: () => tool,
    handoffName: (to) => parent?.host.handoffName(to) ?? (typeof to === 'string' ? to : nameOf(to as Class)),
    progress: (data) => parent?.host.progress?.(data, parent.record),
    start: () => (parent?.transaction ? undefined : workspace.flush()),
    async commit({ callId, toolName }, outcome, active, change) {
      if (change) await workspace.save(change);
      if (outcome.kind === 'returned') parent?.adopt(active!, outcome);
      else if (outcome.kind === 'failed' && outcome.hidden) {
        environment.report(outcome.hidden.error, { runId, toolName, callId, reference: outcome.hidden.reference });
      }
    },
  };
}
