import type { ModelReply, ModelRequest } from '../../model/model';
import type { Listener, Respond } from './types';

const OPEN = '<think>';
const CLOSE = '</think>';

/** A block that is never closed is all reasoning: the reply was cut short. */
const BLOCK = /^\s*<think>[^]*?(?:<\/think>\s*|$)/;

/**
 * Treats a `<think>` block at the start of a reply as reasoning, for servers that leave it in the text.
 * @param keep Puts the block into the reply's echo, for an API that can send it back.
 */
export async function withThinkTags(
  request: ModelRequest,
  respond: Respond,
  keep?: (reply: ModelReply, block: string) => ModelReply,
): Promise<ModelReply> {
  const stream = request.onText && new ThinkStream(request);
  const reply = await respond(stream ? { ...request, onText: (delta) => stream.add(delta) } : request);
  stream?.end();
  const block = BLOCK.exec(reply.text)?.[0];
  if (block === undefined) return reply;
  const shift = (offset?: number): number | undefined => offset && Math.max(0, offset - block.length);
  const citations = reply.citations?.map((each) => ({ ...each, start: shift(each.start), end: shift(each.end) }));
  const answer = { ...reply, text: reply.text.slice(block.length), citations };
  return keep ? keep(answer, block) : answer;
}

/** Sends each piece of text to the right listener. It holds text back only while that could be part of a tag. */
class ThinkStream {
  private place: 'before' | 'inside' | 'after' | 'answer' = 'before';
  private held = '';

  constructor(private readonly listener: Listener) {}

  add(delta: string): void {
    if (this.place === 'answer') return this.listener.onText!(delta);
    this.held += delta;
    if (this.place === 'before') this.open();
    if (this.place === 'inside') this.think();
    if (this.place === 'after') {
      this.held = this.held.trimStart();
      if (this.held) this.answer();
    }
  }

  end(): void {
    if (!this.held) return;
    if (this.place === 'inside') this.listener.onReasoning?.(this.held);
    else this.answer();
  }

  private open(): void {
    const text = this.held.trimStart();
    if (text.startsWith(OPEN)) {
      this.place = 'inside';
      this.held = text.slice(OPEN.length);
    } else if (!OPEN.startsWith(text)) this.answer();
  }

  private think(): void {
    const { held } = this;
    const close = held.indexOf(CLOSE);
    const tag = held.lastIndexOf('<');
    const unsure = tag >= 0 && CLOSE.startsWith(held.slice(tag)) ? tag : held.length;
    const thought = held.slice(0, close < 0 ? unsure : close);
    if (thought) this.listener.onReasoning?.(thought);
    this.held = held.slice(close < 0 ? unsure : close + CLOSE.length);
    if (close >= 0) this.place = 'after';
  }

  private answer(): void {
    this.place = 'answer';
    this.listener.onText!(this.held);
    this.held = '';
  }
}
