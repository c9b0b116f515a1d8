import { digest } from '../../core/ids';
import type { RunContext } from '../../tool/context';
import type { Connection } from './connection';
import type { HttpEndpoint } from './transport';

const IDLE_MS = 300_000;

interface Pooled {
  readonly connection: Connection;
  activeRequests: number;
  idleTimer?: NodeJS.Timeout;
}

/**
 * One connection for each tenant, user and set of credentials. Past `maxOpen`, the least recently used are closed. One
 * that is in use is never closed, and no request waits for room, so one user's slow call cannot hold up another's.
 */
export class ConnectionPool {
  /** Least recently used first. */
  private readonly open = new Map<string, Pooled>();
  private readonly closing = new Set<Promise<void>>();

  constructor(
    private readonly maxOpen: number,
    private readonly connect: (endpoint: HttpEndpoint) => Connection,
  ) {}

  async use<T>(ctx: RunContext, endpoint: HttpEndpoint, work: (connection: Connection) => Promise<T>): Promise<T> {
    const key = digest(JSON.stringify([ctx.tenantId, ctx.userId, endpoint.headers, endpoint.oauth]));
    const pooled = this.open.get(key) ?? { connection: this.connect(endpoint), activeRequests: 0 };
    this.open.delete(key);
    this.open.set(key, pooled);
    pooled.activeRequests++;
    clearTimeout(pooled.idleTimer);
    this.trim();
    try {
      return await work(pooled.connection);
    } finally {
      pooled.activeRequests--;
      if (!pooled.activeRequests && this.open.get(key) === pooled) {
        pooled.idleTimer = setTimeout(() => this.evict(key), IDLE_MS).unref();
      }
      this.trim();
    }
  }

  async close(): Promise<void> {
    for (const key of this.open.keys()) this.evict(key);
    await Promise.all(this.closing);
  }

  private trim(): void {
    for (const [key, { activeRequests }] of this.open) {
      if (this.open.size <= this.maxOpen) return;
      if (!activeRequests) this.evict(key);
    }
  }

  private evict(key: string): void {
    const { connection, idleTimer } = this.open.get(key)!;
    this.open.delete(key);
    clearTimeout(idleTimer);
    // Nobody is waiting on this connection, so an error in closing it is ignored.
    const closed: Promise<void> = connection
      .close()
      .catch(() => {})
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }
}
