import type { ModuleRef, ModulesContainer } from '@nestjs/core';
import { agentMark } from '../agent/agent';
import type { Injector, Scope, Seed } from '../container/injector';
import { declaredLifetime, type Key, keyName } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf } from '../core/marks';
import { requireStamp } from '../core/stamp';
import type { Class } from '../core/types';
import { toolsetMark } from '../tool/decorators';
import { RequestScope, type Wrapper } from './request-scope';

/** Lets toolhand get its classes from Nest's container. To serve Nest's toolsets over MCP, pass it as the `container`. */
export class NestInjector implements Injector {
  private readonly wrappers = new Map<Key, Wrapper>();

  /** @internal */
  constructor(
    private readonly moduleRef: ModuleRef,
    private readonly modules: ModulesContainer,
  ) {}

  openScope(seed?: Seed): Scope {
    return new RequestScope(this.moduleRef, (key) => this.wrapperOf(key), seed);
  }

  verify(key: Key): void {
    this.wrapperOf(key);
  }

  /**
   * Stops the app from starting if an agent or a toolset missed the build step. It also stops it if Nest, which does not
   * read `lifetime`, would share between users an instance that is meant for one run.
   * @internal
   */
  onModuleInit(): void {
    for (const wrapper of this.providers()) {
      const type = (wrapper.inject && wrapper.instance ? classOf(wrapper.instance) : wrapper.metatype) as Class | null;
      if (!type) continue;
      if (toolsetMark.own(type) ?? agentMark.own(type)) requireStamp(type);
      if (wrapper.isDependencyTreeStatic() && declaredLifetime(type) === 'run') {
        throw new ConfigError(
          `${keyName(type)} has lifetime 'run', but Nest would share it between runs. Add Nest's @Injectable({ scope: Scope.REQUEST }).`,
        );
      }
    }
  }

  /** As in `ModuleRef`, the last module that provides a key wins. */
  private wrapperOf(key: Key): Wrapper {
    const wrapper = this.wrappers.get(key) ?? this.providers().findLast(({ token }) => token === key);
    if (!wrapper) throw new ConfigError(`Nest does not provide ${keyName(key)}. Add it to a module's providers.`);
    this.wrappers.set(key, wrapper);
    return wrapper;
  }

  private providers(): Wrapper[] {
    return [...this.modules.values()].flatMap(({ providers }) => [...providers.values()]);
  }
}
