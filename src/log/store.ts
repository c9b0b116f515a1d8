import type { Approval, Bill, OpenQuestion, RunErrorCode, RunStatus } from '../core/events';

/**
 * A log is the events of one conversation, numbered from 0: all runs of a session, or one run that has no session.
 * Every id, key and name in a store is any string of up to 1,000 UTF-16 units, and comes back exactly as given.
 */
export interface LogRef {
  readonly id: string;
  readonly userId?: string;
  readonly sessionId?: string;
}

export interface LogHead {
  /** The number of events so far. */
  readonly seq: number;
  /** The first event that is needed to rebuild the conversation. */
  readonly checkpoint: number;
  /** Who had the lease before, released or not. If it was the caller, nobody has written since. */
  readonly lastHolder?: string;
}

export interface RunRecord {
  readonly runId: string;
  readonly logId: string;
  readonly userId?: string;
  readonly sessionId?: string;
  /** The agent that the caller named. */
  readonly agent: string;
  readonly status: RunStatus;
  readonly approvals: readonly Approval[];
  readonly questions?: readonly OpenQuestion[];
  /** Its requests up to its last pause or its end, so that a list can show its cost. */
  readonly bills?: readonly Bill[];
  /** The start of its message. */
  readonly title?: string;
  /** The log's checkpoint when the run began. */
  readonly checkpoint: number;
  /** The run's events are those from `start` up to, but not including, `end`. `end` is set once it is done or failed. */
  readonly start: number;
  readonly end?: number;
  /** While the run is queued, what it was asked to do, as JSON text. */
  readonly request?: string;
  /** Why a failed run ended. */
  readonly failure?: RunErrorCode;
  /** Milliseconds since the epoch. */
  readonly createdAt: number;
}

export interface RunFilter {
  readonly status?: readonly RunStatus[];
  readonly userId?: string;
  readonly logId?: string;
  readonly agent?: string;
  readonly limit?: number;
  /** Only the runs that are listed after the one with this id. */
  readonly after?: string;
}

/** `cancelled`: it is to stop. `followed`: another process wants its live events. */
export type RunMark = 'cancelled' | 'followed';

export interface SessionFilter {
  readonly userId?: string;
  readonly limit?: number;
  /** Only the sessions that are listed after the one with this `cursor`. */
  readonly after?: string;
  /** Only those last used before this time, in milliseconds since the epoch. */
  readonly before?: number;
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

/** What has happened to one owner's state. */
export interface StateChanges {
  readonly entries: readonly StateEntry[];
  /** The keys to forget before taking on `entries`. Without it they are all that the owner has. */
  readonly deleted?: readonly string[];
  /** Pass it to get the next changes. */
  readonly cursor: string | undefined;
}

/** Conditions that keep a write from outliving an erasure. They are checked in one atomic step with the write. */
export interface Guard {
  /** This log must exist. */
  readonly logId?: string;
  /** And this holder must be the last to have acquired it. */
  readonly holder?: string;
  /** `lastErasure(userId)` must not have grown past `seen`. */
  readonly erasure?: { readonly userId?: string; readonly seen: number };
}

/** Once it is `aborted` the caller has gone, so a store that has not made the change yet should not try again. */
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
  };
  readonly guard?: Guard;
  /** Needs this run to have had no `cancelled` mark. */
  readonly unlessCancelled?: string;
  /** Each replaces the record with its id. */
  readonly runs?: readonly RunRecord[];
  /** Needs its id to be unused. */
  readonly newRun?: RunRecord;
  readonly state?: readonly StateWrite[];
}

/**
 * `fenced`: the conditions of `log` or `guard` failed. `cancelled`: so did `unlessCancelled`. `duplicate`: the new run's id is taken.
 * `stale`: a state version differs.
 */
export type CommitOutcome = 'saved' | 'fenced' | 'cancelled' | 'duplicate' | 'stale';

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

