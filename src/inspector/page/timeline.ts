import type { FailureCause, LoggedEvent, RunErrorCode } from '../../core/events';
import { addUsage, type Item, NO_USAGE } from '../../core/items';

type EventOf<Type> = Extract<LoggedEvent, { type: Type }>;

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
  failure?: FailureCause;
}

export interface ModelStep extends Span {
  readonly kind: 'model';
  readonly turn: number;
  /** Logged only by a runner with `debug` on. */
  readonly request?: EventOf<'model_requested'>;
  reply?: EventOf<'model_replied'>;
}

export interface ToolStep extends Span {
  readonly kind: 'tool';
  readonly callId: string;
  readonly name: string;
  readonly written: string;
  repaired?: string;
  started?: boolean;
  approval?: EventOf<'approval_requested'>;
  decision?: EventOf<'approval_decided'>;
  result?: EventOf<'tool_finished'>;
  /** A delegate's steps. */
  readonly steps: Step[];
}

export interface NoteStep extends Span {
  readonly kind: 'input' | 'handoff' | 'note' | 'answer' | 'failed';
  readonly title: string;
  readonly text: string;
  readonly artifacts?: readonly string[];
}

export type Step = ModelStep | ToolStep | NoteStep;

/** The codes that are left out are decisions, or faults of the app around the tools. */
const CAUSES: Partial<Record<RunErrorCode, FailureCause>> = {
  model: 'model',
  truncated: 'model',
  refusal: 'model',
  max_turns: 'model',
  token_budget: 'model',
  invalid_output: 'model',
  store: 'result',
};

/** A run's events, folded into the steps that a person thinks in. */
export class Timeline {
  readonly steps: Step[] = [];
  length = 0;
  usage = NO_USAGE;
  /** The time of the newest event, on the steps' clock. */
  duration = 0;
  private origin?: number;
  private stoppedAt?: number;
  private turns = 0;
  private readonly written = new Map<string, string>();
  private readonly calls = new Map<string, ToolStep>();
  private readonly asking = new Map<string, ModelStep>();

  /** Every step, with a delegate's after its call. */
  get rows(): Step[] {
    const flatten = (step: Step): Step[] => (step.kind === 'tool' ? [step, ...step.steps.flatMap(flatten)] : [step]);
    return this.steps.flatMap(flatten);
  }

  add(event: LoggedEvent): void {
    this.origin = (this.origin ?? event.at) + event.at - (this.stoppedAt ?? event.at);
    this.duration = Math.max(this.duration, event.at - this.origin);
    const isStopped = event.type === 'run_paused' || event.type === 'run_failed' || event.type === 'approval_decided';
    this.stoppedAt = isStopped ? event.at : undefined;
    if ('usage' in event) this.usage = event.type === 'run_failed' ? event.usage : addUsage(this.usage, event.usage);
    if (event.type === 'model_requested' || event.type === 'model_replied') this.addTurn(event);
    else if ('callId' in event) this.addToCall(event);
    else this.addNote(event);
    this.length++;
  }

  private addTurn(event: EventOf<'model_requested' | 'model_replied'>): void {
    const thread = event.delegateCallId ?? '';
    const request = event.type === 'model_requested' ? event : undefined;
    if (request) this.abandon(thread, 'model');
    const step = this.asking.get(thread) ?? this.push<ModelStep>(event, { kind: 'model', turn: ++this.turns, request });
    if (event.type === 'model_requested') return void this.asking.set(thread, step);
    this.asking.delete(thread);
    step.reply = event;
    step.end = this.duration;
    step.start = Math.max(0, step.end - event.ms);
    event.item.calls?.forEach((call, index) => {
      this.written.set(event.callIds[index]!, event.unparsed?.[index] ?? call.arguments);
    });
  }

  private addToCall(event: Extract<LoggedEvent, { callId: string }>): void {
    const { callId } = event;
    if ('toolName' in event && !this.calls.has(callId)) {
      const written = this.written.get(callId) ?? '';
      this.calls.set(
        callId,
        this.push<ToolStep>(event, { kind: 'tool', callId, name: event.toolName, written, steps: [] }),
      );
    }
    const step = this.calls.get(callId)!;
    if (event.type === 'approval_requested') step.approval = event;
    if (event.type === 'approval_decided') step.decision = event;
    if (event.type === 'tool_started')
      Object.assign(step, { started: true, start: this.duration, repaired: event.repaired });
    if (event.type !== 'tool_finished') return;
    this.abandon(callId, 'model');
    Object.assign(step, { result: event, failure: event.failure, end: step.started ? this.duration : step.start });
  }

  private addNote(event: LoggedEvent): void {
    const note = (kind: NoteStep['kind'], title: string, text: string, more?: Partial<NoteStep>): void =>
      void this.push<NoteStep>(event, { kind, title, text, end: this.duration, ...more });
    switch (event.type) {
      case 'run_started':
        return note('input', 'Input', event.input.map(textOfItem).join('\n'), { artifacts: event.files });
      case 'handoff':
        return note('handoff', 'Handoff', `${event.agent} → ${event.to}`);
      case 'output_rejected':
        return note('note', 'Answer rejected', event.feedback, { failure: 'model' });
      case 'history_compacted':
        return note('note', 'History compacted', `The model now gets ${event.items.length} items.`);
      case 'run_finished':
        return note('answer', 'Answer', event.output);
      case 'run_failed': {
        const failure = CAUSES[event.code];
        this.abandon('', failure);
        return note(
          'failed',
          ['aborted', 'cancelled'].includes(event.code) ? 'Stopped' : `Failed: ${event.code}`,
          event.message ?? '',
          {
            failure,
          },
        );
      }
    }
  }

  /** Ends a request that will get no reply. */
  private abandon(thread: string, failure: FailureCause | undefined): void {
    Object.assign(this.asking.get(thread) ?? {}, { end: this.duration, failure });
    this.asking.delete(thread);
  }

  private push<S extends Step>({ agent, delegateCallId }: LoggedEvent, own: Omit<S, keyof Span> & Partial<Span>): S {
    const parent = this.calls.get(delegateCallId ?? '');
    const depth = parent ? parent.depth + 1 : 0;
    const step = {
      position: this.length,
      agent,
      thread: delegateCallId ?? '',
      depth,
      start: this.duration,
      ...own,
    } as S;
    (parent ?? this).steps.push(step);
    return step;
  }
}

export function textOfItem({ content }: Item): string {
  if (typeof content === 'string') return content;
  return content.map((part) => (part.type === 'text' ? part.text : `[${part.type}]`)).join('\n');
}

export function isWaiting(step: Step): step is ToolStep {
  return step.kind === 'tool' && step.approval !== undefined && !step.decision && !step.result;
}
