import { ConfigError } from '../core/errors';
import { type Awaitable, isThenable } from '../core/types';
import type { Scope, Seed } from './injector';
import type { Key, Lifetime } from './providers';

/** How to create one instance. Its dependencies have already been checked. */
export interface Plan {
  readonly key: Key;
  readonly lifetime: Lifetime;
  readonly dependencies: readonly (Plan | undefined)[];
  create(dependencies: unknown[], seed?: Seed): unknown;
  dispose?(instance: unknown): unknown;
}

/** The instances of one lifetime. A run's instances fall back on the container's singletons. */
export class Instances implements Scope {
  private made?: Map<Plan, unknown>;
  private disposals?: (() => unknown)[];
  private closed = false;

  constructor(
    private readonly planner: { plan(key: Key): Plan },
    private readonly singletons?: Instances,
    private readonly seed?: Seed,
  ) {}

  resolve<T>(key: Key<T>): Awaitable<T> {
    return this.instance(this.planner.plan(key)) as Awaitable<T>;
  }

  async close(): Promise<void> {
    this.closed = true;
    const errors = await disposeAll(this.disposals?.splice(0) ?? []);
    if (errors.length) throw errors.length > 1 ? new AggregateError(errors, 'Several disposals failed.') : errors[0];
  }

  private instance(plan: Plan): unknown {
    if (this.singletons && plan.lifetime === 'singleton') return this.singletons.instance(plan);
    if (this.closed) throw new ConfigError(`${plan.key.name} was asked for after its container was closed.`);
    const made = (this.made ??= new Map());
    if (!made.has(plan)) {
      const pending = this.create(plan);
      made.set(plan, pending);
      // Cache the instance itself once it is ready. After a failure, the next request tries again.
      pending.then(
        (instance) => made.set(plan, instance),
        () => made.delete(plan),
      );
    }
    return made.get(plan);
  }

  private async create(plan: Plan): Promise<unknown> {
    const dependencies: unknown[] = [];
    for (const dependency of plan.dependencies) {
      const instance = dependency && this.instance(dependency);
      dependencies.push(isThenable(instance) ? await instance : instance);
    }
    const instance = await plan.create(dependencies, this.seed);
    // A factory that passes on one of its dependencies does not own it.
    if (plan.dispose && !dependencies.includes(instance)) (this.disposals ??= []).push(() => plan.dispose?.(instance));
    // `close` does not wait for factories, which may hang. If it ran meanwhile, dispose of this instance now.
    if (this.closed) await this.close();
    return instance;
  }
}

/** Calls each function, the last first. It goes on after a failure, and returns what was thrown. */
export async function disposeAll(disposals: readonly (() => unknown)[]): Promise<unknown[]> {
  const errors: unknown[] = [];
  for (const dispose of disposals.toReversed()) {
    try {
      await dispose();
    } catch (error) {
      errors.push(error);
    }
  }
  return errors;
}

export function disposeOf(instance: unknown): unknown {
  const disposable = instance as Partial<Disposable & AsyncDisposable> | undefined;
  return (disposable?.[Symbol.asyncDispose] ?? disposable?.[Symbol.dispose])?.call(instance);
}
