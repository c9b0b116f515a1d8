import { AsyncLocalStorage } from 'node:async_hooks';
import { ConfigError, StoreError } from '../core/errors';
import { RunArtifacts } from './artifacts';
import { Binding } from './binding';
import { Cells, type Change, type Writer } from './cells';
import { Draft, type DraftHost } from './transaction';
import type { Home } from '../log/names';
import { persistedFields } from './persist';

interface Frame {
  readonly workspace: Workspace;
  readonly draft?: Draft;
  readonly parent?: Frame;
}

/** Says which call is running, so that overlapping calls can share one context object and yet not a draft. */
const frames = new AsyncLocalStorage<Frame>();
const boundContexts = new WeakMap<object, Workspace>();

/** The state and artifacts of one run. */
export class Workspace implements DraftHost {
  root: Draft = new Draft(this);
  ended = false;
  /** Whether anything finds its draft by asking which call is running. Tracking that slows every promise a little. */
  tracking = false;
  private lazyCells?: Cells;
  private lazyArtifacts?: RunArtifacts;
  private bound?: Binding;
  private queue?: Promise<unknown>;

  /** @param write Saves state that goes with no event. */
  constructor(
    private readonly home: Home,
    private readonly write: Writer = async (state, onSaved) => {
      const outcome = state.length ? await home.store!.commit({ state }) : 'saved';
      if (outcome === 'stale') return false;
      if (outcome !== 'saved') throw new StoreError(`The store refused state: ${outcome}.`);
      onSaved?.();
      return true;
    },
  ) {}

  get cells(): Cells {
    return (this.lazyCells ??= new Cells(this.home));
  }

  get artifacts(): RunArtifacts {
    return (this.lazyArtifacts ??= new RunArtifacts(this.home));
  }

  /** The draft of the call that is running, or the root. */
  get current(): Draft {
    for (let frame = this.tracking ? frames.getStore() : undefined; frame; frame = frame.parent) {
      // A call that an earlier run gave up on keeps its own dead draft, even when the context is used again.
      const ours = frame.workspace === this || (this.bound && frame.workspace.bound?.context === this.bound.context);
      if (ours && frame.draft && frame.draft.status !== 'saved') return frame.draft;
    }
    return this.root;
  }

  within<T>(draft: Draft | undefined, work: () => T): T {
    if (!this.tracking) return work();
    let parent = frames.getStore();
    // Runs that each start the next must not keep all the earlier ones alive.
    while (parent?.workspace.ended) parent = parent.parent;
    return frames.run({ workspace: this, draft, parent }, work);
  }

  /** Makes the stored state readable, and the context's `@Persist` fields views of it until `end`. */
  async open(context: unknown, fields = persistedFields(context)): Promise<void> {
    if (this.home.store && !this.home.store.readStateNow) await this.cells.preload();
    if (!fields.length) return;
    this.tracking = true;
    const object = context as Record<string, unknown>;
    const holder = boundContexts.get(object);
    // A run inside another, as in a guardrail or a tool, may be given its context. The changes are then the outer one's.
    for (let frame = frames.getStore(); frame; frame = frame.parent) if (frame.workspace === holder) return;
    if (holder)
      throw new ConfigError('This context has @Persist fields and another run is using it. Give each its own.');
    this.bound = new Binding(object, fields, this.home, this.cells, () => this.current);
    boundContexts.set(object, this);
  }

  /** Saves one thing at a time, in the order asked. */
  save(changes: readonly Change[], write = this.write): Promise<void> {
    const work = async (): Promise<void> => void (await (changes.length ? this.cells.save(changes, write) : write([])));
    const saved = this.queue ? this.queue.then(work, work) : work();
    this.queue = saved;
    return saved;
  }

  /** Saves a draft's changes, or abandons it and throws. */
  async commit(draft: Draft, write: (changes: readonly Change[]) => Writer = () => this.write): Promise<void> {
    try {
      const changes = draft.changes();
      // A field that no call has changed yet is saved too, so that the value that the caller gave it lasts.
      const fields = this.bound && this.cells.unsaved(this.bound.fields.map(({ key }) => key));
      const others = fields?.filter(({ cell }) => !changes.some((change) => change.cell === cell)) ?? [];
      await this.save([...changes, ...others], write(changes));
      draft.settle();
    } catch (error) {
      draft.abandon();
      throw error;
    }
  }

  /**
   * Saves what instructions, guardrails and hooks have changed.
   * @param everything Also look for fields that were changed through a reference that somebody kept.
   */
  flush(everything = false): Promise<void> | undefined {
    const draft = this.root;
    if (everything) this.bound?.fields.forEach(({ key }) => draft.get(key));
    if (!draft.touched) return undefined;
    this.root = new Draft(this);
    return this.commit(draft).finally(() => (draft.status = 'saved'));
  }

  /** Catches up with other runs' changes to shared keys, so that a call starts from the newest values. */
  refresh(): Promise<void> | undefined {
    const { store } = this.home;
    if (!store || store.readStateNow) return this.lazyCells?.refresh();
    // In line with the saves, so that an older reading never replaces a newer value.
    return this.save([], async () => (await this.cells.refresh(), true));
  }

  /** Leaves the caller's context with plain fields that hold the saved values. */
  end(): void {
    this.ended = true;
    if (!this.bound) return;
    this.bound.release(this.root);
    boundContexts.delete(this.bound.context);
  }
}
