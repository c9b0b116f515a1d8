import { causeOf, type EventBody, type FailureReason, type LoggedEvent, type RunErrorCode } from '../core/events';
import { say } from '../core/prompts';
import type { Conversation } from './conversation';
import type { Call, EventOf, Thread } from './thread';
import { openCalls } from './decide';
import { MAX_OUTSTANDING } from './outstanding';

/** The events that end the newest run early, and leave every call with a result. */
export function ending(
  conversation: Conversation,
  code: RunErrorCode,
  more?: Pick<EventOf<'run_failed'>, 'message' | 'refused' | 'withdrawn'>,
): LoggedEvent[] {
  const { main, run } = conversation;
  const failure = conversation.locate(main, { type: 'run_failed', code, usage: run!.usage, ...more });
  return [...closing(conversation, main, code), failure];
}

/** Results for all of a thread's open calls, its delegates' first. */
export function closing(conversation: Conversation, thread: Thread, code: RunErrorCode): LoggedEvent[] {
  return openCalls(thread).flatMap((call) => closeCall(conversation, thread, call, code));
}

/** @param isOverLimit It would have been set aside, had there been room. */
export function closeCall(
  conversation: Conversation,
  thread: Thread,
  call: Call,
  code: RunErrorCode,
  isOverLimit = false,
): LoggedEvent[] {
  const { callId, toolName, child } = call;
  const [reason, why]: [FailureReason, string] = isOverLimit
    ? ['limit', say.tooMuchOutstanding(MAX_OUTSTANDING)]
    : whyUnfinished(call, code === 'superseded', conversation.run!.status === 'paused');
  const output = child?.script ? `${say.scriptStopped} ${say.scriptWrites(writesOf(child))}` : why;
  const body: EventBody = { type: 'tool_finished', callId, toolName, output, failure: causeOf(reason), reason };
  return [...(child ? closing(conversation, child, code) : []), conversation.locate(thread, body)];
}

/** The calls of a script that started and may have changed something. */
export function writesOf({ script, calls }: Thread): Parameters<typeof say.scriptWrites>[0] {
  return script!.writes.map(({ callId, toolName }) => {
    const { written, result } = calls.get(callId)!;
    return { toolName, arguments: written, output: result?.content };
  });
}

function whyUnfinished(call: Call, isSuperseded: boolean, isPaused: boolean): [FailureReason, string] {
  const { child, started, approval, decision, question, answer } = call;
  if (decision?.expired) return ['expired', say.expired];
  if (question && decision?.approved === false) return ['rejected', say.dismissed(decision.reason)];
  if (answer) return ['not_run', say.answeredLate(JSON.stringify(answer.value))];
  if (isSuperseded && question) return ['declined', say.unanswered];
  if (isSuperseded && approval && !decision) return ['declined', say.declined];
  if (isSuperseded && child && isPaused) return ['declined', say.declinedInside];
  if (decision?.approved === false) return ['rejected', say.rejected(decision.reason)];
  return started ? ['interrupted', say.interrupted] : ['not_run', say.notRun];
}
