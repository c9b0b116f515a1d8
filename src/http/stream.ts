import type { RunEvent } from '../core/events';
import { AnswerView } from './answer-view';
import { eventsText, eventStream } from './event-stream';
import type { Policy } from './policy';
import type { Encoder, Exchange, Update } from './protocol';

/** An answer to stream. */
export interface Answer {
  readonly id: string;
  /** Events that the client has already been shown. */
  readonly seen?: readonly RunEvent[];
  /** Events to show before those that `follow` gives. */
  readonly earlier?: readonly RunEvent[];
  /** The events of its side runs, to show after them. */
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
  const chunks: object[] = [];
  let isMuted = false;
  function emit(update: Update): void {
    if (!isMuted) chunks.push(...encoder.encode(update));
  }
  const view = new AnswerView(chat.policy, emit);

  async function skipSeen(): Promise<void> {
    isMuted = true;
    await view.addAll(answer.seen).finally(() => (isMuted = false));
  }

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
      await skipSeen();
      await addState();
      await view.addAll(answer.earlier);
      if (chunks.length) yield eventsText(chunks.splice(0));
      for await (const event of answer.follow?.(left) ?? []) {
        await view.add(event);
        if ('stateKeys' in event && event.stateKeys) await addState();
        if (chunks.length) yield eventsText(chunks.splice(0));
      }
      await view.addSideEvents(answer.later);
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
