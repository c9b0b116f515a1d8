import type { ByteRange, Guard, NewArtifact, Owner, StoredArtifact } from '../log/store';
import { select, sql, type Steps, untilRefused } from './database';
import { conditionsOf } from './erasure';
import { decode, encode, keyOf, type Keys } from './keys';
import { nextRevision } from './sql-state';
import { nameTenant } from './sql-tenants';

/**
 * SQLite reads a whole value even to give part of it. So an artifact's row has only its first chunk, and
 * `toolhand_chunks` has the rest.
 */
const CHUNK_BYTES = 2 ** 18;
const ALL: ByteRange = { start: 0, end: 2 ** 30 };

export function* saveArtifact(
  keys: Keys,
  owner: Owner,
  { name, mimeType, data, index }: NewArtifact,
  guard: Guard = {},
): Steps<number | undefined> {
  if (yield* untilRefused([...conditionsOf(keys, guard), ...(guard.logId ? [] : nameTenant(keys))])) return undefined;
  const [ownerKey, id] = [keys.ofOwner(owner), keyOf(name)];
  // This locks the owner's row, so concurrent saves cannot pick the same version number.
  yield nextRevision(ownerKey);
  const [row] = yield* select<{ version: unknown }>(sql`
    insert into toolhand_artifacts (owner, id, name, mime_type, size, text_index, data, version)
    values (${ownerKey}, ${id}, ${encode(name)}, ${encode(mimeType)}, ${data.length}, ${index ?? null},
      ${data.subarray(0, CHUNK_BYTES)},
      coalesce((select max(version) from toolhand_artifacts where owner = ${ownerKey} and id = ${id}) + 1, 0))
    returning version`);
  const version = Number(row!.version);
  for (let start = CHUNK_BYTES; start < data.length; start += CHUNK_BYTES) {
    yield sql`
      insert into toolhand_chunks (owner, id, version, start, data)
      values (${ownerKey}, ${id}, ${version}, ${start}, ${data.subarray(start, start + CHUNK_BYTES)})`;
  }
  return version;
}

interface ArtifactRow {
  readonly version: unknown;
  readonly mime_type: string;
  readonly size: unknown;
  readonly text_index: string | null;
  readonly data: Uint8Array | null;
}

export function* loadArtifact(
  keys: Keys,
  owner: Owner,
  name: string,
  wanted?: number,
  { start, end } = ALL,
): Steps<StoredArtifact | undefined> {
  if (wanted !== undefined && !Number.isSafeInteger(wanted)) return undefined;
  const [ownerKey, id] = [keys.ofOwner(owner), keyOf(name)];
  // A row of format 1 has all the data, and no size.
  const [row] = yield* select<ArtifactRow>(sql`
    select version, mime_type, coalesce(size, length(data)) as size, text_index,
      substr(data, ${start + 1}, ${end - start}) as data
    from toolhand_artifacts where owner = ${ownerKey} and id = ${id}
      and version between ${wanted ?? 0} and ${wanted ?? Number.MAX_SAFE_INTEGER}
    order by version desc limit 1`);
  if (!row) return undefined;
  const [version, size] = [Number(row.version), Number(row.size)];
  const length = Math.max(Math.min(end, size) - start, 0);
  const parts = row.data ? [row.data] : [];
  if ((row.data?.length ?? 0) < length) {
    const chunks = yield* select<{ start: unknown; data: Uint8Array }>(sql`
      select start, data from toolhand_chunks where owner = ${ownerKey} and id = ${id} and version = ${version}
        and start > ${start - CHUNK_BYTES} and start < ${end} order by start`);
    // It has been deleted since its row was read.
    if (!chunks.length) return undefined;
    parts.push(...chunks.map((chunk) => chunk.data.subarray(Math.max(start - Number(chunk.start), 0))));
  }
  const data = Buffer.concat(parts, length);
  return { name, version, mimeType: decode(row.mime_type), size, index: row.text_index ?? undefined, data };
}

export function* deleteArtifact(keys: Keys, owner: Owner, name: string, version: number): Steps<void> {
  for (const table of ['artifacts', 'chunks']) {
    const text = `delete from toolhand_${table} where owner = ? and id = ? and version = ?`;
    yield { text, values: [keys.ofOwner(owner), keyOf(name), version] };
  }
}
