import { StoreError } from '../core/errors';
import type { Store } from '../session/store';
import { MemoryStore } from './memory';

/** The store at `location`. Nothing is loaded, created or connected until its first use. */
export function openStore(location?: string): Store {
  if (location !== undefined && location !== ':memory:') throw new StoreError('Only ":memory:" is available so far.');
  return new MemoryStore();
}
