import type { RunErrorCode } from '../core/events';
import { NO_USAGE, textOf } from '../core/items';
import type { Numbered } from '../log/rewind';
import type { RunRecord } from '../log/run-record';
import type { EventOf } from '../log/thread';
import { requestIn } from '../run/line/request';
import type { Exchange, Update, UserMessage } from './protocol';
import { withValues } from './values';
import { type Policy, View } from './view';

/** A user's message and its answer: one run, and then a run with no input for each time it was regenerated. */
export interface Turn {
  readonly start: EventOf<'run_started'>;
  /** Of its newest run. */
  runId: string;
  readonly events: Numbered[];
}

export function turnsOf(events: readonly Numbered[]): Turn[] {
  const turns: Turn[] = [];
  for (const event of events) {
    if (event.type === 'run_started' && (event.input.length || !turns.length))
      turns.push({ start: event, runId: event.runId, events: [] });
    const turn = turns.at(-1)!;
    if (event.type === 'run_started') turn.runId = event.runId;
    turn.events.push(event);
  }
  return turns;
}

/** A message that waits in line, or was stopped there. */
export function unbegunTurn(record: RunRecord): Turn {
  const { runId, agent, createdAt: at, failure } = record;
  const { input, messageId, files = [] } = requestIn(record);
  const names = files.map(({ name }) => name);
  const start = {
    type: 'run_started',
    runId,
    agent,
    at,
    entry: agent,
    key: '',
    input,
    messageId,
    files: names,
  } as const;
  return { start, runId, events: failure ? [{ ...failureOf(runId, failure), seq: -1 }] : [] };
}

/** Stands for the end of a run that never began, and so has no events. */
export function failureOf(runId: string, code: RunErrorCode): EventOf<'run_failed'> {
  return { type: 'run_failed', code, usage: NO_USAGE, runId, agent: '', at: Date.now() };
}

export function isUnderWay({ events }: Turn): boolean {
  const { type = 'run_started' } = events.findLast((event) => event.type.startsWith('run_')) ?? {};
  return type === 'run_started' || type === 'run_resumed';
}

/** A run that the app started has no id from a client. */
export function messageIdOf({ start }: Turn): string {
  return start.messageId ?? `${start.runId}:input`;
}

/** Only what the user said, and not what the app or toolhand put before it. */
export function messageOf(turn: Turn, policy: Policy): UserMessage | undefined {
  const { input, files = [] } = turn.start;
  const said = input.findLast((item) => item.role === 'user' && !item.note);
  if (!said && !files.length) return undefined;
  const { lookup } = require('mime-types') as typeof import('mime-types');
  return {
    id: messageIdOf(turn),
    text: said ? textOf(said) : '',
    files: files.map((name) => ({
      name,
      url: policy.urlOf(name),
      mimeType: lookup(name) || 'application/octet-stream',
    })),
  };
}

export async function exchangeOf(turn: Turn, policy: Policy): Promise<Exchange> {
  const updates: Update[] = [];
  if (!isUnderWay(turn)) {
    const view = new View(policy, (update) => updates.push(update));
    for (const event of turn.events) view.add(await withValues(event, policy));
    view.end();
  }
  return { message: messageOf(turn, policy), answerId: turn.runId, updates };
}

/** The version of a file that the user may have. A session's other artifacts and versions are for its tools alone. */
export function shownVersion(turn: Turn, name: string, asked: number | undefined, policy: Policy): number | undefined {
  const { files = [], fileVersions } = turn.start;
  if (asked === undefined) return fileVersions?.[files.lastIndexOf(name)];
  const media = turn.events.flatMap(
    (event) => (event.type === 'tool_finished' && policy.reveals(event.toolName) && event.media) || [],
  );
  return media.find((one) => one.name === name && one.version === asked)?.version;
}
