import type { Span, Update } from './protocol';

/** What has been shown of a model's reply, and whether one of its calls has. */
type ShownReply = Record<Span, string> & { hasCall: boolean };

/** The steps of one answer and the text in them. Each reply of the model begins a step. */
export class Steps {
  runId = '';
  /** The id of the newest step. */
  current = '';
  private count = 0;
  private reply?: ShownReply;
  /** The kind of text that is being written. */
  private span?: Span;

  constructor(
    private readonly emit: (update: Update) => void,
    private readonly showsReasoning: boolean,
  ) {}

  begin(): void {
    this.current = `${this.runId}:${++this.count}`;
    this.emit({ kind: 'step', isFirst: this.count === 1 });
  }

  /** Gives the reply under way, and begins one if there is none. */
  beginReply(): ShownReply {
    if (!this.reply) this.begin();
    return (this.reply ??= { text: '', reasoning: '', hasCall: false });
  }

  endReply(): void {
    this.switchTo(undefined);
    this.reply = undefined;
  }

  addText(span: Span, delta: string): void {
    if (!delta || (span === 'reasoning' && !this.showsReasoning)) return;
    this.beginReply()[span] += delta;
    this.switchTo(span);
    this.emit({ kind: 'delta', span, id: this.current, delta });
  }

  /** Shows what is left of a whole text. If a hook has replaced the streamed text, the new one becomes a part of its own. */
  completeText(span: Span, whole = ''): void {
    const shown = this.beginReply()[span];
    if (whole.startsWith(shown)) return this.addText(span, whole.slice(shown.length));
    this.switchTo(undefined);
    this.addText(span, whole);
  }

  private switchTo(span: Span | undefined): void {
    if (this.span === span) return;
    if (this.span) this.emit({ kind: 'close', span: this.span, id: this.current });
    if (span) this.emit({ kind: 'open', span, id: this.current });
    this.span = span;
  }
}
