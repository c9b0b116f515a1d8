import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import { ModelError } from '../core/errors';
import type { RunEvent } from '../core/events';
import { addUsage, NO_USAGE, type ToolCall, type Usage } from '../core/items';
import type { Model, ModelReply, ModelRequest } from '../model/model';
import { toModel } from '../providers/choose';
import { Fallback } from '../providers/fallback';
import { memberOf } from '../run/active-agent';
import { guardrailsOf } from '../run/guard';
import type { Hooks } from '../run/hooks';
import { RunError } from '../run/result';
import type { Run } from '../run/run';
import type { RunContext, ToolContext } from '../tool/context';
import { identityOf, requestOf, usageOf } from './attributes';
import { finishReason, inputMessages, outputMessages } from './messages';

export type Api = typeof import('@opentelemetry/api');
type Finished = Extract<RunEvent, { type: 'tool_finished' }>;

/** A span, and the context that its children start in. */
interface Opened {
  readonly span: Span;
  readonly inside: Context;
}

/** One agent's stretch of work. */
interface Stretch extends Opened {
  usage: Usage;
  /** The calls of its last reply, by our own ids. */
  readonly asked: Map<string, ToolCall>;
  /** Its calls that have started and have no result yet. */
  readonly running: Map<string, Opened>;
}

/**
 * The spans of one run. Parents are passed by hand, so that spans nest even where no context manager is registered.
 * Instructions and error messages are never recorded, since they may quote the context or hold secrets.
 */
export class RunTracer implements Hooks {
  private readonly tracer: Tracer;
  /** The latest stretch of each thread, by the call that delegated it. A script's thread has its caller's. */
  private readonly stretches = new Map<string | undefined, Stretch>();
  /** What the agents of each thread start in. */
  private readonly parents = new Map<string | undefined, Context>();

  constructor(
    private readonly api: Api,
    private readonly content: boolean,
  ) {
    this.tracer = api.trace.getTracer('toolhand');
  }

  async aroundAgent({ model }: { readonly model: Model }, next: () => Promise<void>, ctx: RunContext): Promise<void> {
    const thread = threadOf(ctx);
    const parent = this.parents.get(thread) ?? this.api.context.active();
    const opened = this.open('invoke_agent', ctx.agentName, parent, {
      ...identityOf(model, ctx),
      'gen_ai.agent.name': ctx.agentName,
      'toolhand.run.id': ctx.runId,
    });
    const stretch: Stretch = { ...opened, usage: NO_USAGE, asked: new Map(), running: new Map() };
    this.stretches.set(thread, stretch);
    // With no span around the run, the first agent's stands in, so that a handoff stays in the same trace.
    if (!this.api.trace.getSpan(parent)) this.parents.set(thread, opened.inside);
    await this.within(opened, () =>
      next().finally(() => {
        // A delegate that waits for an approval has no result.
        for (const { span } of stretch.running.values()) span.end();
        stretch.running.clear();
        opened.span.setAttributes(usageOf(stretch.usage));
      }),
    );
  }

  /** Each model that a fallback asks gets a span of its own. */
  traceRequest(
    request: ModelRequest & { readonly model: Model },
    next: (changes: Partial<typeof request>) => Promise<ModelReply>,
    ctx: RunContext,
  ): Promise<ModelReply> {
    const model = toModel(request.model);
    if (!(model instanceof Fallback)) return this.chat(model, request, ctx, next);
    const members = model.members.map((member): Model => ({
      name: member.name,
      provider: member.provider,
      respond: (asked) => this.chat(member, asked, ctx, (changes) => member.respond({ ...asked, ...changes })),
    }));
    return next({ model: new Fallback(members) });
  }

  private chat(
    model: Model,
    request: ModelRequest,
    ctx: RunContext,
    next: (changes: Pick<ModelRequest, 'onSpent'>) => Promise<ModelReply>,
  ): Promise<ModelReply> {
    const stretch = this.stretches.get(threadOf(ctx))!;
    const opened = this.open('chat', model.name, stretch.inside, {
      ...identityOf(model, ctx),
      ...requestOf(model, request),
    });
    const { span } = opened;
    this.record(span, 'gen_ai.input.messages', () => inputMessages(request.items));
    let total: Usage | undefined;
    const count = (usage: Partial<Usage> | undefined): void => {
      stretch.usage = addUsage(stretch.usage, usage);
      if (usage) span.setAttributes(usageOf((total = addUsage(total ?? NO_USAGE, usage))));
    };
    return this.within(opened, async () => {
      const reply = await next({ onSpent: (spent) => (count(spent.usage), request.onSpent?.(spent)) });
      count(reply.usage);
      span.setAttributes({
        'gen_ai.response.id': reply.id,
        'gen_ai.response.model': reply.model,
        'gen_ai.response.finish_reasons': [finishReason(reply)],
      });
      this.record(span, 'gen_ai.output.messages', () =>
        outputMessages(isGuarded(ctx) ? { ...reply, text: '' } : reply),
      );
      return reply;
    });
  }

