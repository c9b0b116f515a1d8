import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../core/errors';
import type { LoggedEvent } from '../core/events';
import type { Item } from '../core/items';
import { say } from '../core/prompts';
import { fold } from './conversation';
import { readLog } from './read';
import type { LogRef, Store } from './store';
import type { EventOf } from './thread';

/** A logged event with its place in the log. */
export type Numbered = LoggedEvent & { readonly seq: number };

export function numbered(events: readonly LoggedEvent[], from: number): Numbered[] {
  return events.map((event, index) => ({ ...event, seq: from + index }));
}

/** The events that no rewind has dropped. */
export function notRewound(events: readonly Numbered[]): Numbered[] {
  const kept: Numbered[] = [];
  for (const event of events) {
    if (event.type !== 'history_rewound') kept.push(event);
    else while (kept.length && kept.at(-1)!.seq >= event.from) kept.pop();
  }
  return kept;
}

export interface Rewind {
  /** This run and all later ones leave the conversation. */
  readonly runId: string;
  /** Keep the run's input and its finished calls, and drop only its answer. */
  readonly keepCalls?: boolean;
  /** The runs that the caller knows will go. If there is any other after `runId`, the rewind is refused. */
  readonly dropsOnly?: readonly string[];
}

/** The session is not as the caller thought, so trying again cannot help. */
export class RewindError extends ConfigError {}

/** The session's events, and the `seq` from which a rewind drops them. Throws if the rewind is refused. */
export async function findRewindPoint(
  store: Store,
  log: LogRef,
  rewind: Rewind,
): Promise<{ events: Numbered[]; from: number }> {
  const { runId, keepCalls, dropsOnly } = rewind;
  const record = typeof runId === 'string' ? await store.getRun(runId) : undefined;
  const { checkpoint, start } = record ?? { checkpoint: 0, start: 0 };
  const events = record?.logId === log.id ? numbered(await readLog(store, log.id, checkpoint), checkpoint) : [];
  const current = notRewound(events);
  const own = current.filter((event) => event.runId === runId && !event.delegateCallId);
  if (!own.length) throw new RewindError(`Run ${runId} is not part of this session.`);
  const from = keepCalls
    ? (own.findLast(({ type }) => type === 'tool_finished' || type === 'call_set_aside')?.seq ?? start) + 1
    : start;
  const later = current.filter(({ type, seq }) => type === 'run_started' && seq > start);
  if (dropsOnly && later.some((event) => !dropsOnly.includes(event.runId)))
    throw new RewindError(`The session has moved on since run ${runId}.`);
  return { events, from };
}

/** Builds the event that rewinds a session. Nothing is written here. */
export async function rewinding(store: Store, log: LogRef, rewind: Rewind): Promise<EventOf<'history_rewound'>> {
  const { events, from } = await findRewindPoint(store, log, rewind);
  const before = fold(events.filter(({ seq }) => seq < from));
  const { main } = before;
  const done = sideEffects(events.filter(({ seq }) => seq >= from));
  const note: Item[] = done.length ? [{ role: 'user', content: say.rewound(done), note: 'rewind' }] : [];
  const agent = main.progress.transfer ?? main.agent;
  // The items that the old and the new history both begin with are not stored again.
  const [items, old] = [[...before.history, ...note], fold(events).main.items];
  const changed = items.findIndex((item, place) => !isDeepStrictEqual(item, old[place]));
  const kept = changed < 0 ? items.length : changed;
  return {
    type: 'history_rewound',
    from,
    ...main.state,
    kept,
    items: items.slice(kept),
    outstanding: before.outstanding.length ? before.outstanding : undefined,
    runId: rewind.runId,
    agent,
    at: Date.now(),
  };
}

/** The calls that may have changed something, with what they gave. */
function sideEffects(events: readonly LoggedEvent[]): Parameters<typeof say.rewound>[0] {
  const calls = new Map<string, { toolName: string; arguments: string; output?: string }>();
  const written = new Map<string, string>();
  for (const event of events) {
    if (event.type === 'model_replied')
      event.item.calls?.forEach((call, at) => written.set(event.callIds[at]!, call.arguments));
    else if (event.type === 'run_started' && event.cause?.outcome) {
      const { callId, toolName, outcome } = event.cause;
      calls.set(callId, { toolName, arguments: written.get(callId) ?? '', output: outcome.output });
    } else if (event.type === 'call_set_aside' && event.isBackground)
      calls.set(event.callId, { toolName: event.toolName, arguments: written.get(event.callId) ?? '' });
    else if (event.type === 'tool_started' && !event.readOnly) calls.set(event.callId, { ...event });
    else if (event.type === 'tool_finished' && calls.has(event.callId)) calls.get(event.callId)!.output = event.output;
  }
  return [...calls.values()];
}
