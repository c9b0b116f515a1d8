import { AsyncLocalStorage } from 'node:async_hooks';
import type { Cancellation } from '../core/cancellation';
import { ConfigError, StoreError } from '../core/errors';
import { newId } from '../core/ids';
import type { LogView, Poller } from './poller';
import type { LogAddress, LogHead, LogRef, Store } from './store';
import { waitForStore } from './store-timeout';

/** The leases of the runs that the current code is running inside. Waiting for one of them would deadlock. */
const enclosing = new AsyncLocalStorage<readonly Lease[]>();

/** One tenant's store, and the poller that all tenants share. */
export interface LeaseHost {
  readonly store: Store;
  readonly poller: Poller;
  readonly tenant?: { readonly id: string };
}

/**
 * Something that this process holds in the store: the sole right to write to a log, or the claim on a run that waits in
 * its line. It is renewed until it is released, and lapses if the process dies.
 */
export class Lease {
  readonly holder = newId();
  readonly address: LogAddress;
  private stopRenewing?: () => void;
  private isEnclosing = false;

  constructor(
    private readonly host: LeaseHost,
    readonly log: LogRef,
    private readonly cancellation: Cancellation,
  ) {
    this.address = { tenantId: host.tenant?.id, logId: log.id };
  }

  get isHeld(): boolean {
    return this.stopRenewing !== undefined;
  }

  /** Starts renewing it, once the store has granted it. `listener` is called after each poll. */
  hold(listener: (view: LogView | undefined) => void): void {
    this.stopRenewing = this.host.poller.hold(this.address, this.holder, listener);
  }

  /** Stops renewing it, once a commit has ended it. */
  end(): void {
    this.stopRenewing?.();
    this.stopRenewing = undefined;
  }

  async release(): Promise<void> {
    const { host, cancellation } = this;
    this.end();
    try {
      await waitForStore(cancellation, () => host.store.release(this.log.id, this.holder));
    } catch (error) {
      // The run was aborted. The store keeps trying to release the lease, which otherwise lapses.
      if (error !== cancellation.reason) throw error;
    }
    host.poller.wake(this.address);
  }

  /** Runs `work` inside this lease, so that `checkNotNested` can detect a deadlock. The lease need not be held yet. */
  async enclose<T>(work: () => Promise<T>): Promise<T> {
    this.isEnclosing = true;
    try {
      return await enclosing.run([...(enclosing.getStore()?.filter((lease) => lease.isEnclosing) ?? []), this], work);
    } finally {
      this.isEnclosing = false;
    }
  }

  /** Throws if the log is held by a run that the calling code is part of. */
  checkNotNested({ holder }: LogHead): void {
    if (!enclosing.getStore()?.some((lease) => lease !== this && lease.isHeld && lease.holder === holder)) return;
    const { sessionId, id } = this.log;
    throw new ConfigError(
      `A run on ${sessionId ? `session ${sessionId}` : id} was started from inside one, and would wait for ever. Use another session, a delegate or ctx.schedule.`,
    );
  }
}

export function outsideLeases<T>(work: () => T): T {
  return enclosing.getStore() ? enclosing.run([], work) : work();
}

export class LostLeaseError extends StoreError {
  constructor() {
    super('Another process took this run over after its lease lapsed, or its session or user was deleted.');
  }
}
