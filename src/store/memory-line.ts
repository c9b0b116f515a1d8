import { dueTimeOf, isActive, type RunRecord } from '../log/run-record';
import type { Hold, LiveBatch, LogHead, LogRef, RunMark } from '../log/store';

/* A log and its line of runs, as the in-memory store keeps them. */

/** A lease on a log, or a claim on a run. `expiresAt` is 0 once it is released. */
interface Held {
  holder?: string;
  expiresAt: number;
}

export interface Log extends Held {
  readonly ref: LogRef;
  readonly epoch: string;
  readonly events: string[];
  readonly runs: Set<Run>;
  /** Those of its runs that have not ended. */
  readonly line: Set<Run>;
  /** The logs of its side runs. */
  sides?: Log[];
  checkpoint: number;
  title?: string;
  live?: LiveBatch[];
  joinedAt?: number;
  /** Counts up with each commit to any log. */
  used?: number;
  updatedAt: number;
}

export interface Run extends Held, Partial<Record<RunMark, true>> {
  readonly log: Log;
  /** Orders the line and the lists. */
  readonly position: number;
  record: RunRecord;
  /** The record as text, from which each reader gets a copy. */
  json: string;
  dueAt?: number;
}

export function update(run: Run, record: RunRecord): void {
  const { status } = record;
  run.json = JSON.stringify(record);
  run.record = recordOf(run);
  run.dueAt = dueTimeOf(record);
  if (status !== 'queued') run.expiresAt = 0;
  if (isActive(status) || status === 'paused') run.log.line.add(run);
  else run.log.line.delete(run);
}

export function holdOf({ expiresAt }: Held): Hold {
  return expiresAt > Date.now() ? 'held' : expiresAt ? 'lapsed' : 'free';
}

/** Whether a run was due, with no claim on it and no lease on its log, by the given time. */
export function isUnheld({ dueAt = 0, expiresAt, log }: Run, time: number): boolean {
  return Math.max(dueAt, expiresAt, log.expiresAt) <= time;
}

export function headOf(log: Log): LogHead {
  const { events, checkpoint, epoch, holder = '' } = log;
  const line = [...log.line]
    .sort((a, b) => a.position - b.position)
    .map((run) => ({
      runId: run.record.runId,
      status: run.record.status,
      isScheduled: run.record.dueAt !== undefined,
      isEarly: (run.record.dueAt ?? 0) > Date.now(),
      managed: run.record.managed === true,
      cancelled: run.cancelled === true,
      followed: run.followed === true,
      claim: holdOf(run),
      claimant: run.holder,
    }));
  return { seq: events.length, checkpoint, epoch, lease: holdOf(log), holder, line };
}

export function recordOf({ json }: Run): RunRecord {
  return JSON.parse(json) as RunRecord;
}
