import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AgentDefinition } from '../agent/definition';
import type { Scope } from '../container/injector';
import { type Cancellation, Cancelled, Left } from '../core/cancellation';
import { StateError } from '../core/errors';
import type { Bill, EventBody, LoggedEvent, RunEvent } from '../core/events';
import { NO_USAGE, type Usage } from '../core/items';
import type { Awaitable, Class } from '../core/types';
import type { Lease } from '../log/lease';
import { whyNoMoreTurns } from '../log/outstanding';
import { entryIn, type LogView } from '../log/poller';
import type { Metadata, RunOrigin, RunRecord } from '../log/run-record';
import type { Owners } from '../log/names';
import { type PersistedField, persistedFields } from '../state/persist';
import { waitForStore } from '../log/store-timeout';
import type { Guard, LogRef, Store } from '../log/store';
import { Workspace } from '../state/workspace';
import { type Environment, type ErrorSource, RunContext, type RunIdentity } from '../tool/context';
import type { Hooks } from './hooks';
import { Journal } from '../log/journal';
import type { Events, JournalUser, StateChange, StateRead } from '../log/journal-types';
import type { ToolList, ToolSource } from '../tool/function-tool';
import type { Supplier } from '../tool/toolbox';
import { checkBudgets } from './budgets';
import { Listeners } from './listeners';
import type { RunOptions } from './options';
import type { Model, ModelRequest } from '../model/model';
import type { Services } from './services';
import type { RunState } from '../log/conversation';
import type { Thread } from '../log/thread';

const LONGEST_STRETCH_MS = 10;

export interface RunSetup extends Pick<RunOptions, 'model' | 'modelSettings'> {
  readonly services: Services;
  /** The agent that the caller named. */
  readonly entry: AgentDefinition;
  readonly runId: string;
  readonly log: LogRef;
  readonly context: unknown;
  readonly cancellation: Cancellation;
  /** Set when the run is streamed. */
  readonly listener?: (event: RunEvent) => void;
  readonly origin: RunOrigin;
  /** Set for a side run. */
  readonly parent?: RunRecord['parent'];
  /** Continues a side run or a turn that this run has created. Without it, that is left for a worker. */
  readonly onCaused?: (caused: RunRecord) => void;
  /** Set for a run that outlives its caller. Called once the run, or its decisions, are stored, and perhaps again. */
  readonly onAccepted?: () => void;
  /**
   * Set by a worker, and asked between steps. True leaves the run for another process, and must stay true from then on.
   */
  readonly shouldYield?: () => boolean;
}

/** One process's work on a run, and everything that its steps share. */
export class Run implements Environment, JournalUser, Owners, Supplier {
  readonly services: Services;
  readonly runId: string;
  readonly cancellation: Cancellation;
  readonly hooks: readonly Hooks[];
  readonly journal: Journal;
  readonly workspace: Workspace;
  readonly listeners: Listeners;
  context: unknown;
  /** The context's `@Persist` fields. */
  fields: readonly PersistedField[] = [];
  /** Set once the run has a log in the store, or is about to. */
  logId: string | undefined;
  /** This process's claim on the run, from when it is accepted until it begins. */
  claim?: Lease;
  #answer?: { readonly value: unknown };
  private restedAt = Date.now();
  private openedScope?: Scope;
  /** The requests so far, those that are under way or have failed included. */
  private requests?: number;
  private onClose?: (() => void)[];

  constructor(readonly setup: RunSetup) {
    this.services = setup.services;
    this.runId = setup.runId;
    this.cancellation = setup.cancellation;
    this.hooks = setup.services.hooks();
    this.journal = new Journal(setup.log, setup.services, setup.cancellation, this);
    this.workspace = new Workspace(this, this.journal);
    this.listeners = new Listeners(this, setup.listener);
    this.useContext(setup.context);
  }

  /** A worker builds the context only once it holds the run. */
  useContext(context: unknown): void {
    this.context = context;
    this.fields = persistedFields(context, this.setup.entry.contextClass);
    if (this.fields.length) this.workspace.track();
  }

  get metadata(): Metadata | undefined {
    return this.setup.origin.metadata;
  }

