/*
 * Claude may begin a hosted call, ask for one of the app's tools, and finish the hosted call in its next reply. It
 * refuses a request in which anything but tool results follows such an unfinished call.
 */
import type { AssistantItem } from '../../core/items';
import type { EchoPart } from './reply';
import type { PromptPart, Turn } from './spec';

const isHostedCall = (part: PromptPart): boolean => part.type === 'tool-call' && part.providerExecuted === true;

/** The id of the hosted code that made a call. */
const callerOf = ({ providerOptions }: PromptPart): string | undefined =>
  (providerOptions?.anthropic?.caller as { toolId?: string } | undefined)?.toolId;

/** Whether a reply left hosted work unfinished. */
export function isUnfinished({ echo }: AssistantItem): boolean {
  const parts = Array.isArray(echo?.data) ? (echo.data as EchoPart[]) : [];
  const finished = new Set(parts.flatMap((part) => (part.type === 'tool-result' ? part.toolCallId : [])));
  return parts.some((part) =>
    isHostedCall(part) ? !finished.has(part.toolCallId) : part.type === 'call' && callerOf(part),
  );
}

/**
 * Removes the hosted calls that can no longer finish, and results whose call has left the history.
 * @param canFinish Whether a call that is unfinished at the end of the history may stay.
 * @returns Whether one stays.
 */
export function dropAbandonedCalls(turns: readonly Turn[], canFinish: boolean): boolean {
  const open = new Set<unknown>();
  const abandoned = new Set<unknown>();
  const abandon = (id: unknown): void => {
    open.delete(id);
    abandoned.add(id);
  };
  for (const { role, content } of turns) {
    if (role === 'user') open.forEach(abandon);
    if (role !== 'assistant') continue;
    const earlier = [...open];
    for (const part of content) {
      if (isHostedCall(part)) open.add(part.toolCallId);
      else if (part.type === 'tool-result' && !open.delete(part.toolCallId)) abandon(part.toolCallId);
      const caller = callerOf(part);
      if (caller && part.type === 'tool-call' && !open.has(caller)) abandon(caller);
    }
    // Hosted code stays open for as long as it goes on calling tools.
    for (const id of earlier) if (open.has(id) && !content.some((part) => callerOf(part) === id)) abandon(id);
  }
  if (!canFinish) open.forEach(abandon);
  if (abandoned.size > 0) for (const turn of turns) if (turn.role === 'assistant') remove(turn, abandoned);
  return open.size > 0;
}

function remove({ content }: Turn, abandoned: ReadonlySet<unknown>): void {
  const kept = content.flatMap((part) => {
    if ((isHostedCall(part) || part.type === 'tool-result') && abandoned.has(part.toolCallId)) return [];
    if (!abandoned.has(callerOf(part))) return part;
    return { ...part, providerOptions: { anthropic: { ...part.providerOptions!.anthropic, caller: undefined } } };
  });
  content.splice(0, content.length, ...kept);
}