  /** The span ends with the logged result, which alone tells of a timeout or of a result that could not be saved. */
  aroundTool(
    { callId, description }: { readonly callId: string; readonly description: string },
    next: () => Promise<unknown>,
    ctx: ToolContext,
  ): unknown {
    const stretch = this.stretches.get(threadOf(ctx))!;
    const call = { id: ctx.toolCallId, name: ctx.toolName, arguments: ctx.toolArguments };
    const opened = this.openCall(callerOf(stretch, callId, ctx.call.host.parent?.record.callId), call);
    opened.span.setAttribute('gen_ai.tool.description', description);
    // A call that another call makes is not logged.
    if (ctx.call.host.parent) return this.within(opened, next);
    stretch.running.set(callId, opened);
    this.parents.set(callId, opened.inside);
    this.stretches.set(callId, stretch);
    return this.api.context.with(opened.inside, next);
  }

  onEvent(event: RunEvent): void {
    const stretch = this.stretches.get(event.delegateCallId);
    if (!stretch) return;
    if (event.type === 'model_replied') {
      stretch.asked.clear();
      event.item.calls?.forEach((call, index) =>
        stretch.asked.set(event.callIds[index]!, { ...call, arguments: event.unparsed?.[index] ?? call.arguments }),
      );
    } else if (event.type === 'script_called') {
      stretch.asked.set(event.callId, { id: event.callId, name: event.toolName, arguments: event.arguments });
    } else if (event.type === 'question_asked') {
      stretch.span.addEvent('toolhand.question_asked', { 'gen_ai.tool.name': event.toolName });
      this.release(stretch, event.callId)?.span.end();
    } else if (event.type === 'approval_requested') {
      stretch.span.addEvent('toolhand.approval_requested', { 'gen_ai.tool.name': event.toolName });
    } else if (event.type === 'tool_error') {
      stretch.running.get(event.callId)?.span.setAttribute('toolhand.error.reference', event.reference);
    } else if (event.type === 'tool_finished') this.endCall(stretch, event);
  }

  /** A call that was refused before it ran gets its span only now. */
  private endCall(stretch: Stretch, { callId, toolName, output, failure }: Finished): void {
    const { span } =
      this.release(stretch, callId) ??
      this.openCall(callerOf(stretch, callId), stretch.asked.get(callId) ?? { name: toolName });
    this.record(span, 'gen_ai.tool.call.result', () => output);
    if (failure) this.fail(span, failure);
    span.end();
  }

  private release({ running }: Stretch, callId: string): Opened | undefined {
    const opened = running.get(callId);
    for (const map of [running, this.parents, this.stretches]) map.delete(callId);
    return opened;
  }

  private openCall(parent: Opened, call: Partial<ToolCall> & { readonly name: string }): Opened {
    // A model can make up a name of any length.
    const name = call.name.slice(0, 64);
    const opened = this.open('execute_tool', name, parent.inside, {
      'gen_ai.tool.name': name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': call.id,
    });
    this.record(opened.span, 'gen_ai.tool.call.arguments', () => call.arguments);
    return opened;
  }

  private open(operation: string, subject: string, parent: Context, more: Attributes): Opened {
    const { SpanKind, trace } = this.api;
    const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const attributes = { 'gen_ai.operation.name': operation, ...more };
    const span = this.tracer.startSpan(`${operation} ${subject}`, { kind, attributes }, parent);
    return { span, inside: trace.setSpan(parent, span) };
  }

  private async within<T>({ span, inside }: Opened, work: () => Promise<T>): Promise<T> {
    try {
      return await this.api.context.with(inside, work);
    } catch (error) {
      this.fail(span, errorType(error));
      throw error;
    } finally {
      span.end();
    }
  }

  private fail(span: Span, type: string): void {
    span.setAttribute('error.type', type).setStatus({ code: this.api.SpanStatusCode.ERROR });
  }

  private record(span: Span, name: string, content: () => string | undefined): void {
    if (this.content && span.isRecording()) span.setAttributes({ [name]: content() });
  }
}

function threadOf({ thread }: RunContext): string | undefined {
  return thread.delegateCallId;
}

/** What a call nests under: the call that made it, the script whose id its own extends, or else its agent. */
function callerOf(stretch: Stretch, callId: string, parentId = callId.slice(0, callId.lastIndexOf('.'))): Opened {
  return stretch.running.get(parentId) ?? stretch;
}

function errorType(error: unknown): string {
  if (error instanceof RunError) return error.code;
  return String((error instanceof ModelError && error.status) || ((error as Error | undefined)?.name ?? '_OTHER'));
}

/** A request's span ends before the output guardrails have seen its text, which they may block or replace. */
function isGuarded({ environment, agentName }: RunContext): boolean {
  const run = environment as Run;
  return guardrailsOf('output', run.setup.entry, memberOf(run, agentName)).length > 0;
}
