import type { AgentDefinition } from '../agent/definition';
import type { Scope } from '../container/injector';
import { Cancellation } from '../core/cancellation';
import { StateError } from '../core/errors';
import type { EventBody, LoggedEvent, RunEvent } from '../core/events';
import { NO_USAGE, type Usage } from '../core/items';
import { type Awaitable, type Class, isThenable } from '../core/types';
import { outsideLeases } from '../log/lease';
import type { Home } from '../log/names';
import { type PersistedField, persistedFields } from '../state/persist';
import type { LogRef, Store } from '../log/store';
import { Workspace } from '../state/workspace';
import { type Environment, type ErrorSource, RunContext } from '../tool/context';
import type { Hooks } from './hooks';
import { Journal } from '../log/journal';
import type { Services } from './services';
import type { RunState, Thread } from '../log/conversation';

export interface RunSetup {
  readonly services: Services;
  /** The agent that the caller named. */
  readonly entry: AgentDefinition;
  readonly runId: string;
  readonly log: LogRef;
  readonly context: unknown;
  readonly cancellation: Cancellation;
  /** Set when the run is streamed. */
  readonly listener?: (event: RunEvent) => void;
  /** Asked between steps. Once it gives true it must keep to it, and the run is left for `advance` to continue. */
  readonly shouldYield?: () => boolean;
}

/** One process's stretch of work on a run, and everything that its steps share. */
export class Run implements Environment, Home {
  readonly services: Services;
  readonly runId: string;
  readonly context: unknown;
  readonly cancellation: Cancellation;
  readonly hooks: readonly Hooks[];
  readonly journal: Journal;
  readonly workspace: Workspace;
  readonly fields: readonly PersistedField[];
  /** The decoded answer, when this process saw it arrive. */
  output?: { readonly value: unknown };
  private openedScope?: Scope;

  constructor(readonly setup: RunSetup) {
    this.services = setup.services;
    this.runId = setup.runId;
    this.context = setup.context;
    this.cancellation = setup.cancellation;
    this.hooks = setup.services.hooks();
    this.journal = new Journal(setup.log, setup.services, (event) => this.emit(event));
    this.workspace = new Workspace(this, (state, onSaved) => this.journal.write([], state, onSaved));
    this.fields = persistedFields(setup.context, setup.entry.contextClass);
    this.workspace.tracking = this.fields.length > 0;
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

  get logId(): string | undefined {
    return this.journal.lease?.log.id;
  }

  /** Absent until the run has started. */
  get state(): RunState | undefined {
    const { run } = this.journal.conversation;
    return run?.start.runId === this.runId ? run : undefined;
  }

  get usage(): Usage {
    return this.state?.usage ?? NO_USAGE;
  }

  resolve<T>(type: Class<T>): Awaitable<T> {
    return this.cancellation.race(this.scope.resolve(type));
  }

  private get scope(): Scope {
    return (this.openedScope ??= this.services.injector.openScope({
      key: RunContext,
      value: () => {
        this.workspace.tracking = true;
        const { journal, setup } = this;
        return new RunContext(this, {
          get agent() {
            return journal.conversation.main.agent || setup.entry.name;
          },
        });
      },
    }));
  }

  checkLease(): Promise<void> | undefined {
    return this.journal.lease?.check();
  }

  /** Resolves once the events are durable. */
  append(thread: Thread, ...bodies: EventBody[]): Promise<void> {
    return this.write(bodies.map((body) => this.journal.stamp(thread, body)));
  }

  /** As `append`, for events that have their origin. State that was changed outside any call is saved first. */
  async write(events: readonly LoggedEvent[]): Promise<void> {
    if (this.workspace.root.touched) await this.flush();
    if (!this.journal.lease) return this.journal.accept(events);
    await this.workspace.save([], () => this.journal.write(events));
  }

  /** There is no call to fail when such state cannot be saved, so only the app is told. */
  async flush(everything?: boolean): Promise<void> {
    try {
      await this.workspace.flush(everything);
    } catch (error) {
      if (!(error instanceof StateError)) throw error;
      this.report(error);
    }
  }

  emit(event: RunEvent): void {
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
    this.workspace.end();
    await Promise.resolve(this.openedScope?.close()).catch(report);
    if (this.journal.lease) await this.journal.close().catch(report);
  }
}
