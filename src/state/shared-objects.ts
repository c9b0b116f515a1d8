import { StateError } from '../core/errors';
import { isObject } from '../core/types';
import { childrenOf, watch } from './objects';

interface FirstUse {
  /** Whose state the object was stored in. Absent once it has been stored for several owners. */
  owner: string | undefined;
  readonly hasChanged: () => boolean;
}

/** The app's own objects that have been stored. A module's constant would be one, and all users can reach it. */
const firstUses = new WeakMap<object, FirstUse>();

interface Use {
  readonly key: string;
  readonly owner: string;
  /** False for a fallback, which is only read. */
  readonly isStored: boolean;
  /** Objects that were decoded for this owner, and so are shared with nobody. */
  readonly decoded: WeakSet<object>;
}

/**
 * Throws if the value holds an object that was stored for another owner and has changed since. Such an object is shared
 * between users, and the change may be one user's data.
 */
export function checkNotShared(value: unknown, { key, owner, isStored, decoded }: Use): void {
  const objects = new Set(isObject(value) ? [value] : []);
  for (const object of objects) {
    for (const child of childrenOf(object)) if (isObject(child)) objects.add(child);
    if (decoded.has(object)) continue;
    const first = firstUses.get(object);
    if (!first && isStored) firstUses.set(object, { owner, hasChanged: watch(object) });
    if (!first || first.owner === owner) continue;
    if (first.hasChanged()) {
      throw new StateError(
        `${key} would hold an object that was stored for another user and has changed since. Never change a shared default in place: pass it as the fallback of get or update, or store a copy.`,
      );
    }
    if (isStored) first.owner = undefined;
  }
}
