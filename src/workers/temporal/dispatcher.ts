import { createHash } from 'node:crypto';
import type * as Sdk from '@temporalio/client';
import { messageOf } from '../../core/errors';
import { loadPeer } from '../../core/peers';
import type { RunRecord } from '../../log/store';
import { TemporalError } from './errors';
import type { Target } from './options';
import { WAKE, WORKFLOW } from './protocol';

type Ref = Pick<RunRecord, 'runId' | 'createdAt'>;

/** How a run's workflow is reached. */
export interface Dispatcher {
  /** Has a worker look at the run, starting its workflow if there is none. */
  wake(run: Ref): Promise<void>;
  /** Asks the run's workflow, if there is one, to stop its worker and end it. */
  cancel(run: Ref): Promise<void>;
}

export function loadClient(): typeof Sdk {
  return loadPeer('@temporalio/client', 'toolhand/temporal', () => require('@temporalio/client') as typeof Sdk);
}

export function dispatcherOf(connection: Sdk.ConnectionLike, target: Target): Dispatcher {
  const { Client, WorkflowNotFoundError } = loadClient();
  const { namespace, taskQueue } = target;
  const { workflow } = new Client({ connection, namespace });
  const failure = ({ runId }: Ref, error: unknown): TemporalError =>
    new TemporalError(
      `Temporal at ${target.connection.address} was not told about run ${runId}: ${messageOf((error as Error).cause ?? error)}. Repeat the call with this runId.`,
      { cause: error },
    );
  return {
    async wake(run) {
      const start = { workflowId: workflowIdOf(run), taskQueue, args: [run.runId], signal: WAKE };
      await workflow.signalWithStart(WORKFLOW, start).catch((error: unknown) => Promise.reject(failure(run, error)));
    },
    async cancel(run) {
      try {
        await workflow.getHandle(workflowIdOf(run)).cancel();
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw failure(run, error);
      }
    },
  };
}

/** Readable, fit for any of Temporal's databases, and apart from that of another store's run with the same id. */
export function workflowIdOf({ runId, createdAt }: Ref): string {
  const digest = createHash('sha256').update(JSON.stringify([runId, createdAt]));
  return `${runId.replace(/[^\w.:-]/g, '_')}-${digest.digest('hex').slice(0, 16)}`;
}
