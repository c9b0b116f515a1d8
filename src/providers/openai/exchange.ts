import { StringDecoder } from 'node:string_decoder';
import type { EventSourceParser } from 'eventsource-parser';
import { type IdleLimits, idleMessage } from '../../model/idle';
import type { ModelReply } from '../../model/model';
import type { ReplyReader } from './api';
import { notAReply, ReplyError } from './failure';

/** A reply past this size is a runaway server. */
const MAX_REPLY_BYTES = 256 * 2 ** 20;

/** How long a server may take to end a stream after its last event. A stream that ends frees its connection for reuse. */
const LINGER_MS = 1000;

const EXCERPT_CHARS = 300;

/**
 * Sends one request and reads its reply. Rejects with the signal's reason as soon as it aborts, and when the server is
 * silent for too long. The client's own timeout would not do, as it ends with the headers.
 */
export function exchange(
  send: (signal: AbortSignal) => Promise<Response>,
  reply: ReplyReader,
  signal: AbortSignal,
  { startMs, idleMs }: IdleLimits,
): Promise<ModelReply> {
  return new Promise((resolve, reject) => {
    // The client never removes its listeners, so it gets a signal that lives no longer than the request.
    const controller = new AbortController();
    let source: ReadableStreamDefaultReader<Uint8Array> | undefined;
    const release = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
    };
    const fail = (error: unknown): void => {
      release();
      reject(error as Error);
      controller.abort();
      source?.cancel().catch(() => {});
    };
    const onAbort = (): void => fail(signal.reason);
    const onSilence = (): void => fail(new ReplyError(idleMessage(source ? idleMs : startMs, source !== undefined)));
    let timer = setTimeout(onSilence, startMs);

    const read = async (response: Response): Promise<void> => {
      source = response.body?.getReader();
      controller.signal.throwIfAborted();
      if (!source) throw notAReply('');
      const body = new BodyParser(reply, controller.signal);
      clearTimeout(timer);
      timer = setTimeout(onSilence, idleMs);
      for (let chunk = await source.read(); !chunk.done; chunk = await source.read()) {
        if (body.feed(chunk.value)) break;
        timer.refresh();
      }
      controller.signal.throwIfAborted();
      release();
      resolve(body.finish());
      if (!body.ended) return;
      timer = setTimeout(onSilence, LINGER_MS).unref();
      while (!(await source.read()).done);
      clearTimeout(timer);
    };

    signal.addEventListener('abort', onAbort);
    send(controller.signal).then(read).catch(fail);
  });
}

/** Feeds a body to a reader. The first character tells JSON from events, since servers mislabel both. */
class BodyParser {
  /** The stream's last event has come. */
  ended = false;
  private readonly decoder = new StringDecoder();
  private events: EventSourceParser | undefined;
  /** All of a JSON body, or the start of a stream. */
  private text = '';
  private isJson = false;
  private bytes = 0;
  private count = 0;
  private closed = false;

  constructor(
    private readonly reply: ReplyReader,
    private readonly signal: AbortSignal,
  ) {}

  /** True once the rest of the body does not matter. */
  feed(chunk: Uint8Array): boolean {
    if ((this.bytes += chunk.length) > MAX_REPLY_BYTES) throw new ReplyError('the reply is larger than 256 MB.');
    const text = this.decoder.write(chunk);
    if (this.events) this.events.feed(text);
    else if (this.isJson) this.text += text;
    else this.begin(text.trimStart()); // Trimming takes a BOM too.
    return this.ended;
  }

  finish(): ModelReply {
    if (this.isJson) {
      this.reply.whole(parse(this.text));
      return this.reply.finish(true);
    }
    // Some servers leave out the blank line after the last event.
    if (!this.ended) this.events?.feed('\n\n');
    if (this.count === 0) throw notAReply(this.text.slice(0, EXCERPT_CHARS));
    return this.reply.finish(this.closed);
  }

  private begin(text: string): void {
    this.text = text;
    this.isJson = text.startsWith('{');
    if (this.isJson || !text) return;
    const { createParser } = require('eventsource-parser') as typeof import('eventsource-parser');
    this.events = createParser({ onEvent: ({ data }) => this.take(data) });
    this.events.feed(text);
  }

  private take(data: string): void {
    if (this.ended || !data || this.signal.aborted) return;
    this.count++;
    this.closed = data.startsWith('[DONE]');
    this.ended = this.closed || this.reply.event(parse(data));
  }
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    throw new ReplyError('the reply was cut off or is not valid JSON.');
  }
}
