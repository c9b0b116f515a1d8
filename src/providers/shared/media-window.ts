/** The most that one request may carry. */
export interface MediaLimits {
  readonly maxPictures: number;
  readonly maxDocuments: number;
}

/** One picture or document of a history. */
export interface MediaEntry {
  /** The position of its item, and its own within that item. */
  readonly position: number;
  readonly index: number;
  /** How many replies come before it. Entries with the same count reach the model together. */
  readonly turn: number;
  readonly isUpload: boolean;
  readonly isPicture: boolean;
  readonly bytes: number;
}

/** As base64 this is the 32 MB that several servers allow. */
const MAX_BYTES = 24_000_000;

/**
 * The entries to leave out of a request. When a limit is passed, old ones go until half of it is free. The requests in
 * between then only add to the one before, and keep the provider's cache. The answer depends on the history alone, so
 * it is the same in every process. The newest entry always stays, and so do the user's latest uploads.
 */
export function overLimits(entries: readonly MediaEntry[], limits: MediaLimits): MediaEntry[] {
  const kept = new Set<MediaEntry>();
  const dropped: MediaEntry[] = [];
  const used = { bytes: 0, pictures: 0, documents: 0 };
  const count = ({ bytes, isPicture }: MediaEntry, sign: 1 | -1): void => {
    used.bytes += sign * bytes;
    used[isPicture ? 'pictures' : 'documents'] += sign;
  };
  const room = { bytes: MAX_BYTES, pictures: limits.maxPictures, documents: limits.maxDocuments };
  let uploadTurn = -1;

  /** Drops the oldest entries that count towards `measure`, until it is within `share` of its limit. */
  const shrink = (measure: keyof typeof used, share: number, mayGo: (entry: MediaEntry) => boolean): void => {
    for (const entry of kept) {
      if (used[measure] <= room[measure] * share) return;
      const counts = measure === 'bytes' ? entry.bytes > 0 : entry.isPicture === (measure === 'pictures');
      if (!counts || !mayGo(entry) || (entry.isUpload && entry.turn === uploadTurn)) continue;
      kept.delete(entry);
      count(entry, -1);
      dropped.push(entry);
    }
  };

  entries.forEach((newest, at) => {
    kept.add(newest);
    count(newest, 1);
    if (newest.isUpload) uploadTurn = newest.turn;
    if (entries[at + 1]?.turn === newest.turn) return;
    for (const measure of ['bytes', 'pictures', 'documents'] as const) {
      if (used[measure] <= room[measure]) continue;
      shrink(measure, 0.5, ({ turn }) => turn < newest.turn);
      // Entries of the newest turn are dropped only if they pass the limit by themselves.
      shrink(measure, 1, (entry) => entry !== newest);
    }
  });
  return dropped;
}
