import { memo } from './memo';
import { type Awaitable, isThenable } from './types';

/** One listener serves any number of runs on a signal. */
const mirrorOf = memo((signal: AbortSignal): Cancellation => {
  const mirror = new Cancellation();
  if (signal.aborted) mirror.abort(signal.reason);
  else signal.addEventListener('abort', () => mirror.abort(signal.reason), { once: true });
  return mirror;
});

/** An abort controller that makes its `AbortSignal`, which is costly, only for those who ask. */
export class Cancellation {
  aborted = false;
  reason: unknown;
  private controller?: AbortController;
  private listeners?: Set<(reason: unknown) => void>;

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.listeners?.forEach((listener) => listener(reason));
    this.controller?.abort(reason);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  /** Aborts when `source` does, until the returned function is called. */
  follow(source: Cancellation | AbortSignal): () => void {
    const leader = 'race' in source ? source : mirrorOf(source);
    if (leader.aborted) this.abort(leader.reason);
    return leader.listen((reason) => this.abort(reason));
  }

  /** Stops waiting for `work` on abort, whether or not it obeys its signal. Work that is already done still counts. */
  race<T>(work: Awaitable<T>): Awaitable<T> {
    if (!isThenable(work)) return work;
    return new Promise<T>((resolve, reject) => {
      const stop = this.listen(reject);
      (work as Promise<T>).then(
        (value) => (stop(), resolve(value)),
        (error) => (stop(), reject(error)),
      );
      if (this.aborted) queueMicrotask(() => reject(this.reason));
    });
  }

  private listen(listener: (reason: unknown) => void): () => void {
    const listeners = (this.listeners ??= new Set());
    listeners.add(listener);
    return () => listeners.delete(listener);
  }
}
