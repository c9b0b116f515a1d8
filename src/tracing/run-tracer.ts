import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import { ModelError } from '../core/errors';
import type { RunEvent } from '../core/events';
import { addUsage, NO_USAGE, type ToolCall, type Usage } from '../core/items';
import { respondInTime } from '../model/idle';
import type { Model, ModelReply, ModelRequest } from '../model/model';
import { toModel } from '../providers/choose';
import { Fallback } from '../providers/fallback';
import { memberOf } from '../run/active-agent';
import { guardrailsOf } from '../run/guard';
import type { Hooks } from '../run/hooks';
import { RunError } from '../run/result';
import type { Run } from '../run/run';
import type { RunContext, ToolContext } from '../tool/context';
import { idAttributes, modelAttributes, requestAttributes, usageAttributes } from './attributes';
import { finishReason, inputMessages, outputMessages } from './messages';

export type OpenTelemetryApi = typeof import('@opentelemetry/api');
type ToolFinished = Extract<RunEvent, { type: 'tool_finished' }>;

/** A span, and the context that its children start in. */
interface OpenSpan {
  readonly span: Span;
  readonly childContext: Context;
}

/** The span of one agent, which lasts until it answers, hands off or pauses. */
interface AgentSpan extends OpenSpan {
  usage: Usage;
  /** The calls in the model's last reply, by `callId`. */
  readonly requested: Map<string, ToolCall>;
  /** The calls that have started and have no result yet. */
  readonly running: Map<string, OpenSpan>;
}

/**
 * The spans of one run. Each is given its parent explicitly, so they nest even if no context manager is registered.
 * Instructions and error messages are never recorded, since they may quote the context or hold secrets.
 */
export class RunTracer implements Hooks {
  private readonly tracer: Tracer;
  /** Each thread's current agent, by the call that started the thread. A script uses the agent that called it. */
  private readonly agentSpans = new Map<string | undefined, AgentSpan>();
  /** The parent context for each thread's agent spans. */
  private readonly parents = new Map<string | undefined, Context>();
  private ids?: Attributes;

  constructor(
    private readonly api: OpenTelemetryApi,
    private readonly recordsContent: boolean,
  ) {
    this.tracer = api.trace.getTracer('toolhand');
  }

