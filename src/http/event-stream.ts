/** Proxies close a connection that stays silent, some after 30 seconds. */
const KEEP_ALIVE_MS = 15_000;

export function eventsText(events: readonly object[]): string {
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
}

/**
 * A response of server-sent events. It reads from `source` only as fast as the client does.
 * @param source Gives the text of events, and must not throw. Its signal aborts when the client leaves.
 */
export function eventStream(
  source: (left: AbortSignal) => AsyncGenerator<string>,
  headers?: Readonly<Record<string, string>>,
): Response {
  const left = new AbortController();
  const texts = source(left.signal);
  let timer: NodeJS.Timeout | undefined;
  function stopTimer(): void {
    clearInterval(timer);
    timer = undefined;
  }
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      // The timer stops while the client is not reading, so that it does not keep an abandoned response in memory.
      timer ??= setInterval(
        () => (controller.desiredSize! > 0 ? controller.enqueue(Buffer.from(':\n\n')) : stopTimer()),
        KEEP_ALIVE_MS,
      ).unref();
      const next = await texts.next();
      if (left.signal.aborted) return;
      if (!next.done) return controller.enqueue(Buffer.from(next.value));
      stopTimer();
      controller.close();
    },
    cancel() {
      stopTimer();
      left.abort(null);
      texts.return(undefined).catch(() => {});
    },
  });
  const streaming = { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' };
  return new Response(body, { headers: { ...streaming, 'x-accel-buffering': 'no', ...headers } });
}
