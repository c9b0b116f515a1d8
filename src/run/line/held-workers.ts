import type { Worker } from './work';

let onAttempt: (() => void) | undefined;

/** From now on the app's workers take nothing. A command that loads an app must not run what its store has due. */
export function holdWorkers(listener: () => void): void {
  onAttempt = listener;
}

/** A worker that does nothing, if workers are held. */
export function heldWorker(): Worker | undefined {
  if (!onAttempt) return undefined;
  onAttempt();
  let end: () => void;
  const closed = new Promise<void>((resolve) => (end = resolve));
  const close = async (): Promise<void> => end();
  return { closed, close, [Symbol.asyncDispose]: close };
}
