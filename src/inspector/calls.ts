import type { RunEvent } from '../core/events';
import { type Blame, CALL_BLAME, CLOSED_BY_FAILURE, DELEGATE_BLAME, RUN_BLAME, SCRIPT_BLAME } from './blame';

type EventOf<Type> = Extract<RunEvent, { type: Type }>;

/** What the events so far say about one tool call. */
export interface Call {
  readonly callId: string;
  readonly name: string;
  /** The arguments as the model, or its script, wrote them. */
  readonly written: string;
  /** The arguments that count: those after any edit and repair. */
  arguments: string;
  repaired?: string;
  /** The delegate or script call that made this one. */
  readonly parent?: Call;
  readonly depth: number;
  /** Set if this call makes calls of its own. */
  nested?: 'delegate' | 'script';
  started?: boolean;
  approval?: EventOf<'approval_requested'>;
  decision?: EventOf<'approval_decided'>;
  question?: EventOf<'question_asked'>;
  answer?: EventOf<'question_answered'>;
  /** The conversation went on without its result. The rest is in the call's side run. */
  setAside?: EventOf<'call_set_aside'>;
  result?: EventOf<'tool_finished'>;
  blame?: Blame;
}

/** Rebuilds tool calls from events, for the inspector's timeline, its search and the terminal chat. */
export class Calls {
  private readonly calls = new Map<string, Call>();
  private readonly written = new Map<string, string>();

  get all(): Call[] {
    return [...this.calls.values()];
  }

  /** How many delegates and scripts enclose the events that have this `delegateCallId`. */
  depthIn(delegateCallId: string | undefined): number {
    return (this.calls.get(delegateCallId ?? '')?.depth ?? -1) + 1;
  }

  /** Takes events in order, and gives the call that this one is about, if any. */
  add(event: RunEvent): Call | undefined {
    if (event.type === 'model_replied') {
      event.item.calls?.forEach((call, index) => {
        this.written.set(event.callIds[index]!, event.unparsed?.[index] ?? call.arguments);
      });
    }
    if (event.type === 'run_failed' && RUN_BLAME[event.code].isFailure) {
      // Nobody stopped these calls: the run closed them when it failed.
      for (const call of this.calls.values())
        if (call.result?.runId === event.runId && call.result.reason === 'interrupted') call.blame = CLOSED_BY_FAILURE;
    }
    if (!('callId' in event) || event.type === 'arguments_delta') return undefined;
    const call = this.calls.get(event.callId) ?? ('toolName' in event ? this.open(event) : undefined);
    if (call) this.update(call, event);
    return call;
  }

  private open(event: Extract<RunEvent, { toolName: string }>): Call {
    const { callId, toolName: name, delegateCallId } = event;
    const given = 'arguments' in event ? event.arguments : '';
    const written = this.written.get(callId) ?? (typeof given === 'string' ? given : JSON.stringify(given));
    const parent = this.calls.get(delegateCallId ?? '');
    const call = { callId, name, written, arguments: written, parent, depth: this.depthIn(delegateCallId) };
    this.calls.set(callId, call);
    return call;
  }

  private update(call: Call, event: RunEvent): void {
    if (event.type === 'approval_requested') call.approval = event;
    if (event.type === 'question_asked') call.question = event;
    if (event.type === 'question_answered') call.answer = event;
    if (event.type === 'call_set_aside') call.setAside = event;
    if (event.type === 'delegate_started') call.nested = 'delegate';
    if (event.type === 'script_started') call.nested = 'script';
    if (event.type === 'approval_decided') {
      call.decision = event;
      call.arguments = event.edited?.written ?? call.arguments;
    }
    if (event.type === 'tool_started') {
      call.started = true;
      call.repaired = event.repaired;
      call.arguments = event.repaired ?? event.arguments;
    }
    if (event.type === 'tool_finished') {
      call.result = event;
      call.blame = this.blameOf(call, event);
    }
  }

  private blameOf(call: Call, { failure, reason, output }: EventOf<'tool_finished'>): Blame | undefined {
    if (call.nested === 'delegate' && reason === 'exception') return DELEGATE_BLAME;
    if (call.nested !== 'script' || reason !== 'tool_error') return failure && CALL_BLAME[reason ?? failure];
    // A failed call throws inside the script. If the script does not catch that, its own error quotes the call's.
    const error = firstLine(output);
    const cause = this.all.findLast(
      ({ parent, result }) => parent === call && result?.failure && error.includes(firstLine(result.output)),
    );
    if (!cause) return SCRIPT_BLAME;
    const text = `The script ended because its call of ${cause.name} gave no result. ${cause.blame!.text}`;
    return { label: cause.blame!.label, text, isFailure: false };
  }
}

function firstLine(text: string): string {
  return text.slice(0, 1000).split('\n')[0]!.trim();
}
