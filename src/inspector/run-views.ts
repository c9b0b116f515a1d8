import { CacheWatch } from '../app/cache-watch';
import { ConfigError } from '../core/errors';
import type { Bill, LoggedEvent, RunErrorCode, RunStatus } from '../core/events';
import type { Item } from '../core/items';
import { fold } from '../log/conversation';
import { runLog, type SessionRef, sessionLog } from '../log/names';
import { readLog } from '../log/read';
import { recordAfter, titleOf } from '../log/records';
import type { RunRecord } from '../log/run-record';
import { billIn } from '../log/usage';
import { costOf } from '../model/prices';
import { findRun, headOf } from '../run/line/find';
import type { RunInfo, RunQuery } from '../run/runs';
import type { Runner } from '../runner';
import { RunArtifacts } from '../state/artifacts';
import { Calls } from './calls';
import { viewFile } from './files';
import type { LiveApp } from './live-app';
import { headlineOf, queuedHeadline } from './news';
import type { ArtifactView, Page, PlacedBreak, RunSearch, RunSummary, RunView, ShownStatus } from './protocol';
import type { Recorder } from './recorder';

export const PAGE_SIZE = 50;
/** A search stops after this many runs, and the page offers to continue it. */
const MAX_SEARCHED = 2_000;
/** How far back to read, to find the previous run's last request. */
const EARLIER_EVENTS = 50;
/** The error codes of a run that somebody stopped on purpose. */
export const STOPS: readonly (RunErrorCode | undefined)[] = ['aborted', 'cancelled', 'superseded'];
const STORED_AS: Partial<Record<ShownStatus, RunStatus>> = {
  waiting: 'paused',
  stopped: 'failed',
  interrupted: 'running',
};

/** Reads runs from the store, or from the recorder if they have no session and never paused. */
export class RunViews {
  /** The runs of the conversation last shown that no edit has removed. Valid while `key` is the same. */
  private notRewound?: { readonly key: string; readonly runIds: ReadonlySet<string> };

  private readonly titles = new Map<string, string>();
  /** For each finished run that a search has read, whether one of its calls failed. */
  private readonly failedCalls = new Map<string, boolean>();

  constructor(
    private readonly live: LiveApp,
    private readonly recorder: Recorder,
    private readonly tenantId: string | undefined,
  ) {}

  get runner(): Runner {
    return this.live.app.runnerOf(this.tenantId);
  }

  async search({ text = '', status: wanted, agent, userId, after }: RunSearch): Promise<Page<RunSummary>> {
    const status = wanted === 'call failed' ? undefined : wanted;
    const sought = text.trim().toLowerCase();
    const matches = (run: RunSummary): boolean =>
      [run.title, run.runId, run.sessionId].some((one) => one?.toLowerCase().includes(sought)) &&
      run.status === (status || run.status) &&
      run.agent === (agent || run.agent) &&
      run.userId === (userId || run.userId);
    const select = async (runs: readonly RunSummary[]): Promise<RunSummary[]> => {
      const found = runs.filter(matches);
      if (wanted !== 'call failed') return found;
      const failed = await Promise.all(found.map((run) => this.hasFailedCall(run)));
      return found.filter((_, index) => failed[index]);
    };
    const stored = status ? [STORED_AS[status] ?? (status as RunStatus)] : undefined;
    const filter = { status: stored, agent: agent || undefined, ...(userId && { userId }), limit: PAGE_SIZE };
    const items: RunSummary[] = [];
    let next = after;
    for (let searched = 0; items.length < PAGE_SIZE && searched < MAX_SEARCHED; searched += PAGE_SIZE) {
      const page = await this.page({ ...filter, after: next });
      items.push(...(await select(page.items)));
      next = page.next;
      if (!next) break;
    }
    if (!after) items.push(...(await select(await this.unstored())));
    return { items: items.sort((a, b) => b.createdAt - a.createdAt), next };
  }

  async ofSession(session: SessionRef, limit: number): Promise<Page<RunSummary>> {
    const { items, next } = await this.page({ session, limit });
    const isBusy = items.some(({ status }) => status === 'running');
    const head = isBusy ? undefined : await headOf(this.runner.services, sessionLog(session).id);
    // A rewind comes between runs, so the log is not read again while one is at work.
    const key = JSON.stringify([session, items[0]?.runId, head?.seq]);
    let { notRewound } = this;
    if (notRewound?.key !== key) {
      const events = await this.runner.sessions.events(session);
      notRewound = this.notRewound = { key, runIds: new Set(events.map(({ runId }) => runId)) };
    }
    return { items: items.filter(({ runId, status }) => status === 'queued' || notRewound.runIds.has(runId)), next };
  }

  async view(runId: string, skip: number): Promise<RunView> {
    const { drafts = {}, progress = {}, errors = {}, problem } = this.recorder.runs.get(runId) ?? {};
    // Copied before the log is read. The other way round, a reply that ends in between would be missing from both.
    const unlogged = structuredClone({ drafts, progress, errors, problem });
    const record = await this.recordOf(runId);
    // The errors of a call that is set aside are recorded under the run that made it.
    const { '': _ofRun, ...ofCalls } = (record.parent && this.recorder.runs.get(record.parent.runId)?.errors) ?? {};
    Object.assign(unlogged.errors, ofCalls);
    const logged = await this.read(record, record.start + skip);
    if (record.status === 'running' && !this.recorder.runs.get(runId)?.events) {
      const after = record.start + skip + logged.length - 1;
      void this.live.use((app) =>
        this.recorder.follow(runId, () => app.runnerOf(this.tenantId).runs.follow(runId, { after })),
      );
    }
    const events = logged
      .filter((event) => event.runId === runId)
      .map((event) => ({ ...event, cost: this.priceOf(billIn(event)) }));
    return { run: await this.summaryOf(record), events, ...unlogged };
  }

