import { createHash } from 'node:crypto';
import type * as Sdk from '@temporalio/client';
import { messageOf } from '../../core/errors';
import { loadPeer } from '../../core/peers';
import type { RunRecord } from '../../log/run-record';
import { TemporalError } from './errors';
import type { Target } from './options';
import { WAKE, WORKFLOW } from './protocol';

const CHECK_MS = 10_000;

type Ref = Pick<RunRecord, 'runId' | 'createdAt'> & { readonly tenantId?: string };

/** How a run's workflow is reached. */
export interface Dispatcher {
  /** Has a worker look at the run, starting its workflow if there is none. */
  wake(run: Ref): Promise<void>;
  /**
   * Called while waiting for a queued or running run, and safe to call often. Now and then it restarts the run's
   * workflow if that has gone. Throws once it finds that the workers do not have the run.
   */
  check(run: Ref): void;
}

export function loadClient(): typeof Sdk {
  return loadPeer('@temporalio/client', 'toolhand/temporal', () => require('@temporalio/client') as typeof Sdk);
}

export function dispatcherOf(connection: Sdk.ConnectionLike, target: Target): Dispatcher {
  const { Client, WorkflowNotFoundError } = loadClient();
  const { namespace, taskQueue } = target;
  const { workflow } = new Client({ connection, namespace });
  /** The runs that were checked recently, and whether the workers had given each up. */
  const checked = new Map<string, { unknown: boolean }>();

  async function wake(run: Ref): Promise<void> {
    const { runId, tenantId } = run;
    const args = tenantId === undefined ? [runId] : [runId, undefined, undefined, tenantId];
    try {
      await workflow.signalWithStart(WORKFLOW, {
        workflowId: workflowIdOf(run),
        taskQueue,
        args,
        signal: WAKE,
      });
    } catch (error) {
      throw new TemporalError(
        `Temporal at ${target.connection.address} was not told about run ${runId}: ${messageOf((error as Error).cause ?? error)}. Repeat the call with this runId.`,
        { cause: error },
      );
    }
  }

  /** A workflow that is terminated runs none of its code, so only Temporal knows. */
  async function restart(run: Ref, finding: { unknown: boolean }): Promise<void> {
    const handle = workflow.getHandle(workflowIdOf(run));
    const status = await handle.describe().then(
      ({ status }) => status.name,
      (error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)),
    );
    if (status === 'RUNNING') return;
    const result: unknown = status === 'COMPLETED' && (await handle.result());
    await wake(run);
    finding.unknown = result === 'unknown';
  }

  function check(run: Ref): void {
    const id = workflowIdOf(run);
    if (checked.get(id)?.unknown) {
      throw new TemporalError(
        `The workers of the task queue ${taskQueue} do not have run ${run.runId} in their store. Give each app its own taskQueue, and its client and workers one store. The run is kept.`,
      );
    }
    if (checked.has(id) || Math.abs(Date.now() - run.createdAt) < CHECK_MS) return;
    const finding = { unknown: false };
    checked.set(id, finding);
    // While Temporal is out of reach, the run may well be going on.
    const forget = (): void => void setTimeout(() => checked.delete(id), CHECK_MS).unref();
    restart(run, finding).then(forget, forget);
  }

  return { wake, check };
}

/**
 * A readable id that any of Temporal's databases can hold. It differs between stores and tenants, even for the same
 * `runId`.
 */
export function workflowIdOf({ runId, createdAt, tenantId }: Ref): string {
  const digest = createHash('sha256').update(JSON.stringify([runId, createdAt, tenantId ?? []].flat()));
  return `${runId.replace(/[^\w.:-]/g, '_')}-${digest.digest('hex').slice(0, 16)}`;
}
