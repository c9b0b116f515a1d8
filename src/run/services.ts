import type { Injector } from '../container/injector';
import type { Cancellation } from '../core/cancellation';
import { memo } from '../core/memo';
import type { ConversationCache } from '../log/cache';
import type { KeyedMutex } from '../log/keyed-mutex';
import type { Poller } from '../log/poller';
import type { Store } from '../log/store';
import type { Model, ModelChoice } from '../model/model';
import type { ModelChooser, RunContext } from '../tool/context';
import type { ErrorHandler } from '../tool/direct';
import type { ToolSource } from '../tool/function-tool';
import type { Hooks } from './hooks';
import type { Jobs } from './jobs';
import type { Continuer } from './line/takeover';
import { LiveRuns } from './live-runs';
import type { RunnerOptions } from './options';

/** What all of a runner's runs share. */
export interface Services {
  readonly options: RunnerOptions;
  readonly injector: Injector;
  /** Touches nothing until it is used. */
  readonly store: Store;
  readonly poller: Poller;
  readonly cache: ConversationCache;
  /** The sources that runs have used, to close with the runner. */
  readonly sources: Set<ToolSource>;
  readonly live: LiveRuns;
  readonly jobs: Jobs;
  /** One for each worker that `runner.work` has started. */
  readonly continuers: Set<Continuer>;
  /** Makes runs that have been through a crash run one at a time. See `whenTurnComes` in line/advance.ts. */
  readonly crashRetries: KeyedMutex;
  /** Once it watches, it tells `onError` of due work that no worker takes. */
  readonly overdue: { watch(): void };
  /** Aborts once the runner has closed. */
  readonly closed: Cancellation;
  readonly tenant?: { readonly id: string; readonly parent: Services };
  /** Never throws. */
  readonly report: ErrorHandler;
  /** The chosen model, or the runner's. Without `ctx`, one that a function chooses is a stand-in that cannot answer. */
  model(choice: ModelChoice | ModelChooser | undefined, ctx?: () => RunContext): Model;
  hooks(): readonly Hooks[];
  close(): Promise<void>;
}

const tenantsOf = memo((_services: Services) => new Map<string, WeakRef<Services>>());
const unused = new FinalizationRegistry((forget: () => void) => forget());

/** A tenant's services. They are the same object for as long as anything uses them, so its runs find each other. */
export function forTenant(parent: Services, id: string): Services {
  const tenants = tenantsOf(parent);
  const known = tenants.get(id)?.deref();
  if (known) return known;
  const services: Services = {
    ...parent,
    store: parent.store.tenant(id),
    live: new LiveRuns(),
    tenant: { id, parent },
    report: (error, source) => parent.report(error, { ...source, tenantId: id }),
  };
  tenants.set(id, new WeakRef(services));
  unused.register(services, () => tenants.get(id)?.deref() ?? tenants.delete(id));
  return services;
}
