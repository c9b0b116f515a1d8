import { ModelError } from '../../core/errors';
import type { LiveEventBody } from '../../core/events';
import type { ModelReply, ModelRequest } from '../../model/model';

type Listeners = Pick<ModelRequest, 'onText' | 'onReasoning' | 'onArguments'>;

/** Streams one reply to the run's listeners. Streamed text cannot be taken back, so it all comes from one attempt. */
export class Speech {
  #said = '';
  #reasoning = '';
  /** For each kind of delta, the attempt that streamed first. A hook can make several attempts. */
  private readonly speakers: Partial<Record<keyof Listeners, number>> = {};
  private ended = false;

  /** @param callIdAt Gives the id that the reply's call at an index will have. */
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

  /**
   * Wraps an attempt's request, so that its deltas are dropped if another attempt has already streamed some.
   * @param onDelta Gets every delta, also those that are dropped.
   */
  listen(attempt: number, request: ModelRequest, onDelta: (delta: string) => void): ModelRequest {
    const { onText, onReasoning, onArguments } = request;
    const passes = (kind: keyof Listeners, delta: string): boolean => {
      onDelta(delta);
      return (this.speakers[kind] ??= attempt) === attempt;
    };
    return {
      ...request,
      onText: onText && ((delta) => passes('onText', delta) && onText(delta)),
      onReasoning: onReasoning && ((delta) => passes('onReasoning', delta) && onReasoning(delta)),
      onArguments: onArguments && ((piece) => passes('onArguments', piece.delta) && onArguments(piece)),
    };
  }

  /** Throws if one attempt was streamed and another was kept, unless the kept text starts with the streamed text. */
  settle(attempt: number | undefined, { text }: ModelReply): void {
    const speaker = this.speakers.onText;
    if (!this.#said || speaker === undefined || speaker === attempt) return;
    if (!text.startsWith(this.#said)) {
      throw new ModelError('Part of a reply had been streamed when a hook replaced it with a different one.');
    }
    if (text !== this.#said) this.listeners.onText(text.slice(this.#said.length));
  }

  /** Drops all later deltas, in case the model ignores its abort signal. */
  end(): void {
    this.ended = true;
  }
}
