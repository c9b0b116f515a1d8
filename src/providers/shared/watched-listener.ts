import type { Listener } from './types';

/** Passes a reply's pieces on, and notes whether any text or arguments went. After that, a request cannot be repeated. */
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
