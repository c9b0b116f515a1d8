import { ModelError } from '../../core/errors';
import type { LiveEventBody } from '../../core/events';
import type { ModelReply, ModelRequest } from '../../model/model';

type Listeners = Pick<ModelRequest, 'onText' | 'onReasoning' | 'onArguments'>;

/** One turn as it reaches the listener. Text that has been said cannot be taken back, so it has one source. */
export class Speech {
  #said = '';
  #reasoning = '';
  /** For each kind of delta, the attempt that has the floor. A hook can make several. */
  private readonly speakers: Partial<Record<keyof Listeners, number>> = {};
  private ended = false;

  /** @param callIdAt The id that the reply's call at a place will have. */
  constructor(
    private readonly emit: (body: LiveEventBody) => void,
    private readonly callIdAt: (index: number) => string,
  ) {}

  get said(): string {
    return this.#said;
  }

  get reasoning(): string | undefined {
    return this.#reasoning || undefined;
  }

  readonly listeners: Required<Listeners> = {
    onText: (delta) => {
      if (this.ended) return;
      this.#said += delta;
      this.emit({ type: 'text_delta', delta });
    },
    onReasoning: (delta) => {
      if (this.ended) return;
      this.#reasoning += delta;
      this.emit({ type: 'reasoning_delta', delta });
    },
    onArguments: ({ index, name, delta }) => {
      if (!this.ended) this.emit({ type: 'arguments_delta', callId: this.callIdAt(index), toolName: name, delta });
    },
  };

  /** The request for one attempt, which is heard only if no other has spoken. */
  listen(attempt: number, request: ModelRequest): ModelRequest {
    const { speakers } = this;
    const { onText, onReasoning, onArguments } = request;
    return {
      ...request,
      onText: onText && ((delta) => (speakers.onText ??= attempt) === attempt && onText(delta)),
      onReasoning: onReasoning && ((delta) => (speakers.onReasoning ??= attempt) === attempt && onReasoning(delta)),
      onArguments: onArguments && ((piece) => (speakers.onArguments ??= attempt) === attempt && onArguments(piece)),
    };
  }

  /** Throws if the reply comes from another attempt than the one that spoke, unless it goes on from the same words. */
  settle(attempt: number | undefined, { text }: ModelReply): void {
    const speaker = this.speakers.onText;
    if (!this.#said || speaker === undefined || speaker === attempt) return;
    if (!text.startsWith(this.#said)) {
      throw new ModelError('Part of a reply had been streamed when a hook replaced it with a different one.');
    }
    if (text !== this.#said) this.listeners.onText(text.slice(this.#said.length));
  }

  /** Hears no more, even from a model that ignores its signal. */
  end(): void {
    this.ended = true;
  }
}