  get store(): Store {
    return this.services.store;
  }

  get userId(): string | undefined {
    return this.setup.log.userId;
  }

  get sessionId(): string | undefined {
    return this.setup.log.sessionId;
  }

  get rootStore(): Store | undefined {
    return this.services.tenant?.parent.store;
  }

  get tenantId(): string | undefined {
    return this.services.tenant?.id;
  }

  get parentRunId(): string | undefined {
    return this.setup.parent?.runId;
  }

  get identity(): RunIdentity {
    const { parentRunId: runId = this.runId, userId, sessionId, tenantId, metadata } = this;
    return { runId, agent: this.setup.entry.name, userId, sessionId, tenantId, metadata };
  }

  get erasure(): Guard['erasure'] {
    return this.workspace.erasure;
  }

  /** Whether anybody can hear the model as it writes. Workers' runs can be followed too. */
  get isStreamed(): boolean {
    const { listener, onAccepted, shouldYield } = this.setup;
    return (listener ?? onAccepted ?? shouldYield) !== undefined;
  }

  /** One function for the whole run: providers keep what it loaded for as long as it lives. */
  readonly loadMedia: ModelRequest['loadMedia'] = async ({ name, version }) =>
    (await this.workspace.artifacts.load(name, version))?.data;

  /** What the log says of the run. Absent until it has started. */
  get logged(): RunState | undefined {
    const { run } = this.journal.conversation;
    return run?.start.runId === this.runId ? run : undefined;
  }

  get usage(): Usage {
    return this.logged?.usage ?? NO_USAGE;
  }

  /** The decoded answer, when this process saw it arrive. */
  get answer(): { readonly value: unknown } | undefined {
    return this.#answer;
  }

  keepAnswer(value: unknown): void {
    this.#answer = { value };
  }

  modelOf({ options, name }: AgentDefinition): Model {
    return this.services.model(options.model ?? this.setup.model, () => new RunContext(this, { agent: name }));
  }

  /** Whether to leave the run for another process, rather than take its next step. */
  shouldYield(): boolean {
    return this.journal.isOpen && (this.services.jobs.isYielding || this.setup.shouldYield?.() === true);
  }

  /** Reacts to a poll: stops if another process has cancelled the run, and publishes live text if one follows it. */
  see(view: LogView): void {
    const own = entryIn(view, this.runId);
    const status = this.journal.record?.runId === this.runId && this.journal.record.status;
    // Another process can end a run that has not begun without taking the lease. Here that shows only as a gap in the
    // line.
    const hasLeft = !own && (status === 'reserved' || (status === 'queued' && this.journal.isOpen));
    if (hasLeft) this.stopIfCancelled().catch(() => {});
    else if (own?.cancelled) this.cancellation.abort(new Cancelled());
    else if (own?.followed) this.listeners.publish();
  }

  /**
   * Aborts if the stored run was cancelled. If it left its line because this process was taken for dead, its next write
   * fails instead.
   */
  async stopIfCancelled(): Promise<void> {
    const record = await this.read((store) => store.getRun(this.runId));
    if (record?.failure === 'cancelled') this.cancellation.abort(new Cancelled());
  }

  takeUp(records: readonly RunRecord[]): void {
    this.services.overdue.watch();
    for (const record of records) this.setup.onCaused?.(record);
  }

  whyNoMoreTurns(asked: number): string | undefined {
    return whyNoMoreTurns(this.journal.conversation.outstanding.length + asked, this.logged?.start.streak);
  }

  readState(): StateRead | undefined {
    return this.workspace.readAlong();
  }

  /** An `aroundAgent` hook is still at work after the last event, and keeps the session until it is done. */
  isLast({ type, runId }: LoggedEvent): boolean {
    const ends = type === 'run_paused' || type === 'run_failed' || type === 'run_finished';
    return ends && runId === this.runId && !(type === 'run_finished' && this.hooks.some((hook) => hook.aroundAgent));
  }

  /** Yields to the event loop if the run has not done so for a while. */
  rest(): Promise<void> | undefined {
    if (Date.now() - this.restedAt < LONGEST_STRETCH_MS) return undefined;
    return nextTurn().then(() => void (this.restedAt = Date.now()));
  }

