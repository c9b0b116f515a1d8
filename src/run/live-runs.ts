import { Cancelled } from '../core/cancellation';
import type { Store } from '../log/store';
import type { Run } from './run';

const POLL_MS = 100;

/** The runs that one runner is working on or waiting to, so that a cancel or a follower anywhere can reach them. */
export class LiveRuns {
  /** Several can wait to resume one stored run. */
  private readonly runs = new Map<string, Run[]>();
  private watching = false;

  get(runId: string): readonly Run[] {
    return this.runs.get(runId) ?? [];
  }

  add(run: Run): void {
    this.runs.set(run.runId, this.get(run.runId).concat(run));
  }

  delete(run: Run): void {
    const others = this.get(run.runId).filter((other) => other !== run);
    if (others.length) this.runs.set(run.runId, others);
    else this.runs.delete(run.runId);
  }

  /** Asks the store what other processes want, for as long as there are runs. One query serves them all. */
  watch(store: Store): void {
    if (this.watching) return;
    this.watching = true;
    const poll = async (): Promise<void> => {
      // If the store is out of reach, the commit that starts a run's next call finds a cancel.
      for (const { runId, cancelled } of this.runs.size ? await store.markedRuns().catch(() => []) : []) {
        for (const run of this.get(runId)) {
          if (cancelled) run.cancellation.abort(new Cancelled());
          else run.publish();
        }
      }
      this.watching = this.runs.size > 0;
      if (this.watching) timer.refresh();
    };
    const timer = setTimeout(poll, POLL_MS).unref();
  }
}
