import type { LoggedEvent } from '../../core/events';
import { addUsage, NO_USAGE, textOf, type Usage } from '../../core/items';
import { type Blame, CUT_REPLY, NO_REPLY, RUN_BLAME } from '../blame';
import { type Call, Calls } from '../calls';
import { newsOf } from '../news';
import type { Draft, PricedEvent } from '../protocol';

type EventOf<Type> = Extract<PricedEvent, { type: Type }>;

interface Span {
  /** The position, among the run's events, of the one that began the step. */
  readonly position: number;
  readonly agent: string;
  /** The delegate call that it happened in, or `''`. */
  readonly thread: string;
  readonly depth: number;
  /** Milliseconds into the run, not counting the time that it was paused. */
  start: number;
  /** Absent while the step is going on. */
  end?: number;
  blame?: Blame;
}

export interface ModelStep extends Span {
  readonly kind: 'model';
  readonly turn: number;
  /** Logged only by a runner with `debug` on. */
  readonly request?: EventOf<'model_requested'>;
  reply?: EventOf<'model_replied'>;
}

export interface ToolStep extends Span, Call {
  readonly kind: 'tool';
  /** A delegate's steps, or a script's calls. */
  readonly steps: Step[];
}

export interface NoteStep extends Span {
  readonly kind: 'input' | 'news' | 'handoff' | 'note' | 'answer' | 'failed';
  readonly title: string;
  readonly text: string;
  readonly artifacts?: readonly string[];
}

export type Step = ModelStep | ToolStep | NoteStep;

/** Turns a run's events into the steps that the page shows: model turns, tool calls and notes. */
export class Timeline {
  readonly steps: Step[] = [];
  length = 0;
  usage = NO_USAGE;
  /** In US dollars. Unknown if any request has no price. */
  cost?: number;
  /** The time of the newest event, on the steps' clock. */
  duration = 0;
  /** The agent that has the conversation. */
  agent?: string;
  /** When the run began, moved later by the length of each pause. */
  private origin?: number;
  private stoppedAt?: number;
  private turns = 0;
  /** Whether the run only makes a call that was set aside. Its first reply and its answer are then made up. */
  private isSideRun = false;
  private readonly calls = new Calls();
  private readonly toolSteps = new Map<string, ToolStep>();
  private readonly asking = new Map<string, ModelStep>();

  /** Every step, with a delegate's after its call. */
  get rows(): Step[] {
    const flatten = (step: Step): Step[] => (step.kind === 'tool' ? [step, ...step.steps.flatMap(flatten)] : [step]);
    return this.steps.flatMap(flatten);
  }

  /** The rows, and after them the replies that are under way with no request logged, as without `debug`. */
  rowsWith(drafts: Readonly<Record<string, Draft>>): Step[] {
    const unlogged = Object.entries(drafts).filter(([thread]) => !this.asking.has(thread));
    const open = unlogged.map(([thread, { agent }], index): Step => {
      const depth = this.calls.depthIn(thread);
      return { kind: 'model', position: -1 - index, turn: this.turns + 1, agent, thread, depth, start: this.duration };
    });
    return [...this.rows, ...open];
  }

  add(event: PricedEvent): void {
    const pausedMs = event.at - (this.stoppedAt ?? event.at);
    this.origin = (this.origin ?? event.at) + pausedMs;
    this.duration = Math.max(this.duration, event.at - this.origin);
    const isStopped = ['run_paused', 'run_failed', 'approval_decided', 'question_answered'].includes(event.type);
    this.stoppedAt = isStopped ? event.at : undefined;
    if (event.type === 'run_failed') this.usage = event.usage;
    else if ('usage' in event && event.usage?.requests) this.addBill(event.usage, event.cost);
    if (!event.delegateCallId) this.agent = event.type === 'handoff' ? event.to : event.agent;
    const call = this.calls.add(event);
    if (event.type === 'run_started') this.isSideRun = event.side !== undefined;
    const isMadeUp = this.isSideRun && !call && !event.delegateCallId && event.type !== 'run_failed';
    if (!isMadeUp) this.addStep(event, call);
    this.length++;
  }

  private addStep(event: PricedEvent, call: Call | undefined): void {
    if (event.type === 'model_requested' || event.type === 'model_replied') this.addTurn(event);
    else if (call) this.addToCall(call, event);
    else this.addNote(event);
  }

