import type { Approval, CallOutcome, Outstanding } from '../core/events';
import { digest, newCallId } from '../core/ids';
import { isViewable, type Item, type ToolResultItem } from '../core/items';
import { say } from '../core/prompts';

/* What a session has outstanding: calls that are set aside, and turns that its tools have scheduled. */

/** The most calls that one session may have set aside and turns that its tools may have scheduled, together. */
export const MAX_OUTSTANDING = 50;

/** After this many turns in a row that no user sent, a tool can cause no further one. */
const MAX_STREAK = 50;

/** The name of the tool with which the model withdraws something. */
export const WITHDRAW_TOOL = 'cancelPending';

/** A call that is set aside goes on in a side run: a run with a log of its own, which has only that call to make. */
export function sideRunIdOf(callId: string): string {
  return `${callId}:call`;
}

/** The turn that tells the agent how a side run's call ended. */
export function outcomeRunIdOf(sideRunId: string): string {
  return `${sideRunId}:outcome`;
}

/** The short id by which the model knows something that is outstanding. */
export function referenceOf(runId: string): string {
  return digest(runId).replace(/[-_]/g, '').slice(0, 6);
}

/** Equal for two calls that would do the same. */
export function callDigest({ toolName, arguments: args }: Pick<Approval, 'toolName' | 'arguments'>): string {
  return digest(JSON.stringify([toolName, args]));
}

/** The entry, with more calls that the model must not make again. */
export function withRequests(entry: Outstanding, requests: readonly Approval[]): Outstanding {
  const added = requests.map((request) => ({ digest: callDigest(request), expiresAt: request.expiresAt }));
  const earlier = entry.calls?.filter((call) => !added.some((other) => other.digest === call.digest)) ?? [];
  return added.length ? { ...entry, calls: [...earlier, ...added] } : entry;
}

/** Why a tool may not cause another turn, in words for the model. */
export function whyNoMoreTurns(outstanding: number, streak = 0): string | undefined {
  if (outstanding >= MAX_OUTSTANDING) return say.tooMuchOutstanding(MAX_OUTSTANDING);
  return streak >= MAX_STREAK ? say.tooLongAlone(MAX_STREAK) : undefined;
}

export function describe({ runId, summary }: Outstanding): string {
  return say.outstanding(referenceOf(runId), summary);
}

/**
 * Items that tell the model of something that none of its open calls is waiting for. The text is untrusted, so it comes
 * as a tool's result, which has neither a user's nor the system's authority. Providers need a user message before a
 * call, so one comes first.
 */
export function newsItems(text: string, { failure, media }: Pick<CallOutcome, 'failure' | 'media'> = {}): Item[] {
  const id = newCallId();
  return [
    { role: 'user', content: say.news, note: 'news' },
    { role: 'assistant', content: '', calls: [{ id, name: 'readNews', arguments: '{}' }] },
    resultItem(id, { output: text, failure, media }),
  ];
}

export function resultItem(
  callId: string,
  { output: content, failure, media }: Pick<CallOutcome, 'output' | 'failure' | 'media'>,
): ToolResultItem {
  const result = { role: 'tool', callId, content } as const;
  const viewable = media?.filter(({ mimeType }) => isViewable(mimeType));
  return failure ? { ...result, failed: true } : viewable?.length ? { ...result, media: viewable } : result;
}
