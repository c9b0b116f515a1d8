import type { RunState } from '../log/conversation';
import type { Journal } from '../log/journal';
import type { Feed } from './watch/feed';

/** What a cancel or a follower needs of a `Run`. */
export interface LiveRun {
  readonly runId: string;
  readonly userId: string | undefined;
  readonly journal: Journal;
  readonly logged: RunState | undefined;
  readonly listeners: { readonly feed: Feed | undefined };
  cancel(): Promise<void>;
}

/** The runs that one runner is working on or waiting to, so that a cancel or a follower can reach them without the store. */
export class LiveRuns {
  /** Several can wait to resume one stored run. */
  private readonly runs = new Map<string, LiveRun[]>();

  get(runId: string): readonly LiveRun[] {
    return this.runs.get(runId) ?? [];
  }

  add(run: LiveRun): void {
    this.runs.set(run.runId, this.get(run.runId).concat(run));
  }

  delete(run: LiveRun): void {
    const others = this.get(run.runId).filter((other) => other !== run);
    if (others.length) this.runs.set(run.runId, others);
    else this.runs.delete(run.runId);
  }
}
