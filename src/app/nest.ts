import type { DynamicModule, ForwardReference, INestApplicationContext, Type } from '@nestjs/common';
import type { AgentClass } from '../agent/agent';
import { classesOf, isAgent } from '../agent/definition';
import { injectable } from '../container/providers';
import { ConfigError, messageOf } from '../core/errors';
import type { Class } from '../core/types';
import { NestInjector, ToolhandModule } from '../nest';
import { nestCommon, nestCore } from '../nest/peers';
import type { RunnerOptions } from '../run/options';
import { Runner } from '../runner';
import { isToolset } from '../tool/toolset';
import { allowUnusedReplies, CLOSE, type Exports, optionsOf, reachedFrom, valuesIn } from './app';

/* Lets the commands work on a NestJS app, whose agents and toolsets only Nest can build. */

const NO_MODULE =
  'No exported module imports ToolhandModule, so only the classes that the exports depend on were provided. Export your root module, and name its file.';

/**
 * Starts Nest if the exports belong to a NestJS app, and adds to them its agents, its container and the options of
 * its `ToolhandModule`. Other exports are returned as they are.
 * @param preview Only links the providers. No constructor, factory or lifecycle hook runs, and no tool can be called.
 */
export async function withNest(file: string, exported: Exports, { preview = false } = {}): Promise<Exports> {
  const classes = valuesIn(exported).filter((value): value is Type => typeof value === 'function');
  const roots: Type[] = [];
  for (const type of classes) if (await importsToolhand(type, new Set())) roots.push(type);
  const providers = roots.length ? [] : (providersFor(classes) as Type[]);
  if (!roots.length && !providers.some(needsNest)) return exported;
  const { providers: ours, container: given, ...options } = optionsOf(file, exported);
  if (!roots.length && (ours?.length || given)) return exported;

  const imports = roots.length ? roots : [ToolhandModule.forRoot(options)];
  const nest = await start({ module: class ToolhandCommand {}, imports, providers }, preview);
  const modules = nest.get(nestCore().ModulesContainer);
  const agents = [...modules.values()].flatMap((module) => [...module.providers.keys()]).filter(isAgent);
  const fromNest: RunnerOptions = preview
    ? { container: new NestInjector(undefined as never, modules) }
    : nest.get(Runner).services.options;
  // Nest closes its own runner, whatever model the command uses.
  allowUnusedReplies(fromNest.model);
  return {
    ...exported,
    'agents that Nest provides': agents,
    options: { ...fromNest, ...options },
    providers: undefined,
    [CLOSE]: () => nest.close(),
  };
}

async function start(root: DynamicModule, preview: boolean): Promise<INestApplicationContext> {
  try {
    const options = { preview, logger: false as const, abortOnError: false };
    const nest = await nestCore().NestFactory.createApplicationContext(root, options);
    if (preview) await linkRequestScoped(nest);
    return nest;
  } catch (cause) {
    const [problem] = messageOf(cause).split('\n');
    const hint = root.providers!.length ? ` ${NO_MODULE}` : '';
    throw new ConfigError(`Nest could not start: ${problem}${hint}`, { cause });
  }
}

/** Nest looks for the dependencies of a request-scoped provider only at its first use. In a preview, that builds nothing. */
async function linkRequestScoped(nest: INestApplicationContext): Promise<void> {
  const { ModuleRef, ModulesContainer } = nestCore();
  for (const module of nest.get(ModulesContainer).values()) {
    const moduleRef = module.getProviderByKey<InstanceType<typeof ModuleRef>>(ModuleRef).instance;
    for (const [token, { scope, inject }] of module.providers)
      if (scope === nestCommon().Scope.REQUEST && !inject) await moduleRef.resolve(token);
  }
}

/** Whether an entry of a module's `imports` is `ToolhandModule`, or imports it at any depth. */
async function importsToolhand(entry: unknown, seen: Set<unknown>): Promise<boolean> {
  if (!entry || seen.has(entry)) return false;
  if (entry === ToolhandModule) return true;
  seen.add(entry);
  let inner: unknown[];
  if (typeof entry === 'function') inner = (Reflect.getMetadata('imports', entry) as unknown[] | undefined) ?? [];
  else {
    const { module, imports = [], forwardRef } = (await entry) as Partial<DynamicModule & ForwardReference>;
    inner = [module, forwardRef?.(), ...imports];
  }
  for (const one of inner) if (await importsToolhand(one, seen)) return true;
  return false;
}

/** The agents and toolsets among `classes`, with every injectable class that they depend on. */
function providersFor(classes: readonly Class[]): Class[] {
  const found = new Set(classes.flatMap((type) => (isAgent(type) ? partsOf(type) : isToolset(type) ? [type] : [])));
  for (const type of found) {
    const parameters = (Reflect.getMetadata('design:paramtypes', type) as unknown[] | undefined) ?? [];
    for (const one of parameters) if (isToolset(one) || isNestInjectable(one)) found.add(one);
  }
  return [...found];
}

function partsOf(agent: AgentClass): Class[] {
  try {
    return reachedFrom(agent).flatMap(classesOf);
  } catch {
    // The command reports a mistake in an agent itself, with its place.
    return [];
  }
}

/** Whether it is a class with Nest's `@Injectable()`. */
function isNestInjectable(type: unknown): type is Class {
  return typeof type === 'function' && Reflect.hasMetadata('__injectable__', type);
}

/** Whether only Nest's container can build it. */
function needsNest(type: Class): boolean {
  return isNestInjectable(type) && !injectable.all(type).length;
}
