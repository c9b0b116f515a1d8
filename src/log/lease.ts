import { AsyncLocalStorage } from 'node:async_hooks';
import type { Cancellation } from '../core/cancellation';
import { ConfigError, StoreError } from '../core/errors';
import { newId } from '../core/ids';
import { memo } from '../core/memo';
import { KeyedMutex } from './keyed-mutex';
import { waitForStore } from './store-timeout';
import type { LogHead, LogRef, Store, Wait } from './store';

const LONGEST_POLL_MS = 200;

/** The leases that the running code is inside of. To wait for one of them would be to wait for ever. */
const enclosing = new AsyncLocalStorage<readonly Lease[]>();
/** This process's runs on one log are served in order, and without polling. */
const mutexOf = memo((_store: Store) => new KeyedMutex());

/** The sole right to write to one log. It is renewed until released, and lapses if the process dies. */
export class Lease {
  readonly holder = newId();
  private renewal?: NodeJS.Timeout;
  private leaveLine?: () => void;
  private cancellation?: Cancellation;

  constructor(
    private readonly store: Store,
    readonly log: LogRef,
    private readonly ttlMs: number,
  ) {}

  /** Waits for its turn, until `cancellation` aborts. Aborts `cancellation` if the lease is ever lost. */
  async take(cancellation: Cancellation): Promise<LogHead> {
    const { store, log, ttlMs } = this;
    const outer = enclosing.getStore()?.filter((lease) => lease.renewal && lease.log.id === log.id) ?? [];
    try {
      if (outer.some((lease) => lease.store === store)) throw nested(log);
      const { ready: ahead, unlock: leave } = mutexOf(store).lock([log.id]);
      this.leaveLine = leave;
      this.cancellation = cancellation;
      // A run that waits has no log for an erasure to take away.
      const lastErasure = (): Promise<number> => waitForStore(cancellation, () => store.lastErasure(log.userId));
      let seen = ahead && (await lastErasure());
      await cancellation.race(ahead);
      for (let waitMs = 4; ; waitMs = Math.min(waitMs * 1.5, LONGEST_POLL_MS)) {
        cancellation.throwIfAborted();
        if (seen !== undefined && (await lastErasure()) > seen) throw lostLease();
        const head = await waitForStore(cancellation, (wait) => this.acquire(wait));
        if (head) {
          this.renewal = setInterval(() => this.renew(cancellation), ttlMs / 3).unref();
          return head;
        }
        seen ??= await lastErasure();
        // Another store object may be the same database and tenant, or not. Only the holder can renew.
        for (const lease of outer) if (await store.renew(log.id, lease.holder, lease.ttlMs)) throw nested(log);
        await cancellation.race(new Promise((resolve) => setTimeout(resolve, waitMs * (0.5 + Math.random()))));
      }
    } catch (error) {
      this.leaveLine?.();
      throw error;
    }
  }

  /** Runs `work` as the holder. */
  enclose<T>(work: () => T): T {
    return enclosing.run([...(enclosing.getStore()?.filter((lease) => lease.renewal) ?? []), this], work);
  }

  async release(): Promise<void> {
    clearInterval(this.renewal);
    this.renewal = undefined;
    try {
      await waitForStore(this.cancellation, () => this.store.release(this.log.id, this.holder));
    } catch (error) {
      // The store goes on trying, and failing that the lease lapses.
      if (error !== this.cancellation?.reason) throw error;
    } finally {
      this.leaveLine?.();
    }
  }

  private renew(cancellation: Cancellation): void {
    this.store.renew(this.log.id, this.holder, this.ttlMs).then(
      (held) => held || !this.renewal || cancellation.abort(lostLease()),
      // The store is out of reach for now. The next commit finds out whether anyone took over.
      () => {},
    );
  }

  private async acquire(wait: Wait): Promise<LogHead | undefined> {
    const head = await this.store.acquire(this.log, this.holder, this.ttlMs, wait);
    if (head && wait.aborted) await this.store.release(this.log.id, this.holder);
    return head;
  }
}

export function outsideLeases<T>(work: () => T): T {
  return enclosing.getStore() ? enclosing.run([], work) : work();
}

export function lostLease(): StoreError {
  return new StoreError(
    'Another process took this run over after its lease lapsed, or its session or user was deleted.',
  );
}

function nested({ sessionId, id }: LogRef): ConfigError {
  return new ConfigError(
    `A run on ${sessionId ? `session ${sessionId}` : id} was started from inside one, and would wait for ever. Use another session, or a delegate.`,
  );
}
