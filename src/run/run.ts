import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AgentDefinition } from '../agent/definition';
import type { Scope } from '../container/injector';
import { type Cancellation, Cancelled } from '../core/cancellation';
import { StateError } from '../core/errors';
import { type Bill, type EventBody, isLive, type RunEvent } from '../core/events';
import { deepFreeze } from '../core/freeze';
import { NO_USAGE, type Usage } from '../core/items';
import { type Awaitable, type Class, isThenable } from '../core/types';
import { outsideLeases } from '../log/lease';
import type { Owners } from '../log/names';
import { type PersistedField, persistedFields } from '../state/persist';
import { waitForStore } from '../log/store-timeout';
import type { LogRef, Store } from '../log/store';
import { Workspace } from '../state/workspace';
import { type Environment, type ErrorSource, RunContext } from '../tool/context';
import type { Hooks } from './hooks';
import { type Events, Journal, type StateChange } from '../log/journal';
import type { ToolList, ToolSource } from '../tool/function-tool';
import type { Supplier } from '../tool/toolbox';
import { checkBudgets } from './budgets';
import { Feed } from './watch/feed';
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
  /** Set for a run that outlives its caller. Called once the run, or its decisions, are stored. */
  readonly onBegun?: (runId: string) => void;
  /** Asked between steps. Once it gives true it must keep to it, and the run is left for `advance` to continue. */
  readonly shouldYield?: () => boolean;
}

/** One process's work on a run, and everything that its steps share. */
export class Run implements Environment, Owners, Supplier {
  readonly services: Services;
  readonly runId: string;
  readonly context: unknown;
  readonly cancellation: Cancellation;
  readonly hooks: readonly Hooks[];
  readonly journal: Journal;
  readonly workspace: Workspace;
  readonly fields: readonly PersistedField[];
  #answer?: { readonly value: unknown };
  #feed?: Feed;
  /** The position of the last batch of live events that was written for other processes, and that write. */
  private published?: { position: number; writing?: Promise<void> };
  private restedAt = Date.now();
  private openedScope?: Scope;
  /** The requests so far, those that are under way or have failed included. */
  private requests?: number;
  private onClose?: (() => void)[];

  constructor(readonly setup: RunSetup) {
    this.services = setup.services;
    this.runId = setup.runId;
    this.context = setup.context;
    this.cancellation = setup.cancellation;
    this.hooks = setup.services.hooks();
    this.journal = new Journal(setup.log, setup.services, setup.cancellation, (event, seq) => this.emit(event, seq));
    this.workspace = new Workspace(this, this.journal);
    this.fields = persistedFields(setup.context, setup.entry.contextClass);
    if (this.fields.length) this.workspace.track();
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

  /** Whether anybody can hear the model as it writes. Workers' runs can be followed too. */
  get isStreamed(): boolean {
    const { listener, onBegun, shouldYield } = this.setup;
    return (listener ?? onBegun ?? shouldYield) !== undefined;
  }

  /** Present while the run is streamed and has its log open. */
  get feed(): Feed | undefined {
    return this.#feed;
  }

  /** One function for the whole run: providers keep what it loaded for as long as it lives. */
  readonly loadMedia: ModelRequest['loadMedia'] = async ({ name, version }) =>
    (await this.workspace.artifacts.load(name, version))?.data;

  get logId(): string | undefined {
    return this.journal.lease?.log.id;
  }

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

  modelOf({ options }: AgentDefinition): Model {
    return this.services.model(options.model ?? this.setup.model);
  }

  /** Waits for the run's turn on its log, and lets cancels and followers reach it. */
  async open(): Promise<void> {
    const { journal } = this;
    await journal.open();
    this.services.live.watch(this.store);
    if (this.isStreamed) this.#feed = new Feed(journal.lease!.holder, journal.seq);
  }

  /** Lets the event loop turn, if the run has kept it from doing so for a while. */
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

  /** Writes what has been said since the last time, for followers in other processes. One write at a time is enough. */
  publish(): void {
    const batch = this.published?.writing ? undefined : this.#feed?.takeNew();
    if (!batch?.pieces.length) return;
    const published = (this.published ??= { position: 0 });
    // The clock makes it rise from one holder to the next too.
    const position = (published.position = Math.max(published.position + 1, Date.now()));
    published.writing = this.store
      .appendLive(this.setup.log.id, batch.holder, { position, text: JSON.stringify(batch) })
      // A follower gets the rest of the text once the reply is logged.
      .catch(() => {})
      .then(() => (published.writing = undefined));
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

  /** Waits for the store no longer than the run may. */
  read<T>(work: (store: Store) => Promise<T>): Promise<T> {
    return waitForStore(this.cancellation, () => work(this.store));
  }

  /** Resolves once the events are durable. */
  append(thread: Thread, ...bodies: EventBody[]): Awaitable<void> {
    return this.write(bodies.map((body) => this.journal.conversation.locate(thread, body)));
  }

  /** As `append`, for events that have their origin. State that was changed outside any call is saved first. */
  write(events: Events, change?: StateChange): Awaitable<void> {
    const flushing = this.flush();
    return flushing ? flushing.then(() => this.journal.append(events, change)) : this.journal.append(events, change);
  }

  /** There is no call to fail when such state cannot be saved, so only the app is told. */
  flush(everything?: boolean): Promise<void> | undefined {
    return this.workspace.flush(everything)?.catch((error: unknown) => {
      if (!(error instanceof StateError)) throw error;
      this.report(error);
    });
  }

  emit(event: RunEvent, seq?: number): void {
    // The conversation holds parts of logged events, so listeners must not change them.
    if ((this.isStreamed || this.hooks.length > 0) && !isLive(event)) deepFreeze(event);
    this.#feed?.push(event, seq);
    this.setup.listener?.(event);
    for (const hook of this.hooks) {
      try {
        // A listener is not part of the run, so it may wait for the run's session.
        const work = hook.onEvent && outsideLeases(() => hook.onEvent!(event));
        if (isThenable(work)) work.then(undefined, (error) => this.report(error));
      } catch (error) {
        this.report(error);
      }
    }
  }

  report(error: unknown, source?: ErrorSource): void {
    this.services.report(error, { runId: this.runId, ...source });
  }

  /** Releases all that the run holds. A failure here is reported, since it must not hide the run's outcome. */
  async close(): Promise<void> {
    const report = (error: unknown): void => this.report(error);
    const flushing = this.logged && !this.journal.broken ? this.flush() : undefined;
    this.workspace.end();
    if (flushing) await flushing.catch(report);
    await Promise.resolve(this.openedScope?.close()).catch(report);
    const { feed, published } = this;
    this.#feed = undefined;
    const clear = async (store: Store): Promise<void> => (await published!.writing, store.clearLive(this.setup.log.id));
    if (published) await this.read(clear).catch(report);
    if (this.journal.lease) await this.journal.close().catch(report);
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
