import { ConfigError } from '../core/errors';
import { classOf, Mark } from '../core/marks';
import { stampOf } from '../core/stamp';
import type { Class } from '../core/types';
import { type Dependency, dependenciesOf } from './dependencies';
import type { Injector, Scope, Seed } from './injector';
import { disposeOf, Instances, type Plan } from './instances';
import {
  declaredLifetime,
  injectable,
  type Key,
  keyName,
  type Lifetime,
  type Provider,
  selfProvided,
} from './providers';

/** Marks a class whose instance is supplied by the run, such as `RunContext`. */
export const suppliedByRun = new Mark<true>('toolhand:seeded');

/** One step in a chain of dependencies, for error messages: the dependent, and which of its arguments it is. */
interface Link {
  readonly key: Key;
  readonly place: string;
}

/** Builds services, toolsets, agents and the runner, and disposes of them. */
export class Container implements Injector {
  /**
   * Runners that work with its singletons, and so must close before them.
   * @internal
   */
  readonly users = new Set<{ close(): Promise<void> }>();
  private readonly providers = new Map<Key, Provider>();
  private readonly plans = new Map<Key, Plan>();
  private readonly singletons = new Instances(this);

  /** @param providers Where two provide the same key, the later wins: that is how a test overrides one. */
  constructor(providers: readonly Provider[] = []) {
    this.providers.set(Container, { provide: Container, useValue: this });
    providers.forEach((provider, index) => {
      const key = typeof provider === 'function' ? provider : provider?.provide;
      if (!key) throw new ConfigError(`Provider ${index + 1} names nothing to provide. Is it a circular import?`);
      this.providers.set(key, provider);
    });
  }

  /** Gives the singleton for `key`, and builds it and its dependencies on first use. */
  async resolve<T>(key: Key<T>): Promise<T> {
    const plan = this.plan(key);
    if (plan.lifetime === 'singleton') return this.singletons.resolve(key);
    throw new ConfigError(`${keyName(key)} lives for one run (${runScopedPath(plan)}). Resolve it from openScope().`);
  }

  /** Whether a provider or a decorator says how to make `key`. */
  has(key: Key): boolean {
    return this.providerOf(key) !== undefined;
  }

  openScope(seed?: Seed): Scope {
    return new Instances(this, this.singletons, seed);
  }

  verify(key: Key): void {
    this.plan(key);
  }

  sharedByDefault(key: Key): Class | undefined {
    if (this.plan(key).lifetime === 'run') return undefined;
    const provider = this.providerOf(key)!;
    let type = key as Class;
    if ('lifetime' in provider && provider.lifetime) return undefined;
    if ('useValue' in provider) type = classOf(provider.useValue);
    else if ('useClass' in provider) type = provider.useClass;
    return declaredLifetime(type) === 'singleton' ? undefined : type;
  }

  /** Disposes of the singletons that it created, newest first. It does not dispose of `useValue` values. */
  async close(): Promise<void> {
    try {
      await Promise.all([...this.users].map((user) => user.close()));
    } finally {
      await this.singletons.close();
    }
  }

  /** @internal */
  plan(key: Key, chain: readonly Link[] = []): Plan {
    let plan = this.plans.get(key);
    if (!plan) this.plans.set(key, (plan = this.createPlan(key, chain)));
    return plan;
  }

  private providerOf(key: Key): Provider | undefined {
    const given = this.providers.get(key);
    if (given || typeof key !== 'function') return given;
    return selfProvided.own(key) ?? (injectable.all(key).length || suppliedByRun.own(key) ? key : undefined);
  }

  private createPlan(key: Key, chain: readonly Link[]): Plan {
    if (chain.some((link) => link.key === key)) {
      const path = chain.map((link) => `${keyName(link.key)} (${link.place})`).join(' -> ');
      throw new ConfigError(
        `Dependencies form a cycle: ${path} -> ${keyName(key)}. Move what they share to a service.`,
      );
    }
    const given = this.providerOf(key);
    if (!given) throw missing(key, chain);
    if (typeof given === 'function' && suppliedByRun.own(given)) return seedPlan(key);
    const provider = typeof given === 'function' ? { provide: key, useClass: given } : given;
    if ('useValue' in provider)
      return { key, lifetime: 'singleton', dependencies: [], create: () => provider.useValue };

    const { needs, place, create, lifetime = provider.lifetime } = recipeOf(provider);
    const dependencies = needs.map((need, index) =>
      !need.key || (need.optional && !this.has(need.key))
        ? undefined
        : this.plan(need.key, [...chain, { key, place: `${place} argument ${index + 1}` }]),
    );
    const runScoped = dependencies.some((dependency) => dependency?.lifetime === 'run');
    const dispose = provider.dispose ?? disposeOf;
    const plan: Plan = { key, lifetime: runScoped ? 'run' : (lifetime ?? 'singleton'), dependencies, create, dispose };
    if (runScoped && lifetime === 'singleton') {
      throw new ConfigError(
        `${keyName(key)} is a singleton but would hold one run's data (${runScopedPath(plan)}). Remove its lifetime.`,
      );
    }
    return plan;
  }
}

interface Recipe extends Pick<Plan, 'create'> {
  readonly needs: readonly Dependency[];
  readonly place: string;
  readonly lifetime?: Lifetime;
}

function recipeOf(provider: Exclude<Provider, Class | { useValue: unknown }>): Recipe {
  if ('useFactory' in provider) {
    const needs = (provider.inject ?? []).map((key) => ({ key }));
    if (needs.every(({ key }) => key))
      return { needs, place: 'factory', create: (args) => provider.useFactory(...args) };
  } else if (provider.useClass) {
    const type = provider.useClass;
    const lifetime = provider.lifetime ?? declaredLifetime(type);
    const create = (args: unknown[]): unknown => Reflect.construct(type, args);
    return { needs: dependenciesOf(type), place: 'constructor', lifetime, create };
  }
  throw new ConfigError(
    `The provider of ${keyName(provider.provide)} needs useValue, useClass or useFactory, with nothing undefined in it. Is it a circular import?`,
  );
}

function seedPlan(key: Key): Plan {
  const create = (_: unknown[], seed?: Seed): unknown => {
    if (seed?.key !== key) throw new ConfigError(`${keyName(key)} exists only inside a run.`);
    return seed.value();
  };
  return { key, lifetime: 'run', dependencies: [], create };
}

function runScopedPath(plan: Plan): string {
  const next = plan.dependencies.find((dependency) => dependency?.lifetime === 'run');
  return keyName(plan.key) + (next ? ` -> ${runScopedPath(next)}` : '');
}

function missing(key: Key, chain: readonly Link[]): ConfigError {
  const asker = chain.at(-1);
  const what = asker
    ? `${keyName(asker.key)} needs ${keyName(key)} (${asker.place}).`
    : `Nothing provides ${keyName(key)}.`;
  const fix =
    typeof key !== 'function'
      ? 'Add a provider for it.'
      : `Mark it @${Object.keys(stampOf(key)?.tools ?? {}).length ? 'Toolset' : 'Injectable'}() or add a provider.`;
  const path = chain.length > 1 ? ` Path: ${[...chain.map((link) => link.key), key].map(keyName).join(' -> ')}.` : '';
  return new ConfigError(`${what} ${fix}${path}`);
}
