import { causeOf, type EventBody, type FailureReason, type LoggedEvent, type RunErrorCode } from '../core/events';
import { say } from '../core/prompts';
import type { Call, Conversation, Thread } from './conversation';
import { openCalls } from './decide';

/** The events that end the newest run early, and leave every call with a result. */
export function ending(conversation: Conversation, code: RunErrorCode, message?: string): LoggedEvent[] {
  const { main, run } = conversation;
  const failure = conversation.locate(main, { type: 'run_failed', code, usage: run!.usage, message });
  return [...closing(conversation, main, code), failure];
}

/** Results for all of a thread's open calls, its delegates' first. */
export function closing(conversation: Conversation, thread: Thread, code: RunErrorCode): LoggedEvent[] {
  return openCalls(thread).flatMap((call) => {
    const { callId, toolName, child } = call;
    const [reason, output] = whyUnfinished(call, code === 'superseded', conversation.run!.status === 'paused');
    const body: EventBody = { type: 'tool_finished', callId, toolName, output, failure: causeOf(reason), reason };
    return [...(child ? closing(conversation, child, code) : []), conversation.locate(thread, body)];
  });
}

function whyUnfinished(call: Call, isSuperseded: boolean, isPaused: boolean): [FailureReason, string] {
  const { child, started, approval, decision } = call;
  if (isSuperseded && approval && !decision) return ['declined', say.declined];
  if (isSuperseded && child && isPaused) return ['declined', say.declinedInside];
  if (decision?.approved === false) return ['rejected', say.rejected(decision.reason)];
  return started ? ['interrupted', say.interrupted] : ['not_run', say.notRun];
}
