import type { DynamicModule, FactoryProvider, ModuleMetadata, OnModuleDestroy } from '@nestjs/common';
import type { ModuleRef, ModulesContainer } from '@nestjs/core';
import { ConfigError } from '../core/errors';
import { checkOptions } from '../core/options';
import type { RunnerOptions } from '../run/options';
import { Runner } from '../runner';
import { RunContext } from '../tool/context';
import { NestInjector } from './injector';
import { nestCommon, nestCore } from './peers';
import { currentRun } from './request-scope';

/** A runner's options, without those for dependency injection, which Nest does. */
export type ToolhandModuleOptions = Omit<RunnerOptions, 'providers' | 'container'>;

export type ToolhandModuleAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  Pick<FactoryProvider<ToolhandModuleOptions>, 'inject' | 'useFactory'>;

const OPTIONS = Symbol('ToolhandModule options');

/** Provides a `Runner` to the whole app. Its agents, toolsets and guardrails are providers of your own modules. */
export class ToolhandModule {
  static forRoot(options: ToolhandModuleOptions = {}): DynamicModule {
    return this.forRootAsync({ useFactory: () => options });
  }

  /** As `forRoot`, with options that come from other providers. */
  static forRootAsync(recipe: ToolhandModuleAsyncOptions): DynamicModule {
    checkOptions('forRootAsync', recipe, ['imports', 'inject', 'useFactory']);
    const { imports, inject, useFactory } = recipe;
    const { Scope } = nestCommon();
    const core = nestCore();
    const providers: FactoryProvider[] = [
      { provide: OPTIONS, inject, useFactory },
      { provide: RunContext, scope: Scope.REQUEST, useFactory: currentRun },
      {
        provide: NestInjector,
        inject: [core.ModuleRef, core.ModulesContainer],
        useFactory: (moduleRef: ModuleRef, modules: ModulesContainer) => new NestInjector(moduleRef, modules),
      },
      {
        provide: Runner,
        inject: [OPTIONS, NestInjector],
        useFactory: (options: RunnerOptions, container: NestInjector) => new NestRunner(options, container),
      },
    ];
    return { module: ToolhandModule, global: true, imports, providers, exports: [Runner, RunContext, NestInjector] };
  }
}

class NestRunner extends Runner implements OnModuleDestroy {
  constructor(options: RunnerOptions | undefined, container: NestInjector) {
    if (options?.providers || options?.container)
      throw new ConfigError("ToolhandModule takes no providers or container. Add providers to a Nest module's own.");
    super({ ...options, container });
  }

  /** Nest also calls this on a tenant's runner that a provider returns. Only the main runner may be closed. */
  async onModuleDestroy(): Promise<void> {
    if (!this.services.tenant) await this.close();
  }
}