  /**
   * Counts a model request, or throws if the run may make no more.
   * @param unlogged What has been spent and is not in the log yet.
   */
  allowRequest(model: Model, unlogged: readonly Bill[] = []): void {
    this.cancellation.throwIfAborted();
    this.requests = (this.requests ?? this.logged!.requests) + 1;
    checkBudgets(this.logged!, { requests: this.requests, unlogged, model }, this.services.options.prices);
  }

  build<T>(type: Class<T>): Awaitable<T> {
    return this.cancellation.race(this.scope.resolve(type));
  }

  async list(source: ToolSource): Promise<ToolList> {
    this.services.sources.add(source);
    return this.cancellation.race(source.listTools(this.createContext()));
  }

  private get scope(): Scope {
    return (this.openedScope ??= this.services.injector.openScope({
      key: RunContext,
      value: () => {
        this.workspace.track();
        return this.createContext();
      },
    }));
  }

  /** A context for code that belongs to the whole run, and not to one agent's turn. */
  private createContext(): RunContext {
    const { journal, setup } = this;
    return new RunContext(this, {
      get agent() {
        return journal.conversation.main.agent || setup.entry.name;
      },
    });
  }

  /** Uses the store, but stops waiting shortly after the run is aborted. */
  read<T>(work: (store: Store) => Promise<T>): Promise<T> {
    return waitForStore(this.cancellation, () => work(this.store));
  }

  /** Resolves once the events are durable. */
  append(thread: Thread, ...bodies: EventBody[]): Awaitable<void> {
    const events = bodies.map((body) => this.journal.conversation.locate(thread, body));
    const flushing = this.flush(bodies.at(-1)?.type === 'run_finished');
    return flushing ? flushing.then(() => this.journal.append(events)) : this.journal.append(events);
  }

  /** Logs a reply that is to be saved with the start of its first call, which spares a round trip. */
  defer(thread: Thread, body: EventBody): Awaitable<void> {
    const event = this.journal.conversation.locate(thread, body);
    const flushing = this.flush();
    return flushing ? flushing.then(() => this.journal.defer(event)) : this.journal.defer(event);
  }

  /** As `append`, for events that are already stamped. State that was changed outside any call is saved first. */
  write(events: Events, change?: StateChange): Awaitable<void> {
    const flushing = this.flush();
    return flushing ? flushing.then(() => this.journal.append(events, change)) : this.journal.append(events, change);
  }

  /**
   * Saves state that was changed outside any call. A `StateError` goes to `onError`, since there is no call to fail.
   */
  flush(everything?: boolean): Promise<void> | undefined {
    return this.workspace.flush(everything)?.catch((error: unknown) => {
      if (!(error instanceof StateError)) throw error;
      this.report(error);
    });
  }

  emit(event: RunEvent, seq?: number): void {
    this.listeners.emit(event, seq);
  }

  report(error: unknown, source?: ErrorSource): void {
    // A cancel or a close that has cut a wait for the store short is no failure.
    if (error instanceof Cancelled || error instanceof Left) return;
    this.services.report(error, { ...this.identity, ...source });
  }

  /** Releases all that the run holds. A failure here is reported, since it must not hide the run's outcome. */
  async close(): Promise<void> {
    const report = (error: unknown): void => this.report(error);
    const flushing = this.logged && !this.journal.broken ? this.flush() : undefined;
    this.workspace.end();
    if (flushing) await flushing.catch(report);
    await Promise.resolve(this.openedScope?.close()).catch(report);
    const { claim, listeners } = this;
    const { feed } = listeners;
    const publishing = listeners.detach();
    if (publishing) await publishing;
    if (claim?.isHeld) await claim.release().catch(report);
    if (this.journal.isOpen) await this.journal.close().catch(report);
    feed?.close();
    this.services.live.delete(this);
    this.onClose?.forEach((resolve) => resolve());
  }

  /** Stops the run, and resolves once it has let go of everything. */
  cancel(): Promise<void> {
    this.cancellation.abort(new Cancelled());
    return new Promise((resolve) => (this.onClose ??= []).push(resolve));
  }
}
