import { createHash } from 'node:crypto';
import type { Owner } from '../log/store';

/** Two keys of this length, at three bytes a unit, fit in an entry of a PostgreSQL index. */
const LONGEST_PLAIN_KEY = 256;

/** Text that every database keeps intact: NUL and lone surrogates are written as in JSON. */
export function encode(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

export function decode(encoded: string): string {
  return JSON.parse(`"${encoded}"`) as string;
}

/** What an id is looked up by. A long one is hashed, behind a mark that `encode` never gives. */
export function keyOf(id: string): string {
  const encoded = encode(id);
  if (encoded.length <= LONGEST_PLAIN_KEY) return encoded;
  return `\\#${createHash('sha256').update(encoded).digest('base64url')}`;
}

/** Keeps the scope in the clear, so that a log's key is enough to find what the log owns. */
export function ownerKeyOf(owner: Owner): string {
  const start = owner.indexOf(':') + 1;
  return owner.slice(0, start) + keyOf(owner.slice(start));
}
