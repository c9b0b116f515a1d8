import { Container } from './container/container';
import { selfProvided, token } from './container/providers';
import { ConfigError } from './core/errors';
import { checkOptions } from './core/options';
import type { Model } from './model/model';
import { openai } from './providers/openai/openai';
import { BaseRunner } from './run/base-runner';
import type { Hooks } from './run/hooks';
import { checkLimits } from './run/input';
import { LiveRuns } from './run/live-runs';
import type { RunnerOptions } from './run/options';
import type { Services } from './run/services';
import type { Store } from './log/store';
import { reporterFor } from './tool/direct';
import { withTracing } from './tracing/hooks';

const LEASE_MS = 12_000;
const RUNNER_OPTIONS = [
  'model',
  'providers',
  'container',
  'store',
  'onError',
  'hooks',
  'history',
  'searchTools',
  'maxConcurrentCalls',
  'leaseMs',
  'traceContent',
  'debug',
];

/** Runs agents. One runner serves any number of agents and users at once. */
export class Runner extends BaseRunner {
  /** Provide this to configure the runner that a `Container` builds. */
  static readonly options = token<RunnerOptions>('Runner.options');

  constructor(options: RunnerOptions = {}) {
    super((runner) => servicesOf(runner, options));
  }
}

selfProvided.set(Runner, {
  provide: Runner,
  inject: [Container],
  useFactory: async (container: Container) => {
    const options = container.has(Runner.options) ? await container.resolve(Runner.options) : {};
    return new Runner({ ...options, container });
  },
});

/** Fills in the defaults: OpenAI for the model, SQLite for the store, and our own container. */
function servicesOf(runner: BaseRunner, options: RunnerOptions): Services {
  const { providers, container, hooks = [], onError, leaseMs = LEASE_MS, maxConcurrentCalls } = options;
  checkOptions('A runner', options, RUNNER_OPTIONS);
  checkOptions('history', options.history, ['maxTokens', 'strategy', 'model']);
  checkLimits({ leaseMs, maxConcurrentCalls, 'history.maxTokens': options.history?.maxTokens });
  if (container && providers) throw new ConfigError('A runner takes a container or providers, not both.');
  const injector = container ?? new Container([{ provide: Runner, useValue: runner }, ...(providers ?? [])]);
  const users = container instanceof Container ? container.users.add(runner) : undefined;
  const models = new Map<string | undefined, Model>();
  let store: Store | undefined;

  const services: Services = {
    options,
    injector,
    leaseMs,
    sources: new Set(),
    live: new LiveRuns(),
    get store() {
      if (typeof options.store === 'object') return options.store;
      return (store ??= (require('./store/open') as typeof import('./store/open')).openStore(options.store));
    },
    model(choice = options.model) {
      if (typeof choice === 'object') return choice;
      if (!models.has(choice)) models.set(choice, openai(choice));
      return models.get(choice)!;
    },
    hooks: () => withTracing(hooks as readonly Hooks[], options),
    report: reporterFor(onError),
    async close() {
      const model = typeof options.model === 'object' ? options.model : undefined;
      const failures: unknown[] = [];
      users?.delete(runner);
      for (const held of [...services.sources, container ? undefined : (injector as Container), store, model]) {
        await held?.close?.().catch((error: unknown) => failures.push(error));
      }
      if (failures.length) throw failures[0];
    },
  };
  return services;
}
