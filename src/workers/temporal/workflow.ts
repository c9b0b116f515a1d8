import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { type Activities, HEARTBEAT_TIMEOUT_MS, type Misses, WAKE } from './protocol';

/* Open workflows replay this code, so a change to the order of its commands needs Temporal's `patched`. */

const FIRST_WAIT_MS = 5_000;
const LONGEST_WAIT_MS = 600_000;
const LONGEST_RETRY_MS = 30_000;
/** Each try may reach another worker. */
const MAX_UNKNOWN = 4;
const MAX_HISTORY_LENGTH = 300;

const { advance, cancel } = proxyActivities<Activities>({
  // One activity takes a run to its next pause, however far that is. The heartbeat is what finds a dead worker.
  startToCloseTimeout: '7 days',
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
  retry: { initialInterval: '1 second', maximumInterval: LONGEST_RETRY_MS },
});

/**
 * Keeps one run going until it ends. The store says what to do next, so a needless wake is harmless.
 * Gives `unknown` if it found no worker that has the run.
 */
export async function toolhandRun(
  runId: string,
  waitMs = FIRST_WAIT_MS,
  misses: Misses = {},
  tenantId?: string,
): Promise<'unknown' | void> {
  let woken = false;
  setHandler(defineSignal(WAKE), () => void (woken = true));
  try {
    // A new execution would not know of a cancellation, so this one must go on until it has handled that.
    while (workflowInfo().historyLength < MAX_HISTORY_LENGTH || CancellationScope.current().consideredCancelled) {
      woken = false;
      const progress = await advance(runId, misses, tenantId);
      if (progress === 'unready' || progress === 'unknown') {
        const count = (misses[progress] ?? 0) + 1;
        if (progress === 'unknown' && count >= MAX_UNKNOWN) return progress;
        misses = { unready: misses.unready, [progress]: count };
        await sleep(Math.min(500 * 2 ** count, LONGEST_RETRY_MS));
        continue;
      }
      misses = {};
      if (progress === 'ended' && !woken) return;
      if (progress !== 'waiting') continue;
      // The timer stands in for a wake that was never sent.
      waitMs = (await condition(() => woken, waitMs)) ? FIRST_WAIT_MS : Math.min(waitMs * 2, LONGEST_WAIT_MS);
    }
  } catch (error) {
    if (isCancellation(error)) await CancellationScope.nonCancellable(() => cancel(runId, tenantId));
    throw error;
  }
  await continueAsNew<typeof toolhandRun>(runId, waitMs, misses, tenantId);
}
