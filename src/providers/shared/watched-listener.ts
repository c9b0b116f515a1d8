import type { Listener } from './types';

/** Forwards a reply's deltas, and records whether any text or arguments were streamed. After that, a request cannot be retried. */
export class WatchedListener {
  hasStreamed = false;
  readonly onText: Listener['onText'];
  readonly onReasoning: Listener['onReasoning'];
  readonly onArguments: Listener['onArguments'];

  constructor({ onText, onReasoning, onArguments }: Listener) {
    this.onText = this.watch(onText);
    this.onReasoning = onReasoning;
    this.onArguments = this.watch(onArguments);
  }

  private watch<Piece>(listener?: (piece: Piece) => void): typeof listener {
    if (!listener) return undefined;
    return (piece) => {
      this.hasStreamed ||= piece !== '';
      listener(piece);
    };
  }
}
