import type { LoggedEvent, RunErrorCode } from '../core/events';
import { type Item, NO_USAGE, textOf } from '../core/items';
import type { Numbered } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import type { EventOf } from '../log/thread';
import { AnswerView } from './answer-view';
import type { Policy } from './policy';
import type { Exchange, Update, UserMessage } from './protocol';

/** Where a call that was set aside goes on. */
export interface SideRun {
  readonly record: RunRecord;
  /** What has happened since the call was set aside. */
  readonly events: readonly Numbered[];
}

/** A message and its answer. It is one run, followed by a run with no input if the answer was regenerated. */
export interface Turn {
  readonly start: EventOf<'run_started'>;
  /** The id of its newest run. */
  runId: string;
  readonly events: Numbered[];
  readonly sides?: readonly SideRun[];
  /** The message is queued, or was stopped in the queue. It is not in the log, and `start` is made from its request. */
  readonly isUnlogged?: true;
  /** It is an edit or a regeneration that is still queued. The turns that it will drop are left out already. */
  readonly isRewinding?: boolean;
}

/** Every run starts a turn, except a regeneration. Its input is empty, or only tells the model that a call has ended. */
export function startsTurn(event: LoggedEvent): boolean {
  if (event.type !== 'run_started') return false;
  const isSaid = (item: Item): boolean => (item.role === 'user' || item.role === 'system') && item.note !== 'news';
  return event.cause !== undefined || event.input.some(isSaid);
}

export function turnsOf(events: readonly Numbered[]): Turn[] {
  const turns: Turn[] = [];
  for (const event of events) {
    if (event.type === 'run_started' && (startsTurn(event) || !turns.length))
      turns.push({ start: event, runId: event.runId, events: [] });
    const turn = turns.at(-1)!;
    if (event.type === 'run_started') turn.runId = event.runId;
    turn.events.push(event);
  }
  return turns;
}

export function sideEventsOf({ sides = [] }: Pick<Turn, 'sides'>): Numbered[] {
  return sides.flatMap(({ events }) => events);
}

/** A turn's own events, followed by those of its calls that were set aside. */
export function eventsOf(turn: Turn): Numbered[] {
  return turn.sides ? [...turn.events, ...sideEventsOf(turn)] : turn.events;
}

/** The ids of a turn's runs, oldest first. */
export function runsOf({ start, events, runId }: Turn): string[] {
  const started = events.filter(({ type }) => type === 'run_started');
  return [...new Set([start.runId, ...started.map((event) => event.runId), runId])];
}

/** A stand-in for the last event of a run that ended before it began, and so logged none. */
export function failureOf(runId: string, code: RunErrorCode): EventOf<'run_failed'> {
  return { type: 'run_failed', code, usage: NO_USAGE, runId, agent: '', at: Date.now() };
}

/** Whether a turn is queued or running. */
export function isUnderWay({ events }: Turn): boolean {
  const { type = 'run_started' } = events.findLast((event) => event.type.startsWith('run_')) ?? {};
  return type === 'run_started' || type === 'run_resumed';
}

/** A run that the app started may have no message id, so one is derived from the run's. */
export function messageIdOf({ messageId, runId }: Pick<Turn['start'], 'messageId' | 'runId'>): string {
  return messageId ?? `${runId}:input`;
}

/** What the user said, without the notes that the app or toolhand put before it. */
export function messageOf({ start, isUnlogged }: Turn, policy: Policy): UserMessage | undefined {
  const { input, files = [], runId } = start;
  const said = input.findLast((item) => item.role === 'user' && !item.note);
  if (!said && !files.length) return undefined;
  const { lookup } = require('mime-types') as typeof import('mime-types');
  return {
    id: messageIdOf(start),
    text: said ? textOf(said) : '',
    files: files.map((name, index) => ({
      name,
      url: policy.urlOf(name, isUnlogged && { run: runId, index }),
      mimeType: lookup(name) || 'application/octet-stream',
    })),
  };
}

export async function exchangeOf(turn: Turn, policy: Policy): Promise<Exchange> {
  const updates: Update[] = [];
  if (!isUnderWay(turn)) {
    const view = new AnswerView(policy, (update) => updates.push(update));
    await view.addAll(eventsOf(turn));
    view.end();
  }
  return { message: messageOf(turn, policy), answerId: turn.runId, updates };
}
