import type { Approval, EventBody, LoggedEvent } from '../core/events';
import { say } from '../core/prompts';
import { normalizeArguments } from '../schema/parse';
import type { Conversation } from './conversation';
import { openCalls, waitsOf } from './decide';
import { closeCall, ending } from './ending';
import type { Journal } from './journal';
import { LostLeaseError } from './lease';
import { MAX_OUTSTANDING, referenceOf, sideRunIdOf, withRequests } from './outstanding';
import type { Store } from './store';
import type { Call } from './thread';

/* How a new turn gets past a run that is paused, or whose process has died. */

/** Says whether a new turn declines a call that waits for a decision or an answer. */
export type Declines = (wait: Approval) => boolean;

/** A user's message declines what is the user's to decide: all of it, or only the calls with these ids. */
export function declinedByUser(callIds?: readonly string[]): Declines {
  return ({ from, callId }) => from !== 'app' && (callIds?.includes(callId) ?? true);
}

/**
 * Ends or sets aside the session's unfinished run so that a new turn can begin, and says whether there was one. Its
 * waiting calls are declined or set aside, and its other open calls never run. If no call is set aside, the run fails
 * as `superseded`.
 */
export async function overtake(journal: Journal, getRun: Store['getRun'], declines: Declines): Promise<boolean> {
  const { conversation } = journal;
  const { main, run, outstanding } = conversation;
  if (run?.status !== 'running' && run?.status !== 'paused') return false;
  const record = await getRun(run.start.runId);
  // The session has just been deleted.
  if (!record) throw new LostLeaseError();
  journal.continueRun(record);
  const waiting = openCalls(main).filter((call) => !openRequestsOf(call).every(declines));
  const kept = waiting.slice(0, Math.max(0, MAX_OUTSTANDING - outstanding.length));
  // A delegate or a script can wait for the app and for the user at once.
  const declined = kept.flatMap(waitsOf).filter(declines);
  const rejection = ({ callId }: Approval): LoggedEvent =>
    conversation.locate(main, { type: 'approval_decided', callId, approved: false, reason: say.movedOn });
  if (declined.length) await journal.append(declined.map(rejection));

  const events = openCalls(main).flatMap((call) => {
    if (kept.includes(call)) return conversation.locate(main, settingAside(call, requestsOf(call)));
    return closeCall(conversation, main, call, 'superseded', waiting.includes(call));
  });
  await journal.append([...events, lastEvent(conversation, kept.length > 0)]);
  return true;
}

/** What a call waits for. An approval that the app gave while an earlier call waited counts too, so that it is not lost. */
function openRequestsOf(call: Call): Approval[] {
  const { approval, unedited, decision, started } = call;
  const isApprovedByApp = (unedited?.approval ?? approval)?.from === 'app' && decision?.approved && !started;
  return isApprovedByApp ? [{ ...approval!, from: 'app' }] : waitsOf(call);
}

/** A delegate or a script also counts itself, since a second copy would repeat its earlier work. */
function requestsOf(call: Call): Approval[] {
  const { callId, toolName, written, repaired = written, child } = call;
  const open = openRequestsOf(call);
  if (!child) return open;
  const args = JSON.parse(normalizeArguments(repaired)) as Approval['arguments'];
  return [...open, { callId, toolName, arguments: args, expiresAt: open[0]?.expiresAt }];
}

function lastEvent(conversation: Conversation, isOvertaken: boolean): LoggedEvent {
  const { main } = conversation;
  return isOvertaken
    ? conversation.locate(main, { type: 'run_overtaken' })
    : ending(conversation, 'superseded').at(-1)!;
}

/** @param requests What the model must not ask for again while this call is set aside. */
export function settingAside(
  { callId, toolName, written }: Call,
  requests: readonly Approval[],
  isBackground?: true,
): EventBody {
  const runId = sideRunIdOf(callId);
  const output = (isBackground ? say.underWay : say.waiting)(referenceOf(runId));
  const outstanding = withRequests({ runId, summary: say.call(toolName, written) }, requests);
  return { type: 'call_set_aside', callId, toolName, output, isBackground, outstanding };
}
