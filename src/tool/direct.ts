import { Cancellation } from '../core/cancellation';
import { NO_USAGE } from '../core/items';
import { newId } from '../core/ids';
import { say } from '../core/prompts';
import { nameOf } from '../core/stamp';
import type { Awaitable } from '../core/types';
import { Draft } from '../state/transaction';
import type { Store } from '../log/store';
import { Workspace } from '../state/workspace';
import { needsApproval, shownArguments } from './approval';
import { admit, execute, isOversized, type Outcome, overflow, thrown, unsaved } from './call';
import { Actions, type Environment, type ErrorSource, RunContext, ToolContext } from './context';
import type { BoundTool } from './definition';

/* Calls that no model asked for: from tests, the command line and MCP. */

export type ErrorHandler = (error: unknown, source: ErrorSource) => void;

export const printError: ErrorHandler = (error, { toolName, reference }) => {
  console.error(`toolhand: ${toolName ?? 'a run'} failed${reference ? ` (reference ${reference})` : ''}:`, error);
};

/** The app's handler in a form that never throws. If it fails, stderr gets both errors. */
export function reporterFor(onError: ErrorHandler = printError): ErrorHandler {
  return (error, source) => {
    const tell = async (): Promise<void> => onError(error, source);
    tell().catch((failure: unknown) => [error, failure].forEach((one) => printError(one, source)));
  };
}

export interface DetachedOptions {
  readonly userId?: string;
  readonly sessionId?: string;
  readonly signal?: AbortSignal;
  readonly onError?: ErrorHandler;
  /** Where `user:` and `app:` data lives. By default it lasts as long as the context. */
  readonly store?: Store;
}

/** A context with no run behind it. To load stored state and `@Persist` fields, `open` its workspace, and `end` it afterwards. */
export function detachedContext<C>(context: C, options: DetachedOptions = {}): ToolContext<C> {
  const { userId, sessionId, signal, onError = printError, store } = options;
  const runId = newId();
  const environment: Environment<C> = {
    context,
    runId,
    userId,
    sessionId,
    usage: NO_USAGE,
    workspace: new Workspace({ store, userId, logId: undefined }),
    cancellation: new Cancellation(),
    report: onError,
  };
  if (signal) environment.cancellation.follow(signal);
  const call = { toolName: '', toolCallId: runId, toolArguments: '{}', idempotencyKey: runId };
  const actions = new Actions((agent) => (typeof agent === 'string' ? agent : nameOf(agent)));
  return new ToolContext(new RunContext(environment, { agent: '' }), call, actions);
}

export interface CallOptions {
  /** Asked when the call needs approval. Without it, such a call does not run. */
  readonly approve?: (argumentsJson: string) => Awaitable<boolean>;
  /** Give an oversized result whole, for a caller that cannot read artifacts. */
  readonly whole?: boolean;
  /** The arguments as data, if the caller has them and can give them up. */
  readonly parsed?: unknown;
}

/** Makes one call by the same rules as a run: `enabled`, decoding, approval, timeout, state and error masking. */
export async function callTool(
  tool: BoundTool,
  argumentsJson: string,
  parent: RunContext = detachedContext(undefined),
  options: CallOptions = {},
): Promise<Outcome> {
  const { environment } = parent;
  const { workspace, runId } = environment;
  const { name: toolName, behaviour } = tool.definition;
  const callId = newId();
  const call = { toolName, toolCallId: callId, toolArguments: argumentsJson, idempotencyKey: callId };
  const given = 'actions' in parent ? (parent as ToolContext) : undefined;
  const outer = given?.outer || (given?.draft && given.draft.status !== 'saved') ? given : undefined;
  const draft = outer ? undefined : new Draft(workspace, behaviour.readOnly);
  const ctx = new ToolContext(parent, call, (given ?? detachedContext(undefined)).actions, draft, outer);

  const outcome = await attempt(tool, ctx, parent, options).catch(thrown);
  if (outcome.hidden) {
    environment.report(outcome.hidden.error, { runId, toolName, callId, reference: outcome.hidden.reference });
  }
  return outcome;
}

async function attempt(tool: BoundTool, ctx: ToolContext, parent: RunContext, options: CallOptions): Promise<Outcome> {
  const { definition } = tool;
  const { workspace } = parent.environment;
  const { cancellation } = ctx.outer ?? parent.environment;
  const admitted = await admit(definition, parent, ctx.toolArguments, options.parsed);
  if (!admitted) return { output: say.unknownTool(definition.name, []), failure: 'model' };
  if ('output' in admitted) return admitted;
  const view = definition.behaviour.needsApproval && definition.shape.view(admitted.args);
  if (view && (await needsApproval(definition, view, parent))) {
    if (!options.approve) return { output: say.needsApproval(definition.name), failure: 'model' };
    if (!(await options.approve(JSON.stringify(shownArguments(view)))))
      return { output: say.rejected(), failure: 'model' };
  }
  if (cancellation.aborted) return { output: say.notRun, failure: 'tool' };

  await workspace.flush();
  let outcome = await execute(tool, admitted.args, ctx);
  if (!options.whole && isOversized(definition, outcome)) outcome = await overflow(definition, outcome, ctx);
  return ctx.draft?.status === 'open' ? workspace.commit(ctx.draft).then(() => outcome, unsaved) : outcome;
}
