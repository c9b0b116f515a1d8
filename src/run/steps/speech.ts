import { ModelError } from '../../core/errors';
import type { ModelReply, ModelRequest } from '../../model/model';

/** The text of one turn as it reaches the listener. What has been said cannot be taken back, so it has one source. */
export class Speech {
  #said = '';
  /** The attempt that has the floor. A hook can make several. */
  private speaker: number | undefined;
  private ended = false;

  constructor(private readonly emit: (delta: string) => void) {}

  get said(): string {
    return this.#said;
  }

  readonly onText = (delta: string): void => {
    if (this.ended) return;
    this.#said += delta;
    this.emit(delta);
  };

  /** The request for one attempt, which is heard only if no other has spoken. */
  listen(attempt: number, request: ModelRequest): ModelRequest {
    const { onText } = request;
    return { ...request, onText: onText && ((delta) => (this.speaker ??= attempt) === attempt && onText(delta)) };
  }

  /** Throws if the reply comes from another attempt than the one that spoke, unless it goes on from the same words. */
  settle(attempt: number | undefined, { text }: ModelReply): void {
    if (!this.#said || this.speaker === undefined || this.speaker === attempt) return;
    if (!text.startsWith(this.#said)) {
      throw new ModelError('Part of a reply had been streamed when a hook replaced it with a different one.');
    }
    if (text !== this.#said) this.onText(text.slice(this.#said.length));
  }

  /** Hears no more, even from a model that ignores its signal. */
  end(): void {
    this.ended = true;
  }
}
