import { ConfigError } from '../core/errors';
import type { LoggedEvent, RunStatus } from '../core/events';
import type { Item } from '../core/items';
import { findRun } from '../run/continuation';
import { titleOf } from '../log/records';
import { readLog } from '../log/journal';
import { fold } from '../log/conversation';
import { RunArtifacts } from '../state/artifacts';
import { type SessionRef, sessionLog } from '../log/names';
import type { RunRecord, Store } from '../log/store';
import type { ArtifactView, RunSummary, RunView } from './protocol';
import type { Recorder } from './recorder';

const MAX_LISTED = 200;
const STATUS_AFTER: Partial<Record<LoggedEvent['type'], RunStatus>> = { run_finished: 'done', run_failed: 'failed' };

/** Reads runs from the store, or from the recorder if they have no session and never paused. */
export class RunViews {
  private readonly titles = new Map<string, string>();

  constructor(
    private readonly store: Store,
    private readonly recorder: Recorder,
  ) {}

  async list(session?: SessionRef): Promise<RunSummary[]> {
    const records = await this.store.listRuns({ logId: session && sessionLog(session).id, limit: MAX_LISTED });
    const stored = await Promise.all(records.map((record) => this.summaryOf(record)));
    if (session) return stored;
    const recorded = [...this.recorder.runs.keys()].flatMap((runId) => this.recordedSummary(runId) ?? []);
    const all = new Map([...recorded, ...stored].map((run) => [run.runId, run]));
    return [...all.values()].sort((a, b) => b.createdAt - a.createdAt).slice(0, MAX_LISTED);
  }

  async view(runId: string, skip: number): Promise<RunView> {
    const { events = [], drafts, errors = {} } = this.recorder.runs.get(runId) ?? {};
    // Taken first, so that a reply that ends meanwhile is among the events rather than in neither.
    const live = { drafts: { ...drafts }, errors };
    const record = await this.recordOf(runId);
    if (!record) return { run: this.recordedSummary(runId)!, events: events.slice(skip), ...live };
    return { run: await this.summaryOf(record), events: await this.read(record, record.start + skip), ...live };
  }

  async history(runId: string, position: number): Promise<readonly Item[]> {
    const record = await this.recordOf(runId);
    const log = record
      ? await readLog(this.store, record.logId, record.checkpoint, record.end)
      : this.recorder.runs.get(runId)!.events;
    const index = (record ? record.start - record.checkpoint : 0) + position;
    const event = log[index];
    if (event?.runId !== runId || (event.type !== 'model_requested' && event.type !== 'model_replied'))
      throw new ConfigError(`Event ${position} of run ${runId} is not a model's turn.`);
    return fold(log.slice(0, index)).thread(event.delegateCallId).items;
  }

  async artifact(runId: string, name: string): Promise<ArtifactView> {
    const record = await this.recordOf(runId);
    const artifact = record && (await new RunArtifacts({ store: this.store, ...record }).load(name));
    if (!artifact) throw new ConfigError(`${name} is not in the store. It ended with its run, or has been erased.`);
    const { version, mimeType, data } = artifact;
    return { version, mimeType, size: data.length, base64: Buffer.from(data).toString('base64') };
  }

  /** Gives `undefined` for a run that only the recorder has, and throws for one that nobody has. */
  private recordOf(runId: string): Promise<RunRecord | undefined> {
    return this.recordedSummary(runId) ? this.store.getRun(runId) : findRun(this.store, runId);
  }

  private async read({ runId, logId, status, end }: RunRecord, from: number, to = end): Promise<LoggedEvent[]> {
    if (status === 'queued') return [];
    return (await readLog(this.store, logId, from, to)).filter((event) => event.runId === runId);
  }

  private async summaryOf(record: RunRecord): Promise<RunSummary> {
    const { runId, agent, status, failure, sessionId, userId, createdAt, start } = record;
    const [first] = this.titles.has(runId) ? [] : await this.read(record, start, start + 1);
    if (first) this.titles.set(runId, titleOf(first));
    return { runId, agent, status, failure, sessionId, userId, createdAt, title: this.titles.get(runId) ?? '' };
  }

  private recordedSummary(runId: string): RunSummary | undefined {
    const { events = [] } = this.recorder.runs.get(runId) ?? {};
    const [first, last] = [events[0], events.at(-1)!];
    if (first?.type !== 'run_started') return undefined;
    const status = STATUS_AFTER[last.type] ?? 'running';
    const failure = last.type === 'run_failed' ? last.code : undefined;
    return { runId, agent: first.entry, status, failure, createdAt: first.at, title: titleOf(first) };
  }
}
