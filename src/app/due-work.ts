import { type SessionRef, sessionLog } from '../log/names';
import { isActive, type RunRecord } from '../log/run-record';
import { advance, reportFor } from '../run/line/advance';
import type { App } from './app';

/**
 * Does for a command's own conversations what a worker does: background calls, deadlines, outcomes and reminders.
 * `runner.work` would also take other users' runs, for which the exported context is wrong.
 */
export class DueWork {
  private readonly jobs = new Map<string, Promise<void>>();
  /** Runs that could not be set up. They are reported once. */
  private readonly failed = new Set<string>();

  get isBusy(): boolean {
    return this.jobs.size > 0;
  }

  /** Starts each run that is due and has no process. Resolves at once, to a promise for the end of each. */
  async take(app: App, session: SessionRef, context: () => unknown): Promise<Promise<void>[]> {
    const { services } = app.runner;
    const unheld = await services.store.listRuns({
      logId: sessionLog(session).id,
      status: ['queued', 'running', 'paused'],
      withSideRuns: true,
      unheld: true,
    });
    const isNew = ({ runId }: RunRecord): boolean => !this.jobs.has(runId) && !this.failed.has(runId);
    return unheld
      .filter((record) => isDue(record) && isNew(record))
      .map((record) => {
        const { runId, agent } = record;
        const run = async (): Promise<void> => {
          const takeover = { entry: app.agent(agent), context };
          await advance(services, record, (other) => (other.agent === agent ? takeover : undefined));
        };
        const job = run()
          .catch((error: unknown) => {
            this.failed.add(runId);
            return reportFor(services, runId, error);
          })
          .finally(() => this.jobs.delete(runId));
        this.jobs.set(runId, job);
        return job;
      });
  }
}

/** A user's own run whose process has died is left for them to resume. */
function isDue({ dueAt, parent, status }: RunRecord): boolean {
  return dueAt !== undefined || (parent !== undefined && isActive(status));
}
