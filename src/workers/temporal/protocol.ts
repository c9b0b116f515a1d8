/* All that passes through Temporal. The workflow's sandbox loads this file, so it imports nothing. */

export const WORKFLOW = 'toolhandRun';
export const WAKE = 'wake';

/** Temporal Cloud bills each heartbeat. They only show that a worker lives, since a cancel comes through the store. */
export const HEARTBEAT_MS = 6_000;
export const HEARTBEAT_TIMEOUT_MS = 2 * HEARTBEAT_MS;

/**
 * How many attempts in a row have ended in each way. Temporal's own count cannot serve, since it includes crashes and
 * outages.
 */
export interface Misses {
  /** The run's context or providers could not be built. */
  readonly unready?: number;
  /** The worker's store has no such run: it was deleted, or the worker is another app's. */
  readonly unknown?: number;
}

/** `again`: a worker left the run midway. `waiting`: it is paused, or behind another run on its session. */
export type Progress = 'again' | 'waiting' | 'ended' | keyof Misses;

export interface Activities {
  advance(runId: string, misses?: Misses, tenantId?: string): Promise<Progress>;
  cancel(runId: string, tenantId?: string): Promise<void>;
}
