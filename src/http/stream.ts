import type { RunEvent } from '../core/events';

import type { Encoder, Exchange } from './protocol';
import { withValues } from './values';
import { type Policy, View } from './view';

/** Proxies close a connection that stays silent, some after 30 seconds. */
const KEEP_ALIVE_MS = 15_000;

/** An answer to stream. */
export interface Answer {
  readonly id: string;
  /** Events whose outcome the client has already. */
  readonly seen?: readonly RunEvent[];
  /** Events to show before those that `follow` gives. */
  readonly earlier?: readonly RunEvent[];
  readonly history?: readonly Exchange[];
  readonly follow?: (signal: AbortSignal) => AsyncIterable<RunEvent>;
}

/**
 * An answer as server-sent events. It reads on only as fast as the client does, and a client that leaves stops nothing
 * but the reading. Clients take a cut stream for a whole one, so whatever happens, the last chunk says how it ended.
 */
export function streamOf(answer: Answer, encoder: Encoder, policy: Policy, report: (error: unknown) => void): Response {
  let pending = '';
  const write = (chunks: readonly object[]): void => {
    for (const chunk of chunks) pending += `data: ${JSON.stringify(chunk)}\n\n`;
  };
  let isShown = false;
  const view = new View(policy, (update) => isShown && write(encoder.encode(update)));
  for (const event of answer.seen ?? []) view.add(event);
  isShown = true;
  write(encoder.start(answer.id, answer.history));
  const earlier = [...(answer.earlier ?? [])];

  const left = new AbortController();
  const events = answer.follow?.(left.signal)[Symbol.asyncIterator]();
  let timer: NodeJS.Timeout | undefined;
  const rest = (): void => (timer = void clearInterval(timer));
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      // It rests while the client is not reading, so that it holds on to no abandoned response.
      timer ??= setInterval(
        () => (controller.desiredSize! > 0 ? controller.enqueue(Buffer.from(':\n\n')) : rest()),
        KEEP_ALIVE_MS,
      ).unref();
      let isOver = false;
      try {
        for (const event of earlier.splice(0)) view.add(await withValues(event, policy));
        while (!pending && !isOver) {
          const next = await events?.next();
          if (next && !next.done) view.add(await withValues(next.value, policy));
          else isOver = true;
        }
      } catch (error) {
        isOver = true;
        if (!left.signal.aborted && view.interrupt()) report(error);
      }
      if (left.signal.aborted) return;
      if (isOver) view.end();
      controller.enqueue(Buffer.from(isOver ? pending + (encoder.trailer ?? '') : pending));
      pending = '';
      if (!isOver) return;
      leave();
      controller.close();
    },
    cancel: () => leave(),
  });
  function leave(): void {
    rest();
    left.abort(null);
    events?.return?.().catch(() => {});
  }
  const headers = { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' };
  return new Response(body, { headers: { ...headers, 'x-accel-buffering': 'no', ...encoder.headers } });
}
