import { AsyncLocalStorage } from 'node:async_hooks';
import { ConfigError } from '../core/errors';
import { memo } from '../core/memo';
import type { Awaitable } from '../core/types';
import type { Journal } from '../log/journal';
import type { StateChange, StateRead } from '../log/journal-types';
import { LostLeaseError } from '../log/lease';
import { type Owners, ownersOf } from '../log/names';
import { waitForStore } from '../log/store-timeout';
import type { Guard } from '../log/store';
import { RunArtifacts } from './artifacts';
import { Binding } from './binding';
import { Cells, type Change } from './cells';
import { persistedFields } from './persist';
import { Transaction } from './transaction';

interface Frame {
  readonly workspace: Workspace;
  readonly transaction?: Transaction;
  readonly parent?: Frame;
}

/**
 * Tracks the running call, so that parallel calls can share one context object and still have their own transactions.
 */
const frames = new AsyncLocalStorage<Frame>();
/** The runs that are using each context. Runs of one session can overlap, as a turn and a background call do. */
const usersOf = memo((_context: object) => new Set<Workspace>());

/** The state and artifacts of one run. */
export class Workspace {
  #root?: Transaction;
  #ended = false;
  #tracking = false;
  #cells?: Cells;
  #artifacts?: RunArtifacts;
  #bound?: Binding;
  /** For a run that has no log: the last erasure of its user or tenant before it began. */
  #erasure?: Guard['erasure'];

  constructor(
    private readonly owners: Owners,
    private readonly journal: Journal,
  ) {}

