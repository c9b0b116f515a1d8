import { AsyncLocalStorage } from 'node:async_hooks';
import type { OnModuleDestroy, Type } from '@nestjs/common';
import type { ContextId, DiscoveryService, ModuleRef } from '@nestjs/core';
import type { Scope, Seed } from '../container/injector';
import { disposeAll, disposeOf } from '../container/instances';
import type { Key } from '../container/providers';
import { ConfigError } from '../core/errors';
import type { Awaitable } from '../core/types';
import type { RunContext } from '../tool/context';
import { nestCore } from './peers';

/** Nest's record of one provider. */
export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

const building = new AsyncLocalStorage<RunContext | undefined>();

/** The run for which Nest is now creating an instance. */
export function currentRun(): RunContext {
  const run = building.getStore();
  if (run) return run;
  throw new ConfigError('RunContext exists only inside a run. Inject what needs it only into toolsets and agents.');
}

/** Treats a run as a request in Nest, so that it gets its own request-scoped instances. `REQUEST` is the run's context. */
export class RequestScope implements Scope {
  private request?: { readonly id: ContextId; readonly run: RunContext | undefined };
  private readonly roots = new Set<Wrapper>();

  constructor(
    private readonly moduleRef: ModuleRef,
    private readonly wrapperOf: (key: Key) => Wrapper,
    private readonly seed?: Seed,
  ) {}

  resolve<T>(key: Key<T>): Awaitable<T> {
    const wrapper = this.wrapperOf(key);
    if (isShared(wrapper)) return wrapper.instance as T;
    this.roots.add(wrapper);
    if (!this.request) {
      this.request = { id: nestCore().ContextIdFactory.create(), run: this.seed?.value() as RunContext | undefined };
      this.moduleRef.registerRequestByContextId(this.request.run?.context, this.request.id);
    }
    const { id, run } = this.request;
    return building.run(run, () => this.moduleRef.resolve<T>(key as Type<T>, id, { strict: false }));
  }

  /** Destroys the run's instances, which Nest never does for a request. Each goes before its dependencies. */
  async close(): Promise<void> {
    const instances = await this.ownInstances();
    const errors = await disposeAll(instances.map((instance) => () => destroy(instance)));
    if (errors.length) throw new AggregateError(errors, "Some of a run's instances could not be destroyed.");
  }

  /** The instances that belong to this run, dependencies first. */
  private async ownInstances(): Promise<unknown[]> {
    if (!this.request) return [];
    const { id, run } = this.request;
    const seen = new Set<object>();
    // A factory or an alias may return the context or a singleton, which must not be destroyed.
    const borrowed = new Set<unknown>([run?.context]);
    const made = new Set<unknown>();
    const visit = async (wrapper: Wrapper, inquirer: string): Promise<void> => {
      if (isShared(wrapper)) {
        borrowed.add(wrapper.instance);
        return;
      }
      const host = wrapper.getInstanceByContextId(id, inquirer);
      if (seen.has(host)) return;
      seen.add(host);
      // If one dependency failed, Nest may still be creating the rest.
      if (host.isPending) await host.donePromise;
      const properties = wrapper.getPropertiesMetadata()?.map((property) => property.wrapper) ?? [];
      for (const dependency of [...(wrapper.getCtorMetadata() ?? []), ...properties]) {
        if (dependency) await visit(dependency, wrapper.isTransient ? inquirer : wrapper.id);
      }
      if (host.isResolved && !borrowed.has(host.instance)) made.add(host.instance);
    };
    for (const root of this.roots) await visit(root, root.id);
    this.roots.clear();
    return [...made];
  }
}

function isShared(wrapper: Wrapper): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}

function destroy(instance: unknown): unknown {
  const hooks = instance as Partial<OnModuleDestroy> | undefined;
  return hooks?.onModuleDestroy ? hooks.onModuleDestroy() : disposeOf(instance);
}
