import { ConfigError } from '../../core/errors';
import { MAX_OUTSTANDING } from '../../log/outstanding';
import { forTenant, type Services } from '../services';
import { reportFor } from './advance';
import { sideRunAhead } from './side-runs';

const OVERDUE_MS = 60_000;
const CHECK_MS = 5000;

/** Tells `onError` when work has been due for a minute and nobody has taken it: once, until none is overdue again. */
export class Overdue {
  private isWatching = false;
  private isReported = false;

  constructor(private readonly services: () => Services) {}

  /** From now on, until the runner or its store closes. It keeps neither the process nor the runner alive. */
  watch(): void {
    if (!this.isWatching) checkLater(new WeakRef(this));
    this.isWatching = true;
  }

  /** Gives false once there is no need to check again. */
  async check(): Promise<boolean> {
    const root = this.services();
    const { store, jobs } = root;
    this.isWatching = !jobs.closing.aborted && !store.isClosed;
    if (!this.isWatching) return false;
    // Whoever needs the store reports an outage.
    const overdue = await findOverdue(root).catch(() => undefined);
    if (overdue && !this.isReported) {
      const { services, runId } = overdue;
      const advice =
        'Start a worker for its agent with runner.work or startWorker, or add more. If one has failed to set it up, see that error.';
      const error = new ConfigError(`Run ${runId} has been due for a minute, and no worker has taken it. ${advice}`);
      await reportFor(services, runId, error);
    }
    if (overdue !== undefined) this.isReported = overdue !== null;
    return true;
  }
}

/** A call that waits for an earlier one of its reply is not overdue. */
async function findOverdue(root: Services): Promise<{ services: Services; runId: string } | null> {
  for (const { runId, tenantId } of await root.store.due({ waitedMs: OVERDUE_MS, limit: MAX_OUTSTANDING })) {
    const services = tenantId === undefined ? root : forTenant(root, tenantId);
    const record = await services.store.getRun(runId);
    if (record && !(await sideRunAhead(services.store, undefined, record))) return { services, runId };
  }
  return null;
}

function checkLater(overdue: WeakRef<Overdue>): void {
  setTimeout(async () => (await overdue.deref()?.check()) && checkLater(overdue), CHECK_MS).unref();
}
