import type { RecordStatus, RunRecord } from './run-record';
import type { UsageEntry, UsageFilter, UsageSum } from './usage';

/**
 * A log is the events of one conversation, numbered from 0: all runs of a session, or one run that has no session.
 * Every id, key and name in a store is any string of up to 1,000 UTF-16 units, and comes back exactly as given.
 */
export interface LogRef {
  readonly id: string;
  readonly userId?: string;
  readonly sessionId?: string;
  /** For a side run's log, the session's. */
  readonly parentId?: string;
}

/** `lapsed`: its holder has not renewed it in time. `free`: it was released, or never taken. */
export type Hold = 'held' | 'lapsed' | 'free';

/** A run in a log's line. The line is the queue of the log's runs that have not ended, of which one works at a time. */
export interface LineEntry {
  readonly runId: string;
  readonly status: RecordStatus;
  /** `isScheduled`: it has a `dueAt`. `isEarly`: that time has not come yet. */
  readonly isScheduled: boolean;
  readonly isEarly: boolean;
  readonly managed: boolean;
  readonly cancelled: boolean;
  readonly followed: boolean;
  /** The process that accepted a run holds a claim on it until it begins, so that no other process takes it. */
  readonly claim: Hold;
  readonly claimant?: string;
}

/** A log as it stands at one moment. */
export interface LogHead {
  /** The number of events so far. */
  readonly seq: number;
  /** The first event that is needed to rebuild the conversation. */
  readonly checkpoint: number;
  /** A token that is new each time that a log with this id is created. */
  readonly epoch: string;
  readonly lease: Hold;
  /** Who acquired the lease last, even if it has since lapsed or been released. */
  readonly holder: string;
  /** Its runs that have not ended, in the order in which the store accepted them or they fell due. */
  readonly line: readonly LineEntry[];
}

/** A log, in the store of any tenant. */
export interface LogAddress {
  readonly tenantId?: string;
  readonly logId: string;
}

export interface LogWatch extends LogAddress {
  /** Also give the live batches past this position. */
  readonly liveAfter?: number;
}

export interface LeaseRequest {
  readonly log: LogRef;
  readonly holder: string;
  readonly ttlMs: number;
  /** Create the log if there is none. */
  readonly create?: boolean;
  /** First add this run at the end of the line, with `claimant`'s claim on it for `ttlMs`. Needs `create`. */
  readonly reserve?: { readonly run: RunRecord; readonly claimant: string };
  /** A lease that has lapsed is granted only if this is its holder. */
  readonly takeOver?: string;
  /** The caller has the events before `seq` already, if the log still has this `epoch`. */
  readonly known?: { readonly epoch: string; readonly seq: number };
  readonly read?: readonly StateCursor[];
}

/** The lease was granted if `head.holder` is the caller. Without `head` there is no such log. */
export interface LeaseReply {
  readonly head?: LogHead;
  /** If the lease was granted, the log's events from its checkpoint on, or from `known.seq` if that is later. */
  readonly events: readonly string[];
  readonly changes: readonly StateChanges[];
}

export interface DueFilter {
  readonly limit: number;
  /** Only runs that began with one of these agents. */
  readonly agents?: readonly string[];
  /** Only runs that have been due, and held by nobody, for at least this long. */
  readonly waitedMs?: number;
  readonly except?: readonly LogAddress[];
}

export interface DueRun extends LogAddress {
  readonly runId: string;
}

export interface RunFilter {
  /** By default all but `reserved`. */
  readonly status?: readonly RecordStatus[];
  /** Only runs that are due and that nobody holds. These are listed oldest first. */
  readonly unheld?: boolean;
  readonly userId?: string;
  readonly logId?: string;
  /** Also the runs that have a `parent`. For these, `logId` is compared with the parent's. */
  readonly withSideRuns?: boolean;
  readonly agent?: string;
  readonly limit?: number;
  /** Only the runs that are listed after the one with this id. */
  readonly after?: string;
  /** Only those whose place in line is from this time up to, but not including, `to`. */
  readonly from?: number;
  readonly to?: number;
  /** Every tenant's runs too, each with its `tenantId`. `after` is then a run of `afterTenant`. */
  readonly allTenants?: boolean;
  readonly afterTenant?: string;
}

/** What to look for among the tenants: a log, or any data of a user. */
export type Holding = { readonly logId: string } | { readonly userId: string };

export interface Pruned {
  /** The sessions, and the runs without one, that were erased. */
  readonly erased: number;
  /** Those that were old enough, and were kept because something in them is waiting, scheduled or at work. */
  readonly skipped: number;
}

/** `cancelled`: it is to stop. `followed`: another process wants its live events. */
export type RunMark = 'cancelled' | 'followed';

export interface SessionFilter {
  readonly userId?: string;
  readonly limit?: number;
  /** Only the sessions that are listed after the one with this `cursor`. */
  readonly after?: string;
}

