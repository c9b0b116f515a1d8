import { createInterface } from 'node:readline';
import { render, type Span } from './terminal';

export interface Decision {
  readonly approved: boolean;
  readonly reason?: string;
  /** JSON text, to approve in place of the model's arguments. */
  readonly edited?: string;
}

/** Reads lines from a terminal or a pipe. Questions go to stderr. */
export class Prompt {
  readonly isTerminal = process.stdin.isTTY && process.stderr.isTTY;
  private readonly reader = createInterface({
    input: process.stdin,
    output: process.stderr,
    terminal: this.isTerminal,
  });
  private readonly lines: string[] = [];
  private ended = false;
  private wake?: () => void;

  constructor() {
    this.reader.setPrompt('');
    // In raw mode Ctrl-C is only a key, so it is passed to the listeners of SIGINT. A real signal is sent only if there
    // are none, because on Windows it would end the process without calling them.
    this.reader.on('SIGINT', () => {
      if (!process.emit('SIGINT', 'SIGINT')) process.kill(process.pid, 'SIGINT');
    });
    this.reader.on('line', (line) => {
      this.lines.push(line);
      this.wake?.();
    });
    this.reader.on('close', () => {
      this.ended = true;
      this.wake?.();
    });
  }

  get isTyping(): boolean {
    return this.isTerminal && this.reader.line !== '';
  }

  /** Drops what has been typed and not entered. False if there was nothing. */
  clear(): boolean {
    if (!this.isTerminal || this.ended || !this.reader.line) return false;
    for (const name of ['e', 'u']) this.reader.write(null, { ctrl: true, name });
    return true;
  }

  /** Gives `undefined` at the end of the input, or once the signal aborts. */
  async line(question: readonly Span[], signal: AbortSignal): Promise<string | undefined> {
    if (!this.lines.length && !this.ended && !signal.aborted) {
      this.reader.setPrompt(this.isTerminal ? render(question, process.stderr) : '');
      this.reader.prompt(true);
      await new Promise<void>((resolve) => {
        this.wake = () => resolve();
        signal.addEventListener('abort', this.wake);
      });
      signal.removeEventListener('abort', this.wake!);
      this.reader.setPrompt('');
      if (this.isTerminal && !this.lines.length) process.stderr.write('\n');
    }
    if (signal.aborted) return undefined;
    // Lines that reach a terminal together were pasted, and are one message.
    return this.isTerminal && this.lines.length ? this.lines.splice(0).join('\n') : this.lines.shift();
  }

  /** As `line`, but what was typed before the question cannot be an answer to it. */
  async reply(question: string, hint: string, signal: AbortSignal): Promise<string | undefined> {
    if (this.isTerminal) this.lines.length = 0;
    this.clear();
    const spans: Span[] = [
      ['yellow', `${question} `],
      ['dim', `[${hint}] `],
    ];
    return (await this.line(spans, signal))?.trim();
  }

  /**
   * Only "y" or "yes" approves. Any other words are the reason for a rejection.
   * @param canEdit The "y" may be followed by other arguments, as JSON.
   * @param more Further choices to show in the hint.
   */
  async decision(toolName: string, signal: AbortSignal, canEdit = false, more = ''): Promise<Decision | undefined> {
    const hint = `y, ${canEdit ? 'y {other arguments}, ' : ''}n, ${more}or a reason to reject`;
    const answer = await this.reply(`Approve ${toolName}?`, hint, signal);
    if (answer === undefined) return undefined;
    const [isYes, edited] = /^y(?:es)?\s*(\{.*)?$/is.exec(answer) ?? [];
    if (isYes && (canEdit || !edited)) return { approved: true, edited };
    return { approved: false, reason: answer.replace(/^no?$/i, '') || undefined };
  }

  close(): void {
    this.reader.close();
  }
}
