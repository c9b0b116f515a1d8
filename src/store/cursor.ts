import { ConfigError } from '../core/errors';

/** A place in a list that is ordered by time and then by id, as text that is safe in a URL. */
export function writeCursor(time: number, id: string): string {
  return Buffer.from(JSON.stringify([time, id])).toString('base64url');
}

export function readCursor(cursor: string): [time: number, id: string] {
  try {
    const [time, id] = JSON.parse(Buffer.from(cursor, 'base64url').toString()) as unknown[];
    if (Number.isFinite(time) && typeof id === 'string' && !id.includes('\0')) return [time as number, id];
  } catch {
    // It gets the same error as one that parses to something else.
  }
  throw new ConfigError('after must be the cursor of an entry that an earlier page gave.');
}