  async history(runId: string, position: number): Promise<readonly Item[]> {
    const record = await this.recordOf(runId);
    const log = await this.read(record, record.checkpoint);
    const index = record.start - record.checkpoint + position;
    const event = log[index];
    if (event?.runId !== runId || (event.type !== 'model_requested' && event.type !== 'model_replied'))
      throw new ConfigError(`Event ${position} of run ${runId} is not a model's turn.`);
    return fold(log.slice(0, index)).thread(event.delegateCallId).items;
  }

  async cacheBreaks(runId: string): Promise<PlacedBreak[]> {
    const record = await this.recordOf(runId);
    const from = Math.max(0, record.start - EARLIER_EVENTS);
    const log = await this.read(record, from);
    const watch = new CacheWatch((bill) => this.priceOf(bill));
    return log.flatMap((event) => {
      const found = watch.add(event);
      if (found?.request.runId !== runId) return [];
      const { request, ...facts } = found;
      return { ...facts, position: from + log.indexOf(request) - record.start };
    });
  }

  async artifact(runId: string, name: string, wanted?: number): Promise<ArtifactView> {
    const { store } = this.runner.services;
    const record = await this.recordOf(runId);
    const artifact = await new RunArtifacts({ store, ...record, ...record.parent }).load(name, wanted);
    const subject = wanted === undefined ? name : `Version ${wanted} of ${name}`;
    if (!artifact) throw new ConfigError(`${subject} is not in the store. It ended with its run, or has been erased.`);
    return { ...viewFile(artifact), version: artifact.version, size: artifact.data.length };
  }

  private async hasFailedCall({ runId, status }: RunSummary): Promise<boolean> {
    if (this.failedCalls.has(runId)) return this.failedCalls.get(runId)!;
    const record = await this.recordOf(runId);
    const calls = new Calls();
    for (const event of await this.read(record, record.start)) if (event.runId === runId) calls.add(event);
    const hasFailed = calls.all.some(({ blame }) => blame?.isFailure);
    if (status === 'done') this.failedCalls.set(runId, hasFailed);
    return hasFailed;
  }

  private priceOf(bill: Bill | undefined): number | undefined {
    return bill && costOf([bill], this.runner.services.options.prices);
  }

  private async page(query: RunQuery & { limit: number }): Promise<Page<RunSummary>> {
    const { limit } = query;
    const runs = await this.runner.runs.list({ ...query, limit: limit + 1 });
    const items = await Promise.all(runs.slice(0, limit).map((run) => this.summaryOf(run)));
    return { items, next: runs[limit] && runs[limit - 1]!.cursor };
  }

  private async unstored(): Promise<RunSummary[]> {
    const summaries = [];
    for (const [runId, recording] of this.recorder.runs) {
      const record = recording.events && (await this.recordOf(runId));
      if (recording.events) summaries.push(await this.summaryOf(record!));
    }
    return summaries;
  }

  /** A run that only the recorder has gets the record that a store would have given it. */
  private async recordOf(runId: string): Promise<RunRecord> {
    const { store } = this.runner.services;
    const recording = this.recorder.runs.get(runId);
    if (recording?.events && (await store.getRun(runId))) recording.events = undefined;
    const recorded = recording?.events?.reduce<RunRecord | undefined>(
      (record, event, start) =>
        recordAfter(event, record, runLog(runId, undefined), { checkpoint: 0, start }, () => []),
      undefined,
    );
    return recorded ?? findRun(store, runId);
  }

  /** The events of the run's log, from a place in it to the run's end. */
  private async read({ runId, logId, status, end }: RunRecord, from: number): Promise<LoggedEvent[]> {
    if (status === 'queued') return [];
    return this.recorder.runs.get(runId)?.events?.slice(from) ?? readLog(this.runner.services.store, logId, from, end);
  }

  private async summaryOf(run: RunInfo | RunRecord): Promise<RunSummary> {
    const { runId, agent, failure, sessionId, userId, createdAt } = run;
    const title = run.title || (await this.titleOf(runId));
    const { at: scheduledAt, dueAt = scheduledAt, parent, cost } = run as Partial<RunInfo & RunRecord>;
    const { status: stored } = run as RunInfo;
    let status: ShownStatus = stored === 'paused' ? 'waiting' : stored;
    if (STOPS.includes(failure)) status = 'stopped';
    if (status === 'running' && this.recorder.runs.get(runId)?.isInterrupted) status = 'interrupted';
    const at = status === 'queued' && dueAt! > Date.now() ? dueAt : undefined;
    return { runId, agent, status, sessionId, userId, createdAt, title, at, parentRunId: parent?.runId, cost };
  }

  /** For a run whose record has none: a turn that no user sent, or one that was stored in format 1. */
  async titleOf(runId: string): Promise<string> {
    if (this.titles.has(runId)) return this.titles.get(runId)!;
    const record = await this.recordOf(runId);
    // A user's queued message has not passed its guardrails yet, and is not shown.
    const headline = queuedHeadline(record);
    if (headline) return headline;
    const [first] = await this.read({ ...record, end: record.start + 1 }, record.start);
    if (first?.type !== 'run_started' || first.runId !== runId) return '';
    this.titles.set(runId, headlineOf(first) ?? titleOf(first.input));
    return this.titles.get(runId)!;
  }
}
