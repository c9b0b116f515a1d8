import { memo } from '../core/memo';
import { LONGEST_TIMER_MS } from '../core/timers';
import type { Hold, LineEntry, LiveBatch, LogAddress, LogHead, Store } from './store';

/*
 * A runner's periodic queries. One polls all the logs that the runner holds or watches, and one renews all its leases
 * and claims. `TTL`, `RENEWAL` and `GRACE` are fractions of `leaseMs`, the time for which a dead process blocks a
 * session.
 */

const POLL_MS = 100;
/** A log whose watchers are all idle is polled only once in this many polls. */
const IDLE_POLLS = 4;
/**
 * With more logs than this, one that is held but not watched is polled at the idle rate too. A cancel still stops its
 * next call, because the store refuses that commit.
 */
const MANY_LOGS = 100;
/** How long a lease or a claim lasts without renewal. */
const TTL = 1 / 2;
const RENEWAL = 1 / 8;
/**
 * How long a lease or claim must stay lapsed before its holder counts as dead. It is counted in polls that the store
 * answered, so after an outage every live holder has this long to renew. No two machines' clocks are compared.
 */
const GRACE = 1 / 4;

/** A log's head, with what the polls before it have shown. */
export interface LogView extends LogHead {
  /** The holders and claimants that have stayed lapsed for the grace period. */
  readonly dead: ReadonlySet<string>;
  /** The first run in line has had no process for one more grace period, and no worker has taken it. */
  readonly isDeserted: boolean;
}

/** Whether a lease or a claim may be taken over. */
export function isVacant(view: LogView, hold: Hold, holder = ''): boolean {
  return hold === 'free' || view.dead.has(holder);
}

/** The runs that are taking their turn or waiting for it, in the order of their turns. */
export const turnsIn = memo(({ line }: LogHead): readonly LineEntry[] => {
  const waiting = line.filter(({ status, isEarly }) => status === 'reserved' || (status === 'queued' && !isEarly));
  return [...line.filter(({ status }) => status === 'running'), ...waiting];
});

export function entryIn({ line }: Pick<LogHead, 'line'>, runId: string): LineEntry | undefined {
  return line.find((entry) => entry.runId === runId);
}

/** Whether a run's process has left it or died. */
export function isOrphan(view: LogView, { claim, claimant }: LineEntry): boolean {
  return isVacant(view, view.lease, view.holder) && isVacant(view, claim, claimant);
}

/** One caller's subscription to a log. */
export interface Watch {
  /**
   * Waits for a poll that begins after this call. Gives the log's view, or `undefined` if there is no such log.
   * @param isWanted Skips the views for which it gives false.
   */
  next(isWanted?: (view: LogView) => boolean): Promise<LogView | undefined>;
  /** All of the log's live batches so far, if they were asked for. */
  readonly live: readonly LiveBatch[];
  /** Set it while nothing is under way in the log, so that it is polled less often. */
  isIdle: boolean;
  close(): void;
}

type Listener = (view: LogView | undefined) => void;

/** A call of `next` that has no answer yet. */
interface Waiter {
  readonly watch: Watch;
  readonly isWanted?: (view: LogView) => boolean;
  readonly resolve: Listener;
  reject(error: unknown): void;
}

/** The poller's state for one log. */
class Watched {
  /** By holder. */
  readonly holds = new Map<string, Listener>();
  readonly watches = new Set<Watch>();
  readonly waiting: Waiter[] = [];
  live?: LiveBatch[];
  /** For each lapsed holder, the number of polls in a row that found it so. */
  lapses = new Map<string, number>();
  desertedPolls = 0;
  /** Another process wants its live text, which is written after each poll. */
  isFollowed = false;

  constructor(readonly address: LogAddress) {}

  /** @param polls What this poll adds to the grace count: 1 or 0. */
  see(head: LogHead, polls: number, gracePolls: number): LogView {
    const claimants = head.line.flatMap(({ claim, claimant }) => (claim === 'lapsed' ? claimant! : []));
    const lapsed = head.lease === 'lapsed' ? [head.holder, ...claimants] : claimants;
    this.lapses = new Map(lapsed.map((holder) => [holder, (this.lapses.get(holder) ?? 0) + polls]));
    const dead = new Set(lapsed.filter((holder) => this.lapses.get(holder)! > gracePolls));
    const view = { ...head, dead, isDeserted: false };
    const [first] = turnsIn(head);
    this.isFollowed = first?.followed === true;
    this.desertedPolls = first && isOrphan(view, first) ? this.desertedPolls + polls : 0;
    view.isDeserted = this.desertedPolls > gracePolls;
    return view;
  }

  /** Restarts the grace counts. Live holders could not renew during an outage, so earlier lapses prove nothing. */
  forget(): void {
    this.lapses.clear();
    this.desertedPolls = 0;
  }
}

export class Poller {
  readonly ttlMs: number;
  readonly graceMs: number;
  private readonly pollMs: number;
  private readonly logs = new Map<string, Watched>();
  /** The logs to poll at once. */
  private readonly woken = new Set<Watched>();
  private watches = 0;
  private timers?: { readonly poll: NodeJS.Timeout; readonly renewal: NodeJS.Timeout };
  private ticks = 0;
  private countedAt = -Infinity;
  private isDue = false;
  private isPolling = false;

  constructor(
    private readonly store: () => Store,
    private readonly leaseMs: number,
  ) {
    this.ttlMs = leaseMs * TTL;
    this.graceMs = leaseMs * GRACE;
    this.pollMs = Math.min(POLL_MS, leaseMs * RENEWAL);
  }

