import type { LoggedEvent } from '../core/events';
import type { Awaitable } from '../core/types';
import type { LogView } from './poller';
import type { RunRecord } from './run-record';
import type { Guard, StateChanges, StateCursor, StateWrite } from './store';

/* What a `Journal` needs of its run, and of the state that it saves. */

/** State that is to be saved. */
export interface StateChange {
  /** Computes the writes from the newest known values. Called for each attempt. Throws a `StateError` on a conflict. */
  prepare(): readonly StateWrite[];
  /** Called once the writes from the last `prepare` are durable. */
  applied(): void;
  /** Called when another writer came first. Reads those keys again. */
  reload(): Promise<void>;
  /** Runs `write` while no other code in this process is writing the same shared keys. */
  withKeysLocked(write: () => Promise<void>): Promise<void>;
  /** Fails the write if the data's owner has been erased. */
  readonly guard?: Guard;
}

/** Events, or a function that makes them once all earlier ones are folded in and the state is prepared. */
export type Events = readonly LoggedEvent[] | (() => readonly LoggedEvent[]);

/** A read of state that shares a write's round trip. `take` resolves once the result has been applied. */
export interface StateRead {
  readonly cursors: readonly StateCursor[];
  take(changes: readonly StateChanges[]): Awaitable<unknown>;
}

/** The run that a journal writes for. */
export interface JournalUser {
  /** For a run that has no log, the condition that its user has not been erased. */
  readonly erasure: Guard['erasure'];
  /** Told of each event once it is saved. */
  emit(event: LoggedEvent, seq: number): void;
  /** Told of the log after each poll, for as long as the lease is held. */
  see(view: LogView): void;
  readState(): StateRead | undefined;
  /** Told of the runs that its events have brought about, once they are saved. */
  takeUp(records: readonly RunRecord[]): void;
  /** Whether nothing will be written after this event, so that its commit can release the lease. */
  isLast(event: LoggedEvent): boolean;
}