  /** The transaction for code that runs outside any call. */
  get root(): Transaction {
    return (this.#root ??= new Transaction(this));
  }

  get ended(): boolean {
    return this.#ended;
  }

  get erasure(): Guard['erasure'] {
    return this.#erasure;
  }

  get cells(): Cells {
    return (this.#cells ??= new Cells(this.owners, () => this.#erasure && { erasure: this.#erasure }));
  }

  get artifacts(): RunArtifacts {
    return (this.#artifacts ??= new RunArtifacts(this.owners, () => ({
      logId: this.owners.logId && this.journal.log.id,
      // The app may still add to the artifacts of a result.
      holder: !this.#ended && this.journal.lease.isHeld ? this.journal.lease.holder : undefined,
      erasure: this.#erasure,
    })));
  }

  /** The transaction of the call that is running, or the root. */
  get current(): Transaction {
    return (this.#tracking && Workspace.#runningCall(this.#bound?.context, this)) || this.root;
  }

  /**
   * A call that outlives its run keeps its old transaction, so it cannot write to a later run with the same context.
   */
  static #runningCall(this: void, context: object | undefined, own?: Workspace): Transaction | undefined {
    for (let frame = frames.getStore(); frame; frame = frame.parent) {
      const { workspace, transaction } = frame;
      const ours = workspace === own || (context && workspace.#bound?.context === context);
      if (ours && transaction && (!transaction.isClosed || workspace.ended)) return transaction;
    }
    return undefined;
  }

  /** Starts tracking calls for `current`. `AsyncLocalStorage` slows every promise, so this is done only when needed. */
  track(): void {
    this.#tracking = true;
  }

  within<T>(transaction: Transaction | undefined, work: () => T): T {
    if (!this.#tracking) return work();
    let parent = frames.getStore();
    // Skip ended runs, or a chain of runs that each start the next would stay in memory.
    while (parent?.workspace.ended) parent = parent.parent;
    return frames.run({ workspace: this, transaction, parent }, work);
  }

  /** Makes the stored state readable, and the context's `@Persist` fields views of it until `end`. */
  async open(context: unknown, fields = persistedFields(context)): Promise<void> {
    const { store, tenantId, userId, logId } = this.owners;
    // Erasure stops a run that has a log by taking the log away. Any other must be able to tell that it happened.
    if (store && logId === undefined && (userId ?? tenantId) !== undefined) {
      this.#erasure = { userId, seen: await this.lastErasure() };
    }
    const refreshing = this.refresh();
    if (refreshing) await refreshing;
    if (!fields.length || this.#bound) return;
    this.track();
    const object = context as Record<string, unknown>;
    const [holder] = usersOf(object);
    if (holder && !this.hasSessionOf(holder)) {
      if (this.mayShareWith(holder)) return;
      throw new ConfigError('This context has @Persist fields and another run is using it. Give each its own.');
    }
    const current = (): Transaction => (Workspace.#runningOn(object) ?? this).current;
    this.#bound = new Binding(object, fields, this.owners, this.cells, current, holder && holder.#bound);
    usersOf(object).add(this);
  }

  /** Of the runs that are using a context, the one that the running code is part of, or else the oldest. */
  static #runningOn(context: object): Workspace | undefined {
    const users = usersOf(context);
    for (let frame = frames.getStore(); frame; frame = frame.parent)
      if (users.has(frame.workspace)) return frame.workspace;
    return users.values().next().value;
  }

  private hasSessionOf({ owners: other }: Workspace): boolean {
    const { store, sessionId, logId } = this.owners;
    return sessionId !== undefined && store === other.store && logId === other.logId;
  }

  /** Rejects if the run's user or tenant has been erased since the run began. */
  async checkNotErased(): Promise<void> {
    if (this.#erasure && (await this.lastErasure()) > this.#erasure.seen) throw new LostLeaseError();
  }

  /** The `temp:` keys that have been set, whose values a pause loses. */
  tempKeys(): string[] {
    return this.#cells?.tempKeys() ?? [];
  }

  /** Makes it an error to read these keys until they are set again. */
  markLost(keys: readonly string[] = []): void {
    for (const key of keys) this.cells.get(key).markLost();
  }

  unsavedFields(): Change[] {
    return this.#bound ? this.cells.unsaved(this.#bound.fields.map(({ key }) => key)) : [];
  }

  /** Saves a state change without logging an event. */
  save(change: StateChange): Awaitable<void> {
    return this.journal.append([], change);
  }

  /**
   * Saves what instructions, guardrails and hooks have changed.
   * @param everything Also look for fields that were changed through a reference that somebody kept.
   */
  flush(everything = false): Promise<void> | undefined {
    if (everything) this.#bound?.fields.forEach(({ key }) => this.cells.get(key).misfit ?? this.root.get(key));
    return this.#root?.touched ? this.saveRoot(this.#root) : undefined;
  }

  /** Catches up with other runs' changes, so that a call starts from the newest values. */
  refresh(): Promise<void> | undefined {
    const { store } = this.owners;
    // An open journal has brought the changes back with its last commit.
    if (!store || store.readStateNow || this.journal.isOpen) return this.#cells?.refresh([]);
    // In turn with the saves, so that an older reading never replaces a newer value.
    return this.journal.inTurn(async () => this.cells.refresh(ownersOf(this.owners)));
  }

  /** Gives nothing if the store can be read without waiting. */
  readAlong(): StateRead | undefined {
    return this.owners.store?.readStateNow ? undefined : this.cells.readAlong(ownersOf(this.owners));
  }

  /** Leaves the caller's context with the saved values, and refuses whatever the run's code writes from now on. */
  end(): void {
    if (this.#bound && !this.#ended) {
      const users = usersOf(this.#bound.context);
      if (users.size === 1) this.#bound.release(this.root, Workspace.#runningCall);
      users.delete(this);
    }
    this.#ended = true;
  }

  /**
   * Whether this run may use the context of the run that it was started from, as by a guardrail or a tool. Its changes
   * are then saved with the outer run, so it must not belong to another user or session.
   */
  private mayShareWith(outer: Workspace): boolean {
    const { tenantId, userId, sessionId } = this.owners;
    if (sessionId !== undefined || (tenantId ?? outer.owners.tenantId) !== outer.owners.tenantId) return false;
    if (userId !== undefined && (userId !== outer.owners.userId || tenantId !== outer.owners.tenantId)) return false;
    for (let frame = frames.getStore(); frame; frame = frame.parent) if (frame.workspace === outer) return true;
    return false;
  }

  private lastErasure(): Promise<number> {
    const { store, userId, cancellation } = this.owners;
    return waitForStore(cancellation, () => store!.lastErasure(userId));
  }

  private async saveRoot(root: Transaction): Promise<void> {
    this.#root = undefined;
    const change = root.close();
    if (change) await this.save(change);
  }
}
