import { createHash } from 'node:crypto';
import type { Owner } from '../log/store';

/** Two keys of this length and a tenant's prefix fit in a PostgreSQL index entry, even at three bytes a character. */
const LONGEST_PLAIN_KEY = 256;

/** Text that every database keeps intact: NUL and lone surrogates are written as in JSON. */
export function encode(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

export function decode(encoded: string): string {
  return JSON.parse(`"${encoded}"`) as string;
}

/** The lookup key for a name. A long name is hashed, and gets a prefix that `encode` never produces. */
export function keyOf(name: string): string {
  const encoded = encode(name);
  return encoded.length <= LONGEST_PLAIN_KEY ? encoded : `\\#${hash(encoded)}`;
}

/** The keys of one tenant's logs, runs, users and owners. No id that an app can choose gives another tenant's key. */
export class Keys {
  /** The `tenant_id` column, which also begins every key. It is empty for the data that has no tenant. */
  readonly tenant: string;

  constructor(readonly tenantId?: string) {
    this.tenant = tenantId === undefined ? '' : `\\T${hash(encode(tenantId)).slice(0, 22)}:`;
  }

  of(id: string): string {
    return this.tenant + keyOf(id);
  }

  ofUser(userId: string | undefined): string | null {
    return userId === undefined ? null : this.of(userId);
  }

  /** Stands for an erased user, or the whole tenant, without keeping the id. */
  ofErasure(userId?: string): string {
    return hash(this.ofUser(userId) ?? this.tenant);
  }

  /** Stands for an erased run, by its `requestKey`. */
  ofRequest(requestKey: string): string {
    return hash(`\\R${this.of(requestKey)}`);
  }

  /** Keeps the scope in the clear, so that a log's key is enough to find what the log owns. */
  ofOwner(owner: Owner): string {
    const start = owner.indexOf(':') + 1;
    return start ? owner.slice(0, start) + this.of(owner.slice(start)) : owner + this.tenant;
  }
}

function hash(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}
