import { ConfigError } from '../../core/errors';
import type { RunnerOptions } from '../../run/options';
import { Runner } from '../../runner';

/** Where Temporal is. Workers and their clients need the same values. */
export interface TemporalOptions {
  /** Such as `127.0.0.1:7233`. */
  readonly address: string;
  /** Default `default`. */
  readonly namespace?: string;
  /** Default `toolhand`. All workers on one queue need the same agents and store. */
  readonly taskQueue?: string;
  readonly apiKey?: string;
  /** As Temporal's own connections take it. */
  readonly tls?:
    | boolean
    | {
        readonly serverNameOverride?: string;
        readonly serverRootCACertificate?: Uint8Array;
        readonly clientCertPair?: { readonly crt: Uint8Array; readonly key: Uint8Array };
      };
  /** Headers for every request. */
  readonly metadata?: Record<string, string>;
}

export interface Target {
  readonly namespace: string;
  readonly taskQueue: string;
  readonly connection: Omit<TemporalOptions, 'namespace' | 'taskQueue'>;
}

export function targetOf(options: TemporalOptions | undefined): Target {
  if (typeof options?.address !== 'string' || !options.address) {
    throw new ConfigError("Say where Temporal is, as in temporal: { address: '127.0.0.1:7233' }.");
  }
  const { namespace = 'default', taskQueue = 'toolhand', ...connection } = options;
  return { namespace, taskQueue, connection };
}

/** A runner whose store other machines can use. Nothing is opened yet. */
export function sharedRunner(options: RunnerOptions): Runner {
  const runner = new Runner(options);
  if (runner.services.store.shared) return runner;
  throw new ConfigError(
    'Workers and their clients need a store that machines can share, which SQLite and memory are not. Set store to a postgres:// URL.',
  );
}
