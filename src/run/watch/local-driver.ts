import type { Cancellation } from '../../core/cancellation';
import type { RunRecord } from '../../log/run-record';
import { reportFailure } from '../line/advance';
import type { Decisions } from '../options';
import type { RunResult } from '../result';
import type { RunSetup } from '../run';
import type { Services } from '../services';
import type { Driver } from './handle';

/** Starts or resumes a run. `watch` is how the caller hears of it meanwhile. */
export type Job<T> = (cancellation: Cancellation, watch?: Pick<RunSetup, 'listener' | 'onAccepted'>) => Promise<T>;

/** Carries a handle's run out in this process, in the background. */
export class LocalDriver implements Driver {
  private work?: Promise<RunResult<unknown>>;
  /** Somebody has asked for the outcome of `work`, so a failure need not go to `onError`. */
  private isAwaited = false;

  constructor(
    private readonly services: Services,
    private readonly runId: string,
    private readonly resuming: (decisions: Decisions, isRetry?: boolean) => Job<RunResult<unknown>>,
  ) {}

  /** Resolves once the job's request is stored. The job then goes on by itself. */
  launch(job: Job<RunResult<unknown>>, signal?: AbortSignal): Promise<void> {
    const { services, runId } = this;
    return new Promise((resolve, reject) => {
      let isAccepted = false;
      const onAccepted = (): void => {
        if (isAccepted) return;
        isAccepted = true;
        this.work = work;
        this.isAwaited = false;
        resolve();
      };
      const work = services.jobs.track((cancellation) => job(cancellation, { onAccepted }), signal);
      work.then(onAccepted, (error: unknown) => {
        if (!isAccepted) reject(error);
        else if (!this.isAwaited) void reportFailure(services, runId, error);
      });
    });
  }

  decide(_record: RunRecord, decisions: Decisions): Promise<void> {
    return this.launch(this.resuming(decisions));
  }

  retry(): Promise<void> {
    return this.launch(this.resuming({}, true));
  }

  outcome(runId: string): Promise<RunResult<unknown>> | undefined {
    if (runId !== this.runId) return undefined;
    this.isAwaited = true;
    return this.work;
  }
}
