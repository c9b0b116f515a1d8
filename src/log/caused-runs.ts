import type { LoggedEvent, TurnCause } from '../core/events';
import { NO_USAGE } from '../core/items';
import { say } from '../core/prompts';
import { type Conversation, fold } from './conversation';
import { decide, pending } from './decide';
import { newsItems, outcomeRunIdOf, referenceOf } from './outstanding';
import { recordAfter } from './records';
import { AT_ONCE, type RunRecord } from './run-record';
import type { Commit } from './store';
import type { EventOf } from './thread';

/*
 * The runs that another run's events create: side runs, scheduled turns and outcome turns. They are saved in the same
 * commit as those events.
 */

export type Caused = Required<Pick<Commit, 'newRuns' | 'newLogs'>>;

/** @param conversation As it is before `events`. */
export function causedBy(
  events: readonly LoggedEvent[],
  conversation: Conversation,
  record: RunRecord,
): Caused | undefined {
  const newRuns: RunRecord[] = [];
  const newLogs: Caused['newLogs'][number][] = [];
  for (const event of events) {
    if (event.type === 'call_set_aside') {
      const side = sideRun(event, conversation, record);
      newRuns.push(side.record);
      newLogs.push({ id: side.record.logId, events: side.events.map((one) => JSON.stringify(one)) });
    } else if (event.type === 'tool_finished' && event.scheduled) {
      newRuns.push(...scheduledTurns(event, conversation, record));
    } else if (record.parent && (event.type === 'run_finished' || event.type === 'run_failed')) {
      newRuns.push(...outcomeTurn(events, conversation, record));
    }
  }
  return newRuns.length ? { newRuns, newLogs } : undefined;
}

/** A side run's log begins as if the model had asked for just this call, followed by all that the call has done. */
function sideRun(
  { callId, outstanding: { runId }, at }: EventOf<'call_set_aside'>,
  { main, run, outstanding }: Conversation,
  record: RunRecord,
): { record: RunRecord; events: LoggedEvent[] } {
  const call = main.calls.get(callId)!;
  const { toolCallId: id, toolName: name, agent = main.agent, events: earlier = [] } = call;
  const { written } = call.unedited ?? call;
  const { entry, key, maxTurns, maxRequests, tokenBudget, costBudget, hasContext, streak } = run!.start;
  const parent = { runId: record.runId, logId: record.logId, callId };
  const origin = { runId, agent, at };
  const events: LoggedEvent[] = [
    {
      type: 'run_started',
      ...{ ...origin, entry, key, maxTurns, maxRequests, tokenBudget, costBudget, hasContext, streak },
      input: [],
      // The session's outstanding work counts against the limits. Its calls are left out, since a side run is not told
      // when they end and would go on refusing repeats of them.
      outstanding: outstanding.map((other) => ({ runId: other.runId, summary: '' })),
      side: { callId, found: main.found, readable: main.readable, tempKeys: run!.tempKeys },
    },
    {
      type: 'model_replied',
      ...origin,
      item: { role: 'assistant', content: '', calls: [{ id, name, arguments: '{}' }] },
      unparsed: { 0: written },
      callIds: [callId],
      usage: NO_USAGE,
      ms: 0,
    },
    // The parent has counted these requests.
    ...earlier.map((event) => ({ ...event, runId, ...('usage' in event && { usage: NO_USAGE }) })),
  ];
  const side = fold(events);
  if (decide(side.main).kind === 'pause')
    events.push({ type: 'run_paused', ...origin, ...pending(side.main), tempKeys: run!.tempKeys });

  // Locks are taken in the order of log ids, and a session's comes first.
  const started: RunRecord = { ...inherited(record), runId, logId: `set-aside:${callId}`, status: 'running', parent };
  const titled = { ...started, title: record.title };
  return { events, record: recordAfter(events.at(-1)!, titled, { id: titled.logId }, titled, () => [])! };
}

function scheduledTurns(event: EventOf<'tool_finished'>, conversation: Conversation, record: RunRecord): RunRecord[] {
  const { callId, toolName, scheduled = [] } = event;
  return scheduled.map(({ runId, at, message }) => {
    const cause: TurnCause = { runId: (record.parent ?? record).runId, callId, toolName };
    const dueAt = Math.max(at, AT_ONCE + 1);
    return { ...turn(conversation, record, cause, say.due(referenceOf(runId), message)), runId, dueAt };
  });
}

/**
 * The turn that tells the agent how a side run's call ended. A withdrawn call gets none, unless it had already
 * succeeded.
 */
function outcomeTurn(events: readonly LoggedEvent[], conversation: Conversation, record: RunRecord): RunRecord[] {
  const { start, calls } = conversation.run!;
  const { callId, toolName, written, finished, decision } = calls[0]!;
  const isResult = (event: LoggedEvent): event is EventOf<'tool_finished'> =>
    event.type === 'tool_finished' && event.callId === callId;
  const { output, failure, reason, media, overflow, quoted, transfer, final, found } =
    finished ?? events.find(isResult)!;
  if (failure && events.some((event) => event.type === 'run_failed' && event.code === 'cancelled')) return [];
  const cause: TurnCause = {
    runId: record.parent!.runId,
    callId,
    toolName,
    outcome: { output, failure, reason, media, overflow, quoted, transfer, final, found, by: decision?.by },
    scheduled: conversation.outstanding.slice(start.outstanding!.length),
  };
  const news = say.outcome(referenceOf(record.runId), toolName, written, output);
  return [{ ...turn(conversation, record, cause, news), runId: outcomeRunIdOf(record.runId), dueAt: AT_ONCE }];
}

/** A turn that no user sent, with the limits of the run that caused it. */
function turn({ run }: Conversation, record: RunRecord, cause: TurnCause, news: string): Omit<RunRecord, 'runId'> {
  const { maxTurns = Number.MAX_SAFE_INTEGER, maxRequests, tokenBudget, costBudget } = run!.start;
  const request = { input: newsItems(news, cause.outcome), cause, maxTurns, maxRequests, tokenBudget, costBudget };
  const { logId } = record.parent ?? record;
  return { ...inherited(record), logId, status: 'queued', request: JSON.stringify(request) };
}

function inherited({
  userId,
  sessionId,
  agent,
  origin,
  managed,
}: RunRecord): Omit<RunRecord, 'runId' | 'logId' | 'status'> {
  return { userId, sessionId, agent, origin, managed, approvals: [], checkpoint: 0, start: 0, createdAt: Date.now() };
}
