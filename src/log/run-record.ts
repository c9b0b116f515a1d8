import { ConfigError } from '../core/errors';
import type { Approval, Bill, OpenQuestion, RunErrorCode, RunStatus } from '../core/events';
import type { ModelSettings } from '../model/model';

/** JSON of the app's own that is stored with a run, and never sent to the model. */
export type Metadata = Readonly<Record<string, unknown>>;

/** A `reserved` run has a place in line and no content yet, while its input is checked. Callers never see one. */
export type RecordStatus = RunStatus | 'reserved';

/** The model that a run began with, so that another process can tell whether it has the same one. */
export interface ModelRef {
  readonly name: string;
  readonly provider?: string;
  readonly baseURL?: string;
  /** It was chosen by its name, so any process can make it. */
  readonly byName?: true;
  /** It was the runner's model, and not an option of the run. */
  readonly isDefault?: true;
}

/** How a run was set up. A turn that no user sent inherits this from the run that caused it. */
export interface RunOrigin {
  readonly metadata?: Metadata;
  readonly model?: ModelRef;
  readonly modelSettings?: ModelSettings;
  /** The run was given a context, which is not stored. */
  readonly hasContext?: true;
  /** Set on the runs of a chat handler. */
  readonly chat?: {
    /** What the page sent beside the message. */
    readonly body?: unknown;
    /** Tells a copy of the request from another request with the same id. */
    readonly fingerprint?: string;
  };
}

/** What a store keeps about a run beside its events. */
export interface RunRecord {
  readonly runId: string;
  readonly logId: string;
  readonly userId?: string;
  readonly sessionId?: string;
  /** The agent that the caller named. */
  readonly agent: string;
  readonly status: RecordStatus;
  /** Absent from runs that were stored before format 3. */
  readonly origin?: RunOrigin;
  /** The run belongs to Temporal's workers, so other processes leave it alone even while nobody holds it. */
  readonly managed?: true;
  readonly approvals: readonly Approval[];
  readonly questions?: readonly OpenQuestion[];
  /** Its calls that have been set aside, each of which has a side run. */
  readonly setAside?: readonly { readonly callId: string; readonly toolName: string; readonly isBackground?: true }[];
  /**
   * A later turn began while this run was paused. Its `end` is set, but its status stays `paused` until its calls end.
   */
  readonly isOvertaken?: true;
  /** Set for a side run: its call, the run that made it, and that run's log. Deleting that log deletes this run's too. */
  readonly parent?: { readonly runId: string; readonly logId: string; readonly callId: string };
  /** Its requests up to its last pause or its end, so that a list can show its cost. */
  readonly bills?: readonly Bill[];
  /** The start of its message. */
  readonly title?: string;
  /** The log's checkpoint when the run began. */
  readonly checkpoint: number;
  /** The run's events are those from `start` up to, but not including, `end`. `end` is set once it is done or failed. */
  readonly start: number;
  readonly end?: number;
  /**
   * The input or decisions that are stored but not yet in the log, as JSON. It can be large, so only `getRun` gives it.
   */
  readonly request?: string;
  /**
   * A digest that all copies of the request which began this run share. If the run is erased within `RETRY_WINDOW_MS`
   * of being accepted, the store keeps the digest, and for that long again refuses a new run that has it.
   */
  readonly requestKey?: string;
  /** Why a failed run ended. */
  readonly failure?: RunErrorCode;
  /** How many processes have died with this run since it last finished a call. */
  readonly crashes?: number;
  /**
   * When a worker should take the run: the time of a turn that no user sent, or a paused run's first deadline. Without
   * it, a queued or running run is due at once, and a paused or ended one is never due.
   */
  readonly dueAt?: number;
  /** Milliseconds since the epoch, by the clock of the process that accepted it. Nothing is ordered by it. */
  readonly createdAt: number;
}

/** How long after a request a client or a proxy may still send it again. */
export const RETRY_WINDOW_MS = 24 * 3600 * 1000;

export class ErasedRequestError extends ConfigError {
  constructor() {
    super('This request was accepted before, and its run has been erased since.');
  }
}

/** The `dueAt` of a call's outcome, which is due whatever any clock says. */
export const AT_ONCE = 1;

/** Whether a run is in its log's line: waiting for its turn, or taking it. */
export function isActive(status: RecordStatus): boolean {
  return status === 'reserved' || status === 'queued' || status === 'running';
}

/** The time from which a worker may take a run, if there is one. */
export function dueTimeOf({ status, dueAt }: RunRecord): number | undefined {
  return dueAt ?? (isActive(status) ? 0 : undefined);
}

/** A runner's run from before format 3 does not say which model it had, so only its app can resume it. */
export function isForWorkers({ origin, managed }: RunRecord): boolean {
  return origin !== undefined || managed === true;
}
