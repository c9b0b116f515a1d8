import type { AgentDefinition } from '../agent/definition';
import type { Scope } from '../container/injector';
import { type Cancellation, Cancelled } from '../core/cancellation';
import { StateError } from '../core/errors';
import type { EventBody, RunEvent } from '../core/events';
import { addUsage, NO_USAGE, type Usage } from '../core/items';
import { type Awaitable, type Class, isThenable } from '../core/types';
import { outsideLeases } from '../log/lease';
import type { Owners } from '../log/names';
import { type PersistedField, persistedFields } from '../state/persist';
import type { LogRef, Store } from '../log/store';
import { Workspace } from '../state/workspace';
import { type Environment, type ErrorSource, RunContext } from '../tool/context';
import type { Hooks } from './hooks';
import { type Events, Journal, type StateChange } from '../log/journal';
import type { FunctionTool, ToolSource } from '../tool/function-tool';
import type { Supplier } from '../tool/toolbox';
import { RunError } from './result';
import type { Services } from './services';
import type { RunState, Thread } from '../log/conversation';

/** By default a run may make this many requests for each of its `maxTurns`. */
const REQUESTS_PER_TURN = 10;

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
    this.journal = new Journal(setup.log, setup.services, (event) => this.emit(event));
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

  /**
   * Counts a model request, or throws if the run may make no more.
   * @param unlogged What has been spent and is not in the log yet.
   */
  allowRequest(unlogged: readonly Usage[] = []): void {
    const { start, requests, usage } = this.logged!;
    const { tokenBudget = Infinity, maxTurns = Infinity, maxRequests = maxTurns * REQUESTS_PER_TURN } = start;
    const { totalTokens } = unlogged.reduce(addUsage, usage);
    if (totalTokens >= tokenBudget) {
      throw new RunError('token_budget', `The run has used ${totalTokens} tokens of its budget of ${tokenBudget}.`);
    }
    this.cancellation.throwIfAborted();
    this.requests = (this.requests ?? requests) + 1;
    if (this.requests <= maxRequests) return;
    throw new RunError(
      'max_requests',
      `The run had no answer after ${maxRequests} requests, with those of its delegates. Raise maxRequests if it needs more.`,
    );
  }

  build<T>(type: Class<T>): Awaitable<T> {
    return this.cancellation.race(this.scope.resolve(type));
  }

  async list(source: ToolSource): Promise<readonly FunctionTool[]> {
    this.services.sources.add(source);
    return this.cancellation.race(source.listTools());
  }

  private get scope(): Scope {
    return (this.openedScope ??= this.services.injector.openScope({
      key: RunContext,
      value: () => {
        this.workspace.track();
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
    this.services.live.delete(this);
    this.onClose?.forEach((resolve) => resolve());
  }

  /** Stops the run, and resolves once it has let go of everything. */
  cancel(): Promise<void> {
    this.cancellation.abort(new Cancelled());
    return new Promise((resolve) => (this.onClose ??= []).push(resolve));
  }
}
