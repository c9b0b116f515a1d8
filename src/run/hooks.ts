import type { RunEvent } from '../core/events';
import type { Awaitable } from '../core/types';
import type { Model, ModelChoice, ModelReply, ModelRequest } from '../model/model';
import type { RunContext, RunIdentity, ToolContext } from '../tool/context';
import type { GuardedCall } from '../tool/host';

/**
 * Code that runs around every run's steps. Each `around` hook calls `next` and gives its result, or gives one of its
 * own instead. The first in a runner's list is the outermost.
 */
export interface Hooks<C = unknown> {
  /** Around one agent's part of a run: up to its answer, a handoff or a pause. It must call `next`. */
  aroundAgent?(agent: { readonly model: Model }, next: () => Promise<void>, ctx: RunContext<C>): Promise<void>;
  /** Around one request. `next` takes changes to it, another `model` among them. */
  aroundModel?(
    request: ModelRequest & { readonly model: Model },
    next: (request?: Partial<ModelRequest> & { readonly model?: ModelChoice }) => Promise<ModelReply>,
    ctx: RunContext<C>,
  ): Awaitable<ModelReply>;
  /** Around a call that has been validated and approved. Throw a `ToolError` to refuse it. */
  aroundTool?(
    call: GuardedCall & { readonly description: string },
    next: () => Promise<unknown>,
    ctx: ToolContext<C>,
  ): unknown;
  /** Told of each event once it is saved, and of whose run it is. What it throws goes to `onError`. */
  onEvent?(event: RunEvent, run: RunIdentity): unknown;
}

/** Runs `work` inside each hook of one kind. */
export function around<Subject, Result>(
  hooks: readonly Hooks[],
  kind: 'aroundAgent' | 'aroundModel' | 'aroundTool',
  subject: Subject,
  ctx: RunContext,
  work: (subject: Subject) => Awaitable<Result>,
): Awaitable<Result> {
  const position = hooks.findIndex((hook) => hook[kind]);
  if (position < 0) return work(subject);
  const next = async (changed?: object): Promise<Result> =>
    around(
      hooks.slice(position + 1),
      kind,
      changed && kind === 'aroundModel' ? { ...subject, ...changed } : subject,
      ctx,
      work,
    );
  return Reflect.apply(hooks[position]![kind]!, hooks[position], [subject, next, ctx]) as Awaitable<Result>;
}