/** Where runs, state and artifacts last. A store opens on first use, and fails with a `StoreError`. */
export interface Store {
  /** Whether processes on different machines can use it together. */
  readonly shared: boolean;

  /** Takes the log's lease for `ttlMs`, creating the log if needed. Gives `undefined` while another holder has it. */
  acquire(log: LogRef, holder: string, ttlMs: number, wait?: Wait): Promise<LogHead | undefined>;
  /** Extends the lease, even a lapsed one. Gives false if another holder has taken it or the log is gone. */
  renew(logId: string, holder: string, ttlMs: number): Promise<boolean>;
  /** Frees the lease, if it is still the holder's. */
  release(logId: string, holder: string): Promise<void>;

  /** Resolves once the changes are durable, or with the reason why none was made. */
  commit(commit: Commit, wait?: Wait): Promise<CommitOutcome>;
  /** The events from `from` up to, but not including, `to`. */
  readEvents(logId: string, from: number, to?: number): Promise<string[]>;

  getRun(runId: string): Promise<RunRecord | undefined>;
  /** Newest first. */
  listRuns(filter: RunFilter): Promise<RunRecord[]>;
  /** Marks a run for whoever is working on it. The mark needs no lease, and outlasts changes to the run's record. */
  markRun(runId: string, mark: RunMark): Promise<void>;
  /** The marked runs that are still `running`. Asked ten times a second while a run is at work. */
  markedRuns(): Promise<({ readonly runId: string } & Readonly<Record<RunMark, boolean>>)[]>;
  /** The sessions that have events, most recently used first: one user's, or without `userId` everyone's. */
  listSessions(filter?: SessionFilter): Promise<SessionInfo[]>;
  /** Gives false if there is no such log. */
  renameLog(logId: string, title: string): Promise<boolean>;

  /** How many events a log has, and whether anyone holds its lease. */
  readHead(logId: string): Promise<{ readonly seq: number; readonly held: boolean } | undefined>;
  /** Adds a batch, if `holder` was the last to acquire the log. It need not be durable. */
  appendLive(logId: string, holder: string, batch: LiveBatch): Promise<void>;
  /** The batches past a position, in order. */
  readLive(logId: string, after: number): Promise<LiveBatch[]>;
  clearLive(logId: string): Promise<void>;

  readState(owners: readonly Owner[]): Promise<StateEntry[]>;
  /**
   * Reads one committed key without waiting, and creates nothing. From a store that cannot, state is read ahead:
   * when a run starts, and before each call.
   */
  readStateNow?(owner: Owner, key: string): StateEntry | undefined;
  /** Makes reading ahead cheap: gives only what has changed since an earlier answer's `cursor`. */
  readChanges?(owner: Owner, cursor?: string): Promise<StateChanges>;

  /** Adds a version and gives its number, or `undefined` if the guard fails. */
  saveArtifact(owner: Owner, artifact: NewArtifact, guard?: Guard, wait?: Wait): Promise<number | undefined>;
  /** The newest version, unless one is named. With a range, `data` is only that part. */
  loadArtifact(owner: Owner, name: string, version?: number, range?: ByteRange): Promise<StoredArtifact | undefined>;
  listArtifacts(owner: Owner): Promise<string[]>;
  /** Removes one version, whose call has failed. */
  deleteArtifact(owner: Owner, name: string, version: number): Promise<void>;

  /** Erases a log with its runs, state and artifacts. Erasures that overlap may share their cost. */
  deleteLog(logId: string): Promise<void>;
  /** Erases a user's logs as `deleteLog` does, and the user's queued runs, state and artifacts. */
  deleteUser(userId: string): Promise<void>;
  /** A number that grows when this user, or this store's tenant, is erased. It may fall back to 0 after a month. */
  lastErasure(userId?: string): Promise<number>;

  /** A store on the same connections that shares no log, run, state or artifact with this one or another tenant's. */
  tenant(tenantId: string): Store;
  /** Erases all that a tenant's store has. */
  deleteTenant(tenantId: string): Promise<void>;

  close(): Promise<void>;
}
