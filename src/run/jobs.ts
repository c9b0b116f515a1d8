import { Cancellation, Left } from '../core/cancellation';
import { ConfigError } from '../core/errors';
import { settlesWithin } from '../log/store-timeout';

/** All the work that a runner and its tenants have under way, so that closing can wind it down. */
export class Jobs {
  /** Aborts as soon as closing begins. */
  readonly closing = new Cancellation();
  private readonly active = new Map<Cancellation, Promise<unknown>>();
  #isYielding = false;

  /** Whether stored runs are to stop at their next step. */
  get isYielding(): boolean {
    return this.#isYielding;
  }

  /** Runs a job that `close` waits for, and aborts once its grace has passed. */
  async track<T>(
    job: (cancellation: Cancellation) => Promise<T>,
    signal?: AbortSignal | Cancellation,
    cancellation = new Cancellation(),
  ): Promise<T> {
    if (this.closing.aborted) throw closed();
    if (signal) cancellation.follow(signal);
    try {
      const work = job(cancellation);
      this.active.set(cancellation, work);
      return await work;
    } finally {
      this.active.delete(cancellation);
      cancellation.unfollow();
    }
  }

  async close(graceMs: number): Promise<void> {
    this.closing.abort(new Left());
    const ended = Promise.allSettled(this.active.values());
    const waitHalf = async (): Promise<boolean> =>
      graceMs > 0 && this.active.size > 0 && settlesWithin(ended, graceMs / 2);
    if (await waitHalf()) return;
    this.#isYielding = true;
    if (await waitHalf()) return;
    for (const job of this.active.keys()) job.abort(new Left());
    await ended;
  }
}

export function closed(): ConfigError {
  return new ConfigError('This runner is closed. Make a new one.');
}
