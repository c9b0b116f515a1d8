import type { Awaitable, Class } from '../core/types';
import type { Key } from './providers';

/** The instances of one run. */
export interface Scope {
  resolve<T>(key: Key<T>): Awaitable<T>;
  /** Disposes of what the scope made, newest first. */
  close(): Awaitable<void>;
}

/** A value that a run supplies to its scope. It is created only if something depends on it. */
export interface Seed {
  readonly key: Key;
  value(): unknown;
}

/** What a runner needs from a container. Implement it to use another container, such as Nest's. */
export interface Injector {
  openScope(seed?: Seed): Scope;
  /** Throws a `ConfigError` if `key` could not be resolved in a run. Builds nothing. */
  verify?(key: Key): void;
  /** The class behind `key`, if all runs share one instance of it only because the app named no lifetime. */
  sharedByDefault?(key: Key): Class | undefined;
}
