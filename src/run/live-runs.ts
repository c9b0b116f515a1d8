import type { Run } from './run';

/** The runs that one runner is working on or waiting to, so that a cancel or a follower can reach them without the store. */
export class LiveRuns {
  /** Several can wait to resume one stored run. */
  private readonly runs = new Map<string, Run[]>();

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
}