/** Some of a run's live events, on their way to followers in other processes. */
export interface LiveBatch {
  /** Greater than that of the log's earlier batches. */
  readonly position: number;
  readonly text: string;
}

export interface SessionInfo {
  readonly id: string;
  readonly userId?: string;
  /** By default the start of its first message. */
  readonly title: string;
  /** Milliseconds since the epoch. */
  readonly updatedAt: number;
  /** Pass it as `after` for the next page. */
  readonly cursor: string;
}

/** Whose state or artifacts: a log's, a user's or everyone's. `credentials:` are a user's too, but no run loads them. */
export type Owner = `log:${string}` | `user:${string}` | `credentials:${string}` | 'app';

export interface StateEntry {
  readonly owner: Owner;
  readonly key: string;
  /** JSON text. */
  readonly value: string;
  /** A token that is new with every write. */
  readonly version: string;
}

export interface StateWrite extends Omit<StateEntry, 'value'> {
  /** `undefined` deletes the key. */
  readonly value: string | undefined;
  /** The version that must be there now, or `undefined` if the key must be absent. */
  readonly expected: string | undefined;
}

/** A moment in an owner's state. Within an epoch, a later moment has a greater revision. */
export interface Revision {
  readonly epoch: string;
  readonly revision: number;
}

/** Asks for what has changed in an owner's state. */
export interface StateCursor {
  readonly owner: Owner;
  readonly since?: Revision;
}

/** What has happened to one owner's state. */
export interface StateChanges {
  readonly entries: readonly StateEntry[];
  /** The keys to forget before taking on `entries`. Without it they are all that the owner has. */
  readonly deleted?: readonly string[];
  /** Absent if the owner has nothing. */
  readonly at?: Revision;
}

/** Conditions that stop a write from bringing erased data back. They are checked atomically with the write. */
export interface Guard {
  /** This log must exist. */
  readonly logId?: string;
  /** This holder must be the last to have acquired that log's lease. */
  readonly holder?: string;
  /** `lastErasure(userId)` must not have grown past `seen`. */
  readonly erasure?: { readonly userId?: string; readonly seen: number };
}

/** Says whether the caller has stopped waiting. If so, a store that has not made the change yet should not retry. */
export interface Wait {
  readonly aborted: boolean;
}

/** Changes that are saved together or not at all. */
export interface Commit {
  /** Needs `holder` to be the last to have acquired the log, and the log to have exactly `seq` events. */
  readonly log?: {
    readonly id: string;
    readonly holder: string;
    readonly seq: number;
    /** JSON texts. May be empty, to guard the other changes. */
    readonly events: readonly string[];
    readonly checkpoint?: number;
    /** For a session that has none yet. */
    readonly title?: string;
    /** Also extends the lease, as `renew` does. */
    readonly ttlMs?: number;
    /** Also frees the lease, and drops the log's live batches. */
    readonly release?: boolean;
  };
  readonly guard?: Guard;
  /** Needs this run to have had no `cancelled` mark. */
  readonly unlessCancelled?: string;
  /**
   * Updates to run records. Each needs the stored record to have the status `from`. A run's claim is released unless
   * its new status is `queued`.
   */
  readonly runs?: readonly { readonly record: RunRecord; readonly from: RecordStatus }[];
  /** Each needs its id to be unused. It goes at the end of its log's line, and creates the log if there is none. */
  readonly newRuns?: readonly RunRecord[];
  /** The first events of logs that `newRuns` create. The log of a run that has a `parent` is not listed as a session. */
  readonly newLogs?: readonly { readonly id: string; readonly events: readonly string[] }[];
  readonly state?: readonly StateWrite[];
  /** Model requests to count. */
  readonly usage?: readonly UsageEntry[];
  /** State to read once the changes are made, so that the next step needs no round trip of its own. */
  readonly read?: readonly StateCursor[];
}

/**
 * Why a commit saved nothing:
 * - `fenced`: a condition of `log`, `guard` or `runs` failed.
 * - `cancelled`: the run in `unlessCancelled` is marked as cancelled.
 * - `duplicate`: a new run's id is taken.
 * - `erased`: a new run has the `requestKey` of a run that was erased lately.
 * - `stale`: a state key's version is not the expected one.
 */
export type CommitRefusal = 'fenced' | 'cancelled' | 'duplicate' | 'erased' | 'stale';

/** The state that a successful commit read, or the reason why nothing was saved. */
export type CommitOutcome = readonly StateChanges[] | CommitRefusal;

export interface NewArtifact {
  readonly name: string;
  readonly mimeType: string;
  readonly data: Uint8Array;
  /** JSON text that helps to read a part of the data. */
  readonly index?: string;
}

export interface StoredArtifact extends NewArtifact {
  /** Counts from 0. */
  readonly version: number;
  /** The length of all the data. */
  readonly size: number;
}

/** From `start` up to, but not including, `end`. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

/** Durable storage for runs, state and artifacts. A store opens on first use, and fails with a `StoreError`. */
export interface Store {
  /** Whether processes on different machines can use it together. */
  readonly shared: boolean;
  /** Set from `close` until its next use, so that a runner's checks in the background do not open it again. */
  readonly isClosed?: boolean;

