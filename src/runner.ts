import { Container } from './container/container';
import { selfProvided, token } from './container/providers';
import { ConfigError } from './core/errors';
import { checkOptions } from './core/options';
import { checkSettings, type Model } from './model/model';
import { checkStore } from './log/check-store';
import { checkPrices } from './model/prices';
import { toModel } from './providers/choose';
import { openai } from './providers/openai/openai';
import { KeyedMutex } from './log/keyed-mutex';
import { Poller } from './log/poller';
import { Jobs } from './run/jobs';
import { Overdue } from './run/line/overdue';
import type { ModelChooser } from './tool/context';
import { ConversationCache } from './log/cache';
import { Cancellation } from './core/cancellation';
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
  'modelSettings',
  'prices',
  'toolSearch',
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

/** A placeholder for when `model` is a function and there is no run to call it with. */
const CHOSEN_LATER: Model = {
  name: 'chosen for each run',
  respond: () => Promise.reject(new ConfigError("This runner's model is chosen for each run. Name one for this use.")),
};

/**
 * Whether the `model` option chooses by context. `openai` and the AI SDK's providers are functions too, but take a
 * name.
 */
function isChooser(choice: unknown): choice is ModelChooser {
  return typeof choice === 'function' && choice !== openai && !('languageModel' in choice);
}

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
  const {
    providers,
    container,
    hooks = [],
    onError,
    leaseMs = LEASE_MS,
    maxConcurrentCalls,
    history,
    toolSearch,
  } = options;
  checkOptions('A runner', options, RUNNER_OPTIONS);
  checkOptions('history', history, ['maxTokens', 'strategy', 'clearTokens', 'model']);
  checkOptions('toolSearch', toolSearch, ['results', 'first']);
  if (!['summary', 'window', 'clear'].includes(history?.strategy ?? 'summary')) {
    throw new ConfigError("history.strategy must be 'summary', 'window' or 'clear'.");
  }
  checkSettings('a runner', options.modelSettings);
  if (typeof options.store === 'object') checkStore(options.store);
  checkPrices(options.prices);
  for (const choice of [options.model, history?.model]) if (choice !== undefined && !isChooser(choice)) toModel(choice);
  checkLimits({
    leaseMs,
    maxConcurrentCalls,
    'history.maxTokens': history?.maxTokens,
    'history.clearTokens': history?.clearTokens,
    'toolSearch.results': toolSearch?.results,
  });
  if (container && providers) throw new ConfigError('A runner takes a container or providers, not both.');
  const injector = container ?? new Container([{ provide: Runner, useValue: runner }, ...(providers ?? [])]);
  const users = container instanceof Container ? container.users.add(runner) : undefined;
  const models = new Map<string | undefined, Model>();
  let store: Store | undefined;

  const services: Services = {
    options,
    injector,
    poller: new Poller(() => services.store, leaseMs),
    jobs: new Jobs(),
    continuers: new Set(),
    crashRetries: new KeyedMutex(),
    overdue: new Overdue(() => services),
    sources: new Set(),
    live: new LiveRuns(),
    cache: new ConversationCache(),
    closed: new Cancellation(),
    get store() {
      if (typeof options.store === 'object') return options.store;
      return (store ??= (require('./store/open') as typeof import('./store/open')).openStore(options.store));
    },
    model(given = options.model, ctx) {
      if (isChooser(given) && !ctx) return CHOSEN_LATER;
      const choice = isChooser(given) ? given(ctx!()) : given;
      if (choice === undefined && given) throw new ConfigError('The function that chooses a model gave none.');
      if (choice !== undefined && typeof choice !== 'string') return toModel(choice);
      if (!models.has(choice)) models.set(choice, toModel(choice));
      return models.get(choice)!;
    },
    hooks: () => withTracing(hooks as readonly Hooks[], options),
    report: reporterFor(onError),
    async close() {
      const model = typeof options.model === 'object' ? toModel(options.model) : undefined;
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
