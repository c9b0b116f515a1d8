import type { AgentDefinition } from '../../agent/definition';
import type { Cancellation } from '../../core/cancellation';
import type { Awaitable } from '../../core/types';
import type { LogView } from '../../log/poller';
import type { RunRecord } from '../../log/run-record';
import type { ModelChoice } from '../../model/model';
import type { RunIdentity } from '../../tool/context';

/** What this process needs to continue a run that another process accepted. */
export interface Takeover {
  /** The agent that the run began with. */
  readonly entry: AgentDefinition;
  readonly model?: ModelChoice;
  /** Asked between steps. Once it gives true, the run is left for another process. */
  readonly shouldYield?: () => boolean;
  readonly context?: (run: RunIdentity) => unknown;
  /** Aborts with a `Left` when the run is to be left at once. */
  readonly leaving?: Cancellation;
  /** If another process has the run, wait for it. By default the run is left to that process. */
  readonly waits?: boolean;
  /** Given the promise of the work, which never rejects. */
  readonly onWork?: (work: Promise<unknown>) => void;
}

/** Says how this process would continue a run, or nothing to leave it alone. */
export type Continuer = (record: RunRecord, view?: LogView) => Awaitable<Takeover | undefined>;
