import { AsyncLocalStorage } from 'node:async_hooks';
import { ConfigError } from '../core/errors';
import type { Awaitable } from '../core/types';
import type { Journal, StateChange } from '../log/journal';
import type { Owners } from '../log/names';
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

/** Says which call is running, so that overlapping calls can share one context object and yet not a transaction. */
const frames = new AsyncLocalStorage<Frame>();
const boundContexts = new WeakMap<object, Workspace>();

/** The state and artifacts of one run. */
export class Workspace {
  #root?: Transaction;
  #ended = false;
  #tracking = false;
  #cells?: Cells;
  #artifacts?: RunArtifacts;
  #bound?: Binding;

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

  get cells(): Cells {
    return (this.#cells ??= new Cells(this.owners));
  }

  get artifacts(): RunArtifacts {
    return (this.#artifacts ??= new RunArtifacts(this.owners));
  }

  /** The transaction of the call that is running, or the root. */
  get current(): Transaction {
    for (let frame = this.#tracking ? frames.getStore() : undefined; frame; frame = frame.parent) {
      const { workspace, transaction } = frame;
      // A call that an earlier run gave up on keeps its own dead transaction, even when the context is used again.
      const ours = workspace === this || (this.#bound && workspace.#bound?.context === this.#bound.context);
      if (ours && transaction && !transaction.isClosed) return transaction;
    }
    return this.root;
  }

  /** Makes `current` work from now on. That slows every promise a little, so it waits for something that needs it. */
  track(): void {
    this.#tracking = true;
  }

  within<T>(transaction: Transaction | undefined, work: () => T): T {
    if (!this.#tracking) return work();
    let parent = frames.getStore();
    // Runs that each start the next must not keep all the earlier ones alive.
    while (parent?.workspace.ended) parent = parent.parent;
    return frames.run({ workspace: this, transaction, parent }, work);
  }

  /** Makes the stored state readable, and the context's `@Persist` fields views of it until `end`. */
  async open(context: unknown, fields = persistedFields(context)): Promise<void> {
    if (this.owners.store && !this.owners.store.readStateNow) await this.cells.preload();
    if (!fields.length) return;
    this.track();
    const object = context as Record<string, unknown>;
    const holder = boundContexts.get(object);
    // A run inside another, as in a guardrail or a tool, may be given its context. The changes are then the outer one's.
    for (let frame = frames.getStore(); frame; frame = frame.parent) if (frame.workspace === holder) return;
    if (holder)
      throw new ConfigError('This context has @Persist fields and another run is using it. Give each its own.');
    this.#bound = new Binding(object, fields, this.owners, this.cells, () => this.current);
    boundContexts.set(object, this);
  }

  unsavedFields(): Change[] {
    return this.#bound ? this.cells.unsaved(this.#bound.fields.map(({ key }) => key)) : [];
  }

  /** Saves state that goes with no event. */
  save(change: StateChange): Awaitable<void> {
    return this.journal.append([], change);
  }

  /**
   * Saves what instructions, guardrails and hooks have changed.
   * @param everything Also look for fields that were changed through a reference that somebody kept.
   */
  flush(everything = false): Promise<void> | undefined {
    if (everything) this.#bound?.fields.forEach(({ key }) => this.root.get(key));
    return this.#root?.touched ? this.saveRoot(this.#root) : undefined;
  }

  /** Catches up with other runs' changes to shared keys, so that a call starts from the newest values. */
  refresh(): Promise<void> | undefined {
    const { store } = this.owners;
    if (!store || store.readStateNow) return this.#cells?.refresh();
    // In turn with the saves, so that an older reading never replaces a newer value.
    return this.journal.inTurn(async () => this.cells.refresh());
  }

  /** Leaves the caller's context with plain fields that hold the saved values. */
  end(): void {
    this.#ended = true;
    if (!this.#bound) return;
    this.#bound.release(this.root);
    boundContexts.delete(this.#bound.context);
  }

  private async saveRoot(root: Transaction): Promise<void> {
    this.#root = undefined;
    const change = root.close();
    if (change) await this.save(change);
  }
}
