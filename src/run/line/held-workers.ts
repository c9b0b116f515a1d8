import type { Worker } from './work';

let onAttempt: (() => void) | undefined;

/** Makes every later worker do nothing. A command that loads an app must not run the work that is due in its store. */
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
