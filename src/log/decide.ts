import type { Approval } from '../core/events';
import type { Call, Thread } from './conversation';

export type Step =
  | { readonly kind: 'callModel' }
  | { readonly kind: 'callTools'; readonly calls: readonly Call[] }
  | { readonly kind: 'handOff'; readonly to: string }
  | { readonly kind: 'answer'; readonly text: string }
  | { readonly kind: 'pause' }
  | { readonly kind: 'stop' };

/** Names a thread's next step. Pure: it does not matter which process asks, or how long after. */
export function decide(thread: Thread): Step {
  const { answer, final, transfer, unanswered } = thread.progress;
  if (answer) return { kind: 'stop' };
  if (unanswered) {
    const calls = openCalls(thread);
    return isWaiting(calls[0]!) ? { kind: 'pause' } : { kind: 'callTools', calls };
  }
  if (final !== undefined) return { kind: 'answer', text: final };
  return transfer === undefined ? { kind: 'callModel' } : { kind: 'handOff', to: transfer };
}

export function openCalls(thread: Thread): Call[] {
  return [...thread.calls.values()].filter((call) => call.result === undefined);
}

/** Whether the call, or the delegate that it started, can go no further without a person. */
export function isWaiting(call: Call): boolean {
  return call.child ? decide(call.child).kind === 'pause' : call.approval !== undefined && !call.decision;
}

export function pendingApprovals(thread: Thread): Approval[] {
  return openCalls(thread).flatMap(({ child, approval, decision }) => {
    if (child) return pendingApprovals(child);
    if (!approval || decision) return [];
    return [{ callId: approval.callId, toolName: approval.toolName, arguments: approval.arguments }];
  });
}