  async aroundAgent({ model }: { readonly model: Model }, next: () => Promise<void>, ctx: RunContext): Promise<void> {
    this.ids ??= idAttributes(ctx);
    const thread = ctx.thread.delegateCallId;
    const parent = this.parents.get(thread) ?? this.api.context.active();
    const opened = this.open('invoke_agent', ctx.agentName, parent, {
      ...modelAttributes(model),
      'gen_ai.agent.name': ctx.agentName,
    });
    const agent: AgentSpan = { ...opened, usage: NO_USAGE, requested: new Map(), running: new Map() };
    this.agentSpans.set(thread, agent);
    // If the run has no parent span, later agents nest under the first, so that a handoff stays in the same trace.
    if (!this.api.trace.getSpan(parent)) this.parents.set(thread, opened.childContext);
    await this.within(opened, () =>
      next().finally(() => {
        // A delegate that is waiting for an approval gets no result in this run, so its span ends here.
        for (const { span } of agent.running.values()) span.end();
        agent.running.clear();
        opened.span.setAttributes(usageAttributes(agent.usage));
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
    const ask = (member: Model, asked: ModelRequest): Promise<ModelReply> =>
      this.chat(member, asked, ctx, (changes) => respondInTime(member, { ...asked, ...changes }));
    return next({ model: new Fallback(model.members, ask) });
  }

  private chat(
    model: Model,
    request: ModelRequest,
    ctx: RunContext,
    next: (changes: Pick<ModelRequest, 'onSpent'>) => Promise<ModelReply>,
  ): Promise<ModelReply> {
    const agent = this.agentSpans.get(ctx.thread.delegateCallId)!;
    const opened = this.open('chat', model.name, agent.childContext, {
      ...modelAttributes(model),
      ...requestAttributes(model, request),
    });
    const { span } = opened;
    this.recordContent(span, 'gen_ai.input.messages', () => inputMessages(request.items));
    let total = NO_USAGE;
    const count = (usage: Partial<Usage> | undefined): void => {
      agent.usage = addUsage(agent.usage, usage);
      if (!usage) return;
      total = addUsage(total, usage);
      span.setAttributes(usageAttributes(total));
    };
    const onSpent: ModelRequest['onSpent'] = (spent) => {
      count(spent.usage);
      request.onSpent?.(spent);
    };
    return this.within(opened, async () => {
      const reply = await next({ onSpent });
      count(reply.usage);
      span.setAttributes({
        'gen_ai.response.id': reply.id,
        'gen_ai.response.model': reply.model,
        'gen_ai.response.finish_reasons': [finishReason(reply)],
      });
      this.recordContent(span, 'gen_ai.output.messages', () =>
        outputMessages(hasOutputGuardrails(ctx) ? { ...reply, text: '' } : reply),
      );
      return reply;
    });
  }

  /** The span ends on `tool_finished`, because only that event reports a timeout or a result that could not be saved. */
  aroundTool(
    { callId, description }: { readonly callId: string; readonly description: string },
    next: () => Promise<unknown>,
    ctx: ToolContext,
  ): unknown {
    const agent = this.agentSpans.get(ctx.thread.delegateCallId)!;
    const call = { id: ctx.toolCallId, name: ctx.toolName, arguments: ctx.toolArguments };
    const opened = this.openCall(parentSpanOf(agent, callId, ctx.call.host.parent?.record.callId), call);
    opened.span.setAttribute('gen_ai.tool.description', description);
    // A call made from inside another call has no events, so its span ends when it returns.
    if (ctx.call.host.parent) return this.within(opened, next);
    agent.running.set(callId, opened);
    this.parents.set(callId, opened.childContext);
    this.agentSpans.set(callId, agent);
    return this.api.context.with(opened.childContext, next);
  }

  onEvent(event: RunEvent): void {
    const agent = this.agentSpans.get(event.delegateCallId);
    if (!agent) return;
    if (event.type === 'model_replied') {
      agent.requested.clear();
      event.item.calls?.forEach((call, index) =>
        agent.requested.set(event.callIds[index]!, { ...call, arguments: event.unparsed?.[index] ?? call.arguments }),
      );
    } else if (event.type === 'script_called') {
      agent.requested.set(event.callId, { id: event.callId, name: event.toolName, arguments: event.arguments });
    } else if (event.type === 'question_asked') {
      agent.span.addEvent('toolhand.question_asked', { 'gen_ai.tool.name': event.toolName });
      this.release(agent, event.callId)?.span.end();
    } else if (event.type === 'approval_requested') {
      agent.span.addEvent('toolhand.approval_requested', { 'gen_ai.tool.name': event.toolName });
    } else if (event.type === 'tool_error') {
      agent.running.get(event.callId)?.span.setAttribute('toolhand.error.reference', event.reference);
    } else if (event.type === 'tool_finished') this.endCall(agent, event);
  }

  /** A call that was refused never reached `aroundTool`, so its span starts here too. */
  private endCall(agent: AgentSpan, { callId, toolName, output, failure }: ToolFinished): void {
    const { span } =
      this.release(agent, callId) ??
      this.openCall(parentSpanOf(agent, callId), agent.requested.get(callId) ?? { name: toolName });
    this.recordContent(span, 'gen_ai.tool.call.result', () => output);
    if (failure) this.fail(span, failure);
    span.end();
  }

  private release({ running }: AgentSpan, callId: string): OpenSpan | undefined {
    const opened = running.get(callId);
    for (const map of [running, this.parents, this.agentSpans]) map.delete(callId);
    return opened;
  }

  private openCall(parent: OpenSpan, call: Partial<ToolCall> & { readonly name: string }): OpenSpan {
    // A model can make up a name of any length.
    const name = call.name.slice(0, 64);
    const opened = this.open('execute_tool', name, parent.childContext, {
      'gen_ai.tool.name': name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': call.id,
    });
    this.recordContent(opened.span, 'gen_ai.tool.call.arguments', () => call.arguments);
    return opened;
  }

  private open(operation: string, subject: string, parent: Context, more: Attributes): OpenSpan {
    const { SpanKind, trace } = this.api;
    const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const attributes = { 'gen_ai.operation.name': operation, ...this.ids, ...more };
    const span = this.tracer.startSpan(`${operation} ${subject}`, { kind, attributes }, parent);
    return { span, childContext: trace.setSpan(parent, span) };
  }

  private async within<T>({ span, childContext }: OpenSpan, work: () => Promise<T>): Promise<T> {
    try {
      return await this.api.context.with(childContext, work);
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

  private recordContent(span: Span, name: string, content: () => string | undefined): void {
    if (this.recordsContent && span.isRecording()) span.setAttributes({ [name]: content() });
  }
}

/** A call's parent span: the call or script that made it, or else its agent. A script's calls have ids like `SCRIPT.1`. */
function parentSpanOf(agent: AgentSpan, callId: string, parentId = callId.slice(0, callId.lastIndexOf('.'))): OpenSpan {
  return agent.running.get(parentId) ?? agent;
}

function errorType(error: unknown): string {
  if (error instanceof RunError) return error.code;
  return String((error instanceof ModelError && error.status) || ((error as Error | undefined)?.name ?? '_OTHER'));
}

/** A request's span ends before the output guardrails have seen its text, which they may block or replace. */
function hasOutputGuardrails({ environment, agentName }: RunContext): boolean {
  const run = environment as Run;
  return guardrailsOf('output', run.setup.entry, memberOf(run, agentName)).length > 0;
}
