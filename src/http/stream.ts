import type { RunEvent } from '../core/events';
import { eventsText, eventStream } from './event-stream';
import type { Encoder, Exchange, Update } from './protocol';
import { withValues } from './values';
import { type Policy, View } from './view';

/** An answer to stream. */
export interface Answer {
  readonly id: string;
  /** Events that the client has already been shown. */
  readonly seen?: readonly RunEvent[];
  /** Events to show before those that `follow` gives. */
  readonly earlier?: readonly RunEvent[];
  /** Events to show after them. */
  readonly later?: readonly RunEvent[];
  readonly history?: readonly Exchange[];
  readonly follow?: (signal: AbortSignal) => AsyncIterable<RunEvent>;
}

interface Source {
  readonly policy: Policy;
  state(): Promise<Record<string, unknown> | undefined>;
}

/**
 * Streams one answer in a client's protocol. A client that leaves does not stop the run. Clients mistake a cut stream
 * for a complete one, so the last chunk always says how the answer ended.
 */
export function streamOf(answer: Answer, encoder: Encoder, chat: Source, report: (error: unknown) => void): Response {
  const { policy } = chat;
  const chunks: object[] = [];
  let isSeen = true;
  const emit = (update: Update): unknown => isSeen || chunks.push(...encoder.encode(update));
  const view = new View(policy, emit);
  for (const event of answer.seen ?? []) view.add(event);
  isSeen = false;

  let sentState: string | undefined;
  async function addState(): Promise<void> {
    const state = await chat.state();
    const json = JSON.stringify(state);
    if (state && json !== sentState) emit({ kind: 'state', state });
    sentState = json;
  }

  return eventStream(async function* (left) {
    yield eventsText(encoder.start(answer.id, answer.history));
    try {
      await addState();
      for (const event of answer.earlier ?? []) view.add(await withValues(event, policy));
      if (chunks.length) yield eventsText(chunks.splice(0));
      for await (const event of answer.follow?.(left) ?? []) {
        view.add('delta' in event ? event : await withValues(event, policy));
        if ('stateKeys' in event && event.stateKeys) await addState();
        if (chunks.length) yield eventsText(chunks.splice(0));
      }
      for (const event of answer.later ?? []) view.add(await withValues(event, policy));
      // Hooks and guardrails can change state too, which no event names.
      await addState();
    } catch (error) {
      if (left.aborted) return;
      if (view.interrupt()) report(error);
    }
    view.end();
    yield eventsText(chunks) + (encoder.trailer ?? '');
  }, encoder.headers);
}
