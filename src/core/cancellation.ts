import { ToolhandError } from './errors';
import { memo } from './memo';
import { type Awaitable, isThenable } from './types';

/** The reason of an abort that `runs.cancel` asked for. */
export class Cancelled extends ToolhandError {
  protected static override readonly kind: string = 'Cancelled';

  constructor() {
    super('The run was cancelled.');
  }
}

/** The reason of an abort that leaves a stored run as it is, for another process to continue. */
export class Left extends ToolhandError {
  protected static override readonly kind: string = 'Left';

  constructor() {
    super('The runner was closed.');
  }
}

/** One `Cancellation` for each signal, so that many runs on the same signal add only one listener to it. */
const cancellationFor = memo((signal: AbortSignal): Cancellation => {
  const mirror = new Cancellation();
  if (signal.aborted) mirror.abort(signal.reason);
  else signal.addEventListener('abort', () => mirror.abort(signal.reason), { once: true });
  return mirror;
});

/** Like `AbortController`, but it creates its `AbortSignal` only on first use, because that is slow. */
export class Cancellation {
  aborted = false;
  reason: unknown;
  private controller?: AbortController;
  private leader?: Cancellation;
  private followers?: Set<Cancellation>;
  private waiters?: ((reason: unknown) => void)[];

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.waiters?.forEach((reject) => reject(reason));
    this.followers?.forEach((follower) => follower.abort(reason));
    this.controller?.abort(reason);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  /** Aborts when `leader` does, until `unfollow`. */
  follow(leader: Cancellation | AbortSignal): void {
    this.leader = 'race' in leader ? leader : cancellationFor(leader);
    (this.leader.followers ??= new Set()).add(this);
    if (leader.aborted) this.abort(leader.reason);
  }

  unfollow(): void {
    this.leader?.followers?.delete(this);
  }

  /** Rejects on abort, even if `work` ignores its signal. If `work` has already settled, its result wins. */
  race<T>(work: Awaitable<T>): Awaitable<T> {
    if (!isThenable(work)) return work;
    return new Promise<T>((resolve, reject) => {
      const waiters = (this.waiters ??= []);
      waiters.push(reject);
      (work as Promise<T>).then(
        (value) => {
          waiters.splice(waiters.indexOf(reject), 1);
          resolve(value);
        },
        (error) => {
          waiters.splice(waiters.indexOf(reject), 1);
          reject(error);
        },
      );
      if (this.aborted) queueMicrotask(() => reject(this.reason));
    });
  }
}
