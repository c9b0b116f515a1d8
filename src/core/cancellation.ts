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
  private leader?: Cancellation;
  private followers?: Set<Cancellation>;
  private racers?: ((reason: unknown) => void)[];

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.racers?.forEach((reject) => reject(reason));
    this.followers?.forEach((follower) => follower.abort(reason));
    this.controller?.abort(reason);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  /** Aborts when `leader` does, until `unfollow`. */
  follow(leader: Cancellation | AbortSignal): void {
    this.leader = 'race' in leader ? leader : mirrorOf(leader);
    (this.leader.followers ??= new Set()).add(this);
    if (leader.aborted) this.abort(leader.reason);
  }

  unfollow(): void {
    this.leader?.followers?.delete(this);
  }

  /** Stops waiting for `work` on abort, whether or not it obeys its signal. Work that is already done still counts. */
  race<T>(work: Awaitable<T>): Awaitable<T> {
    if (!isThenable(work)) return work;
    return new Promise<T>((resolve, reject) => {
      this.racers?.push(reject);
      const racers = (this.racers ??= [reject]);
      (work as Promise<T>).then(
        (value) => (racers.splice(racers.indexOf(reject), 1), resolve(value)),
        (error) => (racers.splice(racers.indexOf(reject), 1), reject(error)),
      );
      if (this.aborted) queueMicrotask(() => reject(this.reason));
    });
  }
}
