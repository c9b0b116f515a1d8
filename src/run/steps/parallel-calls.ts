import type { Call } from '../../log/thread';

/** The calls that are running in parallel. */
export class ParallelCalls {
  size = 0;
  /** Set once a call has thrown or paused. No further call should then start. */
  halted = false;
  private failure?: { readonly error: unknown };
  private wake?: () => void;

  add(work: Promise<unknown>, call: Call): void {
    this.size++;
    const leave = (): void => {
      this.halted ||= this.failure !== undefined || call.result === undefined;
      this.size--;
      this.wake?.();
    };
    work.then(leave, (error: unknown) => {
      this.failure ??= { error };
      leave();
    });
  }

  /** Resolves once at most `count` are running. */
  async shrinkTo(count: number): Promise<void> {
    while (this.size > count) await new Promise<void>((resolve) => (this.wake = resolve));
  }

  /** Waits for all, then throws the first failure. */
  async end(): Promise<void> {
    await this.shrinkTo(0);
    if (this.failure) throw this.failure.error;
  }
}
