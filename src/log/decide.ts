import type { Approval, OpenQuestion } from '../core/events';
import type { Call, Thread } from './thread';

export type Step =
  | { readonly kind: 'callModel' }
  | { readonly kind: 'callTools'; readonly calls: readonly Call[] }
  | { readonly kind: 'handOff'; readonly to: string }
  | { readonly kind: 'answer'; readonly text: string }
  | { readonly kind: 'endSideRun' }
  | { readonly kind: 'pause' }
  | { readonly kind: 'stop' };

/** Names a thread's next step. Pure: it does not matter which process asks, or how long after. */
export function decide(thread: Thread): Step {
  const { answer, final, transfer, unanswered, isSide } = thread.progress;
  if (answer) return { kind: 'stop' };
  if (unanswered) {
    const calls = openCalls(thread);
    return isWaiting(calls[0]!) ? { kind: 'pause' } : { kind: 'callTools', calls };
  }
  if (isSide) return { kind: 'endSideRun' };
  if (final !== undefined) return { kind: 'answer', text: final };
  return transfer === undefined ? { kind: 'callModel' } : { kind: 'handOff', to: transfer };
}

export function openCalls(thread: Thread): Call[] {
  return [...thread.calls.values()].filter((call) => call.result === undefined);
}

/** Whether the call, or the delegate that it started, can go no further without a person. */
export function isWaiting(call: Call): boolean {
  const { child, question, answer, approval, decision } = call;
  if (child) return decide(child).kind === 'pause';
  return question ? !answer && decision?.approved !== false : approval !== undefined && !decision;
}

/** What a thread and its delegates wait for. */
export function pending(thread: Thread): { approvals: Approval[]; questions: OpenQuestion[] } {
  const calls = waitingCalls(thread);
  return {
    approvals: calls.flatMap(({ approval, question }) => (approval && !question ? shown(approval) : [])),
    questions: calls.flatMap(({ question }) => (question ? { ...shown(question), schema: question.schema } : [])),
  };
}

export function waitingCalls(thread: Thread): Call[] {
  return openCalls(thread).flatMap(waitingIn);
}

function waitingIn(call: Call): Call[] {
  if (call.child) return waitingCalls(call.child);
  return isWaiting(call) ? [call] : [];
}

/** The approvals and questions that a call waits for, itself or deep inside. */
export function waitsOf(call: Call): Approval[] {
  return waitingIn(call).map(({ question, approval }) => (question ?? approval)!);
}

function shown({ callId, toolName, arguments: args, from, details, expiresAt }: Approval): Approval {
  return {
    callId,
    toolName,
    arguments: args,
    ...(from && { from }),
    ...(details !== undefined && { details }),
    ...(expiresAt !== undefined && { expiresAt }),
  };
}