  private addBill(usage: Usage, cost: number | undefined): void {
    const before = this.usage.requests ? this.cost : 0;
    this.cost = before === undefined || cost === undefined ? undefined : before + cost;
    this.usage = addUsage(this.usage, usage);
  }

  private addTurn(event: EventOf<'model_requested' | 'model_replied'>): void {
    const thread = event.delegateCallId ?? '';
    const request = event.type === 'model_requested' ? event : undefined;
    if (request) this.abandon(thread);
    const step = this.asking.get(thread) ?? this.push<ModelStep>(event, { kind: 'model', turn: ++this.turns, request });
    if (event.type === 'model_requested') return void this.asking.set(thread, step);
    this.asking.delete(thread);
    step.reply = event;
    step.blame = event.stopped && CUT_REPLY;
    step.end = this.duration;
    step.start = Math.max(0, step.end - event.ms);
  }

  private addToCall(call: Call, event: LoggedEvent): void {
    // The step is the call itself with more fields, so it always shows the call's newest state.
    const step =
      this.toolSteps.get(call.callId) ??
      this.push<ToolStep>(event, Object.assign(call, { kind: 'tool' as const, steps: [] }));
    this.toolSteps.set(call.callId, step);
    if (event.type === 'tool_started') step.start = this.duration;
    if (event.type !== 'tool_finished' && event.type !== 'call_set_aside') return;
    this.abandon(call.callId);
    step.end = step.started ? this.duration : step.start;
  }

  private addNote(event: LoggedEvent): void {
    const note = (kind: NoteStep['kind'], title: string, text: string, more?: Partial<NoteStep>): void =>
      void this.push<NoteStep>(event, { kind, title, text, end: this.duration, ...more });
    switch (event.type) {
      case 'run_started': {
        const news = newsOf(event);
        if (news) return note('news', news.title, news.text);
        return note('input', 'Input', event.input.map(textOf).join('\n'), { artifacts: event.files });
      }
      case 'handoff':
        return note('handoff', 'Handoff', `${event.agent} → ${event.to}`);
      case 'output_rejected':
        return note('note', 'Answer rejected', event.feedback, { blame: RUN_BLAME.invalid_output });
      case 'tools_found':
        return note('note', 'Tools found', event.found.join(', '));
      case 'reply_dropped':
        return note(
          'note',
          'Reply dropped',
          `${event.usage.totalTokens} tokens were paid for a reply that was not kept.`,
        );
      case 'summary_written':
        return note('note', 'Summary written', `It took ${event.usage.totalTokens} tokens.`);
      case 'history_compacted':
        return note('note', 'History compacted', `The model now gets ${event.items.length} items.`);
      case 'history_cleared':
        return note('note', 'Results cleared', 'Old results made way for stubs.', { artifacts: [event.artifact] });
      case 'run_finished':
        return note('answer', 'Answer', event.output);
      case 'run_failed': {
        const blame = RUN_BLAME[event.code];
        this.abandon('');
        return blame.isFailure
          ? note('failed', 'Failed', event.message ?? '', { blame })
          : note('note', 'Stopped', blame.text);
      }
    }
  }

  /** Ends a request that will get no reply. It does not count as a failure, since a later step reports the cause. */
  private abandon(thread: string): void {
    Object.assign(this.asking.get(thread) ?? {}, { end: this.duration, blame: NO_REPLY });
    this.asking.delete(thread);
  }

  private push<S extends Step>({ agent, delegateCallId }: LoggedEvent, own: Omit<S, keyof Span> & Partial<Span>): S {
    const thread = delegateCallId ?? '';
    const span = { position: this.length, agent, thread, depth: this.calls.depthIn(thread), start: this.duration };
    const step = Object.assign(own, span) as S;
    (this.toolSteps.get(thread) ?? this).steps.push(step);
    return step;
  }
}

export function isWaiting(step: Step): step is ToolStep {
  if (step.kind !== 'tool' || step.result || step.decision?.approved === false) return false;
  for (let call: Call | undefined = step; call; call = call.parent) if (call.setAside) return false;
  return step.question ? !step.answer : step.approval !== undefined && !step.decision;
}
