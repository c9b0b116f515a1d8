import { newId } from '../core/ids';
import type { Owner, StateChanges, StateEntry, StateWrite } from '../log/store';
import { select, sql, type Steps } from './database';
import { decode, encode, keyOf, type Keys } from './keys';

/*
 * Each commit to an owner's state has the next revision of that owner, and holds the owner's row until it ends. So
 * whoever has read one revision can ask for just the later ones. An owner that is erased starts again in a new epoch.
 */

/** A deleted key is remembered for this many revisions. A reader who is further behind starts again. */
const REVISIONS_KEPT = 10_000;

export interface StateRow {
  readonly name: string;
  readonly version: string;
  readonly value: string;
}

export function entryOf(owner: Owner, { name, version, value }: StateRow): StateEntry {
  return { owner, key: decode(name), value, version: decode(version) };
}

export function* nextRevision(ownerKey: string): Steps<number> {
  const [row] = yield* select<{ revision: unknown }>(sql`
    insert into toolhand_owners as known (owner, epoch, revision) values (${ownerKey}, ${newId()}, 1)
    on conflict (owner) do update set revision = known.revision + 1 returning revision`);
  return Number(row!.revision);
}

/** Gives false if a version differs. */
export function* writeState(keys: Keys, owner: Owner, writes: readonly StateWrite[]): Steps<boolean> {
  const ownerKey = keys.ofOwner(owner);
  const revision = yield* nextRevision(ownerKey);
  for (const write of writes) if (!(yield* writeKey(ownerKey, revision, write))) return false;
  if (writes.every(({ value }) => value !== undefined)) return true;

  // A user's row stays, as the sign that there is something to erase.
  const isGone =
    owner.startsWith('log:') && !(yield sql`select 1 from toolhand_state where owner = ${ownerKey} limit 1`).count;
  const oldest = isGone ? revision : revision - REVISIONS_KEPT;
  const { count } = yield sql`delete from toolhand_deleted where owner = ${ownerKey} and revision <= ${oldest}`;
  if (isGone) yield sql`delete from toolhand_owners where owner = ${ownerKey}`;
  else if (count) yield sql`update toolhand_owners set forgotten = ${oldest} where owner = ${ownerKey}`;
  return true;
}

function* writeKey(ownerKey: string, revision: number, { key, value, version, expected }: StateWrite): Steps<boolean> {
  const id = keyOf(key);
  const { count } = yield expected === undefined
    ? sql`
        insert into toolhand_state (owner, id, name, version, value, revision)
        values (${ownerKey}, ${id}, ${encode(key)}, ${encode(version)}, ${value ?? ''}, ${revision})
        on conflict do nothing`
    : sql`
        update toolhand_state set version = ${encode(version)}, value = ${value ?? ''}, revision = ${revision}
        where owner = ${ownerKey} and id = ${id} and version = ${encode(expected)}`;
  if (count === 0 || value !== undefined) return count > 0;
  yield sql`delete from toolhand_state where owner = ${ownerKey} and id = ${id}`;
  yield sql`
    insert into toolhand_deleted (owner, revision, id, name) values (${ownerKey}, ${revision}, ${id}, ${encode(key)})`;
  return true;
}

/** One statement, so that the rows are those of one moment. */
export function* readChanges(keys: Keys, owner: Owner, cursor?: string): Steps<StateChanges> {
  const ownerKey = keys.ofOwner(owner);
  const [epoch, seen] = cursor === undefined ? [undefined, -1] : (JSON.parse(cursor) as [string, number]);
  const rows = yield* select<StateRow & { kind: string }>(sql`
    select 'owner' as kind, epoch as name, cast(revision as text) as version, cast(forgotten as text) as value
    from toolhand_owners where owner = ${ownerKey}
    union all select 'entry', name, version, value from toolhand_state where owner = ${ownerKey} and revision > ${seen}
    union all select 'deleted', name, '', '' from toolhand_deleted where owner = ${ownerKey} and revision > ${seen}`);
  const ofKind = (wanted: string): StateRow[] => rows.filter(({ kind }) => kind === wanted);
  const [head] = ofKind('owner');
  const follows = head !== undefined && head.name === epoch && Number(head.value) <= seen;
  if (cursor !== undefined && !(follows && seen <= Number(head.version))) return yield* readChanges(keys, owner);
  return {
    entries: ofKind('entry').map((row) => entryOf(owner, row)),
    deleted: follows ? ofKind('deleted').map(({ name }) => decode(name)) : undefined,
    cursor: head && JSON.stringify([head.name, Number(head.version)]),
  };
}
