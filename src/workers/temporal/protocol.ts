/* All that passes through Temporal. The workflow's sandbox loads this file, so it imports nothing. */

export const WORKFLOW = 'toolhandRun';
export const WAKE = 'wake';

/** `again`: a worker left the run midway. `waiting`: it is paused, or behind another run on its session. */
export type Progress = 'again' | 'waiting' | 'ended';

export interface Activities {
  advance(runId: string): Promise<Progress>;
  cancel(runId: string): Promise<void>;
}
