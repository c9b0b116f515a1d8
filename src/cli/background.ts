import type { App } from '../app/app';
import { DueWork } from '../app/due-work';
import { queuedHeadline } from '../inspector/news';
import { type SessionRef, sessionLog } from '../log/names';
import type { RunRecord } from '../log/run-record';
import { remark } from './terminal';
import { preview, timeOf } from './transcript';
import type { Pause } from './waiting';

/** How many of a session's newest runs are looked at. It is more than a session can have scheduled. */
const RECENT = 200;

/** Runs and lists what happens in a terminal chat between the user's messages: background calls and reminders. */
export class Background {
  /** The runs that have been printed, or that came before this command. */
  readonly shown = new Set<string>();
  private readonly due = new DueWork();

  constructor(
    private readonly app: App,
    private readonly session: SessionRef,
    private readonly context: unknown,
  ) {}

  async skipEarlierTurns(): Promise<void> {
    for (const { runId } of await this.unseen()) this.shown.add(runId);
  }

  /** Begins what is due, and gives the turns that have not been shown, oldest first. */
  async newTurns(): Promise<RunRecord[]> {
    await this.due.take(this.app, this.session, () => this.context);
    return this.unseen();
  }

  /** Whether this process has a background call, or a turn that no user sent, under way. */
  async isBusy(): Promise<boolean> {
    await this.due.take(this.app, this.session, () => this.context);
    const { live } = this.app.runner.services;
    return (
      this.due.isBusy || (await this.list(['queued', 'running'], true)).some(({ runId }) => live.get(runId).length)
    );
  }

  /** The calls that wait, by the run that made them. */
  async pauses(): Promise<(Pause & { readonly agent: string })[]> {
    const paused = await this.list(['paused'], true);
    return paused.flatMap(({ runId, parent, agent, approvals, questions = [] }) =>
      approvals.length + questions.length ? { runId: parent?.runId ?? runId, agent, approvals, questions } : [],
    );
  }

  /** Prints the turns that are scheduled and the calls that are in the background, and gives their number. */
  async printPending(): Promise<number> {
    const { store } = this.app.runner.services;
    const pending = (await this.list(['queued', 'running'], true)).filter(
      ({ parent, dueAt = 0 }) => parent || dueAt > Date.now(),
    );
    for (const { runId, parent, title = '', dueAt } of pending) {
      const what = preview(queuedHeadline(await store.getRun(runId)) ?? title);
      remark(['dim', parent ? `  In the background, for: ${what}` : `  ${timeOf(dueAt!)}  ${what}`]);
    }
    return pending.length;
  }

  private async unseen(): Promise<RunRecord[]> {
    const begun = await this.list(['running', 'paused', 'done', 'failed']);
    // A turn that was withdrawn has no events.
    return begun.filter(({ runId, start, end }) => start !== end && !this.shown.has(runId));
  }

  private async list(status: RunRecord['status'][], withSideRuns = false): Promise<RunRecord[]> {
    const { store } = this.app.runner.services;
    const runs = await store.listRuns({ logId: sessionLog(this.session).id, status, withSideRuns, limit: RECENT });
    return runs.reverse();
  }
}
