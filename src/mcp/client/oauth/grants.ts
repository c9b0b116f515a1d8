import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredOAuthTokens } from '@modelcontextprotocol/client';
import { newId } from '../../../core/ids';
import type { CommitOutcome, Guard, Owner, Store } from '../../../log/store';
import type { Cipher } from './cipher';
import { type Registration, STEP_TIMEOUT_MS } from './protocol';

/** Longer than any step can take, so a lock expires only if its process has died. */
const LOCK_MS = STEP_TIMEOUT_MS + 10_000;
const POLL_MS = 50;

/** What one user has granted the app on one server. */
export interface Grant extends Registration {
  readonly tokens: StoredOAuthTokens;
  /** When the access token expires, in milliseconds since the epoch. */
  readonly expiresAt?: number;
  /** Digests of the last authorisation codes. A server revokes the grant if a code is sent twice. */
  readonly usedCodes: readonly string[];
}

interface Row {
  readonly grant?: Grant;
  readonly lockedUntil?: number;
}

export interface Account {
  /** The tenant's, if there is one. */
  readonly store: Store;
  readonly tenantId: string | undefined;
  readonly userId: string;
}

/** One user's grant for one server, as an encrypted row in the store. Erasing the user erases it. */
export class StoredGrant {
  private readonly store: Store;
  private readonly owner: Owner;
  private readonly label: readonly unknown[];

  constructor(
    { store, tenantId, userId }: Account,
    private readonly serverName: string,
    private readonly cipher: Cipher,
  ) {
    this.store = store;
    this.owner = `credentials:${userId}`;
    this.label = ['grant', tenantId, userId, serverName];
  }

  async read(): Promise<Grant | undefined> {
    return (await this.readRow()).grant;
  }

  /**
   * Replaces the grant while holding a lock on its row, so that of several racing replicas only one spends a code or a
   * refresh token. The others wait, and then find that there is nothing left to do.
   * @param isNeeded Says whether the grant, as it now is, still has to be replaced.
   * @param replace Gives the new grant, or `undefined` to delete it. If it throws, the old one stays.
   * @returns The grant afterwards. It is `undefined` also if the user has been erased.
   */
  async update(
    isNeeded: (grant: Grant | undefined) => boolean,
    replace: (grant: Grant | undefined) => Promise<Grant | undefined>,
    guard?: Guard,
  ): Promise<Grant | undefined> {
    for (;;) {
      const { grant, lockedUntil = 0, version } = await this.readRow();
      if (!isNeeded(grant)) return grant;
      if (lockedUntil > Date.now()) {
        await sleep(POLL_MS);
        continue;
      }
      const lock = await this.write({ grant, lockedUntil: Date.now() + LOCK_MS }, version, guard);
      if (lock.outcome === 'fenced') return undefined;
      if (lock.outcome === 'stale') continue;

      const next = await replace(grant).catch(async (error: unknown) => {
        await this.write(grant && { grant }, lock.version);
        throw error;
      });
      const { outcome } = await this.write(next && { grant: next }, lock.version);
      return outcome === 'stale' ? this.read() : next;
    }
  }

  /** A row that was encrypted with another secret reads as empty, and the next sign-in replaces it. */
  private async readRow(): Promise<Row & { readonly version?: string }> {
    const entry = (await this.store.readState([this.owner])).find(({ key }) => key === this.serverName);
    if (!entry) return {};
    return { ...this.cipher.decrypt<Row>(JSON.parse(entry.value) as string, this.label), version: entry.version };
  }

  /** Writes or deletes the row, but only if it still has the `expected` version. */
  private async write(
    row: Row | undefined,
    expected: string | undefined,
    guard?: Guard,
  ): Promise<{ readonly outcome: CommitOutcome; readonly version: string }> {
    const version = newId();
    const value = row && JSON.stringify(this.cipher.encrypt(row, this.label));
    const state = [{ owner: this.owner, key: this.serverName, value, version, expected }];
    return { outcome: await this.store.commit({ state, guard }), version };
  }
}
