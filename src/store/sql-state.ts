import { newId } from '../core/ids';
import type { Owner, StateChanges, StateCursor, StateEntry, StateWrite } from '../log/store';
import { orElse, type Query, type Result, sql } from './database';
import { decode, encode, keyOf, type Keys } from './keys';

/*
 * Each commit to an owner's state raises that owner's revision, and locks the owner's row until it ends. So a reader
 * who has seen one revision can ask for only the later changes. An owner that is erased starts again in a new epoch.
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

export function nextRevision(ownerKey: string): Query {
  return sql`
    insert into toolhand_owners as known (owner, epoch, revision) values (${ownerKey}, ${newId()}, 1)
    on conflict (owner) do update set revision = known.revision + 1`;
}

export function writeState(keys: Keys, owner: Owner, writes: readonly StateWrite[]): Query[] {
  const ownerKey = keys.ofOwner(owner);
  const queries = [nextRevision(ownerKey), ...writes.flatMap((write) => writeKey(ownerKey, write))];
  if (writes.every(({ value }) => value !== undefined)) return queries;
  return [
    ...queries,
    sql`
      update toolhand_owners set forgotten = revision - ${REVISIONS_KEPT} where owner = ${ownerKey} and exists
        (select 1 from toolhand_deleted where owner = ${ownerKey} and revision <= toolhand_owners.revision - ${REVISIONS_KEPT})`,
    sql`
      delete from toolhand_deleted
      where owner = ${ownerKey} and revision <= (select forgotten from toolhand_owners where owner = ${ownerKey})`,
  ];
}

function writeKey(ownerKey: string, { key, value, version, expected }: StateWrite): Query[] {
  const id = keyOf(key);
  const write =
    expected === undefined
      ? sql`
        insert into toolhand_state (owner, id, name, version, value, revision)
        values (${ownerKey}, ${id}, ${encode(key)}, ${encode(version)}, ${value ?? ''},
          (select revision from toolhand_owners where owner = ${ownerKey}))
        on conflict do nothing`
      : sql`
        update toolhand_state set version = ${encode(version)}, value = ${value ?? ''},
          revision = (select revision from toolhand_owners where owner = ${ownerKey})
        where owner = ${ownerKey} and id = ${id} and version = ${encode(expected)}`;
  if (value !== undefined) return [orElse('stale', write)];
  return [
    orElse('stale', write),
    sql`
      insert into toolhand_deleted (owner, revision, id, name)
      select owner, revision, id, name from toolhand_state where owner = ${ownerKey} and id = ${id}`,
    sql`delete from toolhand_state where owner = ${ownerKey} and id = ${id}`,
  ];
}

/** One statement for each owner, so that its rows are those of one moment. `seen` is the reader's revision, or -1 if it must read everything again. */
export function readChanges(keys: Keys, cursors: readonly StateCursor[] = []): Query[] {
  return cursors.map(({ owner, since: { epoch = null, revision = -1 } = {} }) => {
    const ownerKey = keys.ofOwner(owner);
    return sql`
      with head as (
        select epoch, revision,
          case when epoch = ${epoch} and ${revision} between forgotten and revision then cast(${revision} as bigint) else -1 end as seen
        from toolhand_owners where owner = ${ownerKey})
      select 'owner' as kind, epoch as name, cast(revision as text) as version, cast(seen as text) as value from head
      union all select 'entry', name, version, value from toolhand_state
        where owner = ${ownerKey} and revision > (select seen from head)
      union all select 'deleted', name, '', '' from toolhand_deleted
        where owner = ${ownerKey} and revision > (select seen from head where seen >= 0)`;
  });
}

export function changesIn(cursors: readonly StateCursor[] = [], results: readonly Result[]): StateChanges[] {
  return cursors.map(({ owner }, index) => {
    const rows = results[index]!.rows as readonly (StateRow & { kind: string })[];
    const ofKind = (wanted: string): StateRow[] => rows.filter(({ kind }) => kind === wanted);
    const [head] = ofKind('owner');
    return {
      entries: ofKind('entry').map((row) => entryOf(owner, row)),
      deleted: head && Number(head.value) >= 0 ? ofKind('deleted').map(({ name }) => decode(name)) : undefined,
      at: head && { epoch: head.name, revision: Number(head.version) },
    };
  });
}