  /** Keeps renewing a lease or claim, and calls `listener` after each poll. Call the returned function to stop. */
  hold(address: LogAddress, holder: string, listener: Listener): () => void {
    const log = this.add(address);
    log.holds.set(holder, listener);
    return () => {
      if (log.holds.get(holder) === listener && log.holds.delete(holder)) this.prune(log);
    };
  }

  /** Keeps the process alive until it is closed. */
  watch(address: LogAddress, wantsLive = false): Watch {
    const log = this.add(address);
    let isFirst = true;
    this.watches++;
    this.timers!.poll.ref();
    const watch: Watch = {
      isIdle: false,
      live: wantsLive ? (log.live ??= []) : [],
      next: (isWanted) =>
        new Promise((resolve, reject) => {
          log.waiting.push({ watch, isWanted, resolve, reject });
          if (isFirst) this.wake(address);
          isFirst = false;
        }),
      close: () => {
        if (!log.watches.delete(watch)) return;
        if (!--this.watches) this.timers!.poll.unref();
        this.prune(log);
      },
    };
    log.watches.add(watch);
    return watch;
  }

  /** Polls a log at once. Called after this process changes it, so that local watchers need not wait for the timer. */
  wake(address: LogAddress): void {
    const log = this.watches ? this.logs.get(keyOf(address)) : undefined;
    if (!log?.watches.size) return;
    this.woken.add(log);
    void this.drain();
  }

  private add(address: LogAddress): Watched {
    this.timers ??= {
      poll: setInterval(() => this.tick(), this.pollMs).unref(),
      renewal: setInterval(() => this.renew(), Math.min(this.leaseMs * RENEWAL, LONGEST_TIMER_MS)).unref(),
    };
    const key = keyOf(address);
    if (!this.logs.has(key)) this.logs.set(key, new Watched(address));
    return this.logs.get(key)!;
  }

  private prune(log: Watched): void {
    if (log.watches.size || log.holds.size) return;
    this.logs.delete(keyOf(log.address));
    if (this.logs.size) return;
    clearInterval(this.timers!.poll);
    clearInterval(this.timers!.renewal);
    this.timers = undefined;
  }

  private tick(): void {
    this.isDue = true;
    void this.drain();
  }

  /** A failure is ignored: the next renewal may succeed, and the next commit finds out if another process took over. */
  private renew(): void {
    const holds = [...this.logs.values()].flatMap(({ address, holds }) =>
      [...holds.keys()].map((holder) => ({ ...address, holder })),
    );
    if (holds.length)
      this.store()
        .renew(holds, this.ttlMs)
        .catch(() => {});
  }

  /** One poll at a time, so that no view is older than the one before it. */
  private async drain(): Promise<void> {
    if (this.isPolling) return;
    this.isPolling = true;
    while (this.isDue || this.woken.size) {
      const [logs, isTimed] = this.isDue ? [this.dueLogs(), true] : [[...this.woken], false];
      this.isDue = false;
      this.woken.clear();
      if (logs.length) await this.poll(logs, isTimed);
    }
    this.isPolling = false;
  }

  private dueLogs(): Watched[] {
    const logs = [...this.logs.values()];
    if (++this.ticks % IDLE_POLLS === 0) return logs;
    const isUrgent = (log: Watched): boolean => log.holds.size > 0 && (log.isFollowed || logs.length <= MANY_LOGS);
    return logs.filter((log) => isUrgent(log) || this.woken.has(log) || [...log.watches].some(({ isIdle }) => !isIdle));
  }

  private async poll(logs: readonly Watched[], isTimed: boolean): Promise<void> {
    const asked = logs.map((log) => ({ log, holds: [...log.holds], waiting: log.waiting.splice(0) }));
    const started = performance.now();
    let heads: Awaited<ReturnType<Store['poll']>>;
    try {
      // A store may answer reads while it takes no writes, and then live holders cannot renew. So before a lapse is
      // counted, an empty renewal checks that writes work.
      if (logs.some(({ lapses }) => lapses.size)) await this.store().renew([], this.ttlMs);
      heads = await this.store().poll(
        logs.map(({ address, live }) => ({ ...address, liveAfter: live && (live.at(-1)?.position ?? -1) })),
      );
    } catch (error) {
      for (const log of this.logs.values()) log.forget();
      for (const { waiting } of asked) for (const { reject } of waiting) reject(error);
      return;
    }
    const now = performance.now();
    if (now - started > this.graceMs) for (const log of this.logs.values()) log.forget();
    // After a slow poll the next is due at once, and holders have had no time to renew in between.
    const polls = isTimed && now - this.countedAt >= this.pollMs / 2 ? 1 : 0;
    if (polls) this.countedAt = now;
    asked.forEach(({ log, holds, waiting }, index) => {
      const head = heads[index];
      for (const batch of head?.live ?? []) log.live!.push(batch);
      const view = head && log.see(head, polls, Math.ceil(this.graceMs / this.pollMs));
      for (const [holder, listener] of holds) if (log.holds.get(holder) === listener) listener(view);
      for (const waiter of waiting) {
        const isSkipped = view && log.watches.has(waiter.watch) && waiter.isWanted?.(view) === false;
        if (isSkipped) log.waiting.push(waiter);
        else waiter.resolve(view);
      }
    });
  }
}

export function keyOf({ tenantId, logId }: LogAddress): string {
  return `${tenantId?.length ?? ''}:${tenantId ?? ''}${logId}`;
}
