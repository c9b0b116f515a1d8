import type { Injector } from '../container/injector';
import type { Model } from '../model/model';
import type { Store } from '../log/store';
import type { ErrorHandler } from '../tool/direct';
import type { ToolSource } from '../tool/function-tool';
import type { Hooks } from './hooks';
import type { LiveRuns } from './live-runs';
import type { RunnerOptions } from './options';

/** What a runner lends to each of its runs. */
export interface Services {
  readonly options: RunnerOptions;
  readonly injector: Injector;
  /** Touches nothing until it is used. */
  readonly store: Store;
  readonly leaseMs: number;
  /** The sources that runs have used, to close with the runner. */
  readonly sources: Set<ToolSource>;
  readonly live: LiveRuns;
  /** Never throws. */
  readonly report: ErrorHandler;
  /** The named model, or the runner's. */
  model(choice: Model | string | undefined): Model;
  hooks(): readonly Hooks[];
  close(): Promise<void>;
}