  /** Asks for a log's lease, and reads all that its holder needs to begin. It refuses a new run as `commit` does. */
  acquire(request: LeaseRequest, wait?: Wait): Promise<LeaseReply | 'duplicate' | 'erased'>;
  /**
   * Frees the lease or the claim that the holder has in a log. A `reserved` run is removed with its claim, and so is a
   * log that is left with nothing.
   */
  release(logId: string, holder: string): Promise<void>;

  /**
   * Extends leases and claims, including lapsed ones but not released ones. Must not resolve while the store cannot
   * take writes: the poller uses that to tell an outage from a dead holder.
   */
  renew(holds: readonly (LogAddress & { readonly holder: string })[], ttlMs: number): Promise<void>;
  /** The head of each log, or `undefined` for one that does not exist. One call serves all tenants. */
  poll(watches: readonly LogWatch[]): Promise<((LogHead & { readonly live: readonly LiveBatch[] }) | undefined)[]>;
  /** The runs of all tenants that are due and that nobody holds, those that have waited longest first. */
  due(filter: DueFilter): Promise<DueRun[]>;

  /** Resolves once the changes are durable, or with the reason why none was made. */
  commit(commit: Commit, wait?: Wait): Promise<CommitOutcome>;
  /** The events from `from` up to, but not including, `to`. */
  readEvents(logId: string, from: number, to?: number): Promise<string[]>;

  getRun(runId: string): Promise<RunRecord | undefined>;
  /** Newest first, in the store's own order. */
  listRuns(filter: RunFilter): Promise<(RunRecord & { readonly tenantId?: string })[]>;
  /**
   * Sets a flag on runs atomically, for whichever process works on them. It needs no lease, and survives record
   * updates.
   */
  markRuns(runIds: readonly string[], mark: RunMark): Promise<void>;
  /** The sessions that have events, most recently used first: one user's, or without `userId` everyone's. */
  listSessions(filter?: SessionFilter): Promise<SessionInfo[]>;
  /** All of a user's logs. */
  listLogs(userId: string): Promise<LogRef[]>;
  /** Gives false if there is no such log. */
  renameLog(logId: string, title: string): Promise<boolean>;

  /** Adds a batch, if `holder` was the last to acquire the log. It need not be durable. */
  appendLive(logId: string, holder: string, batch: LiveBatch): Promise<void>;

  readState(owners: readonly Owner[]): Promise<StateEntry[]>;
  /**
   * Reads one committed key synchronously, and creates nothing. If a store lacks this method, state is read ahead
   * instead: when a run starts, and before each call.
   */
  readStateNow?(owner: Owner, key: string): StateEntry | undefined;
  /** What has changed for each owner. A store may always give all that an owner has. */
  readChanges(cursors: readonly StateCursor[]): Promise<StateChanges[]>;

  /** Adds a version and gives its number, or `undefined` if the guard fails. */
  saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard, wait?: Wait): Promise<number | undefined>;
  /** The newest version, unless one is named. With a range, `data` is only that part. */
  loadArtifact(owner: Owner, name: string, version?: number, range?: ByteRange): Promise<StoredArtifact | undefined>;
  listArtifacts(owner: Owner): Promise<string[]>;
  /** Removes one version, whose call has failed. */
  deleteArtifact(owner: Owner, name: string, version: number): Promise<void>;

  /** Totals of the requests that match the filter. Each request is counted in exactly one of them. */
  sumUsage(filter: UsageFilter): Promise<UsageSum[]>;

  /** Erases a log with its runs, state, artifacts and side runs' logs. A store may batch concurrent erasures. */
  deleteLog(logId: string): Promise<void>;
  /**
   * Erases the logs that have had no write and no new run since `before`. It skips a log that is held, or that has a
   * run or side run that has not ended. A side run's log goes with its session's. On the root store, it covers all
   * tenants.
   */
  prune(before: number): Promise<Pruned>;
  /** Erases a user's logs as `deleteLog` does, their state, artifacts and credentials, and their name from usage. */
  deleteUser(userId: string): Promise<void>;
  /** A number that grows when this user, or this store's tenant, is erased. It may fall back to 0 after a month. */
  lastErasure(userId?: string): Promise<number>;

  /** A store on the same connections that shares no log, run, state or artifact with this one or another tenant's. */
  tenant(tenantId: string): Store;
  /**
   * The ids of all tenants, or of those that have `holding`. It includes `undefined` if the root store has `holding`.
   */
  listTenants(holding?: Holding): Promise<(string | undefined)[]>;
  /** For a store that has data of tenants whose ids it does not know: see `UNNAMED_TENANT`. */
  nameTenants?(tenantIds: readonly string[]): Promise<void>;
  /** Erases all that a tenant's store has. */
  deleteTenant(tenantId: string): Promise<void>;

  close(): Promise<void>;
}
