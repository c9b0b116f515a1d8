import { ConfigError } from '../core/errors';
import { Mark } from '../core/marks';
import { checkCalled, checkOptions } from '../core/options';
import { nameOf } from '../core/stamp';
import type { Awaitable, Class } from '../core/types';

/** Names a dependency that is not a class, such as a setting or an interface. */
export interface Token<T> {
  readonly name: string;
  /** Carries the type. Never set. */
  readonly type?: () => T;
}

/** Identifies a dependency. */
export type Key<T = unknown> = Class<T> | Token<T>;

/** One instance for the container's life, or one for each run. */
export type Lifetime = 'singleton' | 'run';

/* eslint-disable @typescript-eslint/no-explicit-any -- One list holds providers of many types. */
interface ProviderOptions<T> {
  readonly provide: Key<T>;
  /** By default `'singleton'`, or `'run'` if anything that it depends on is. */
  readonly lifetime?: Lifetime;
  /** Releases the instance. By default its `Symbol.asyncDispose` or `Symbol.dispose` method does, if it has one. */
  readonly dispose?: (instance: T) => unknown;
}

/** How a dependency is made. A bare class provides itself. */
export type Provider<T = any> =
  | Class<T>
  | { readonly provide: Key<T>; readonly useValue: T }
  | (ProviderOptions<T> & { readonly useClass: Class<T> })
  | (ProviderOptions<T> & {
      readonly useFactory: (...dependencies: any[]) => Awaitable<T>;
      readonly inject?: readonly Key[];
    });
/* eslint-enable @typescript-eslint/no-explicit-any */

export interface InjectableOptions {
  /** By default `'singleton'`, or `'run'` if anything that the class depends on is. */
  readonly lifetime?: Lifetime;
}

export const injectable = new Mark<InjectableOptions>('toolhand:injectable');
export const injected = new Mark<ReadonlyMap<number, Key | undefined>>('toolhand:inject');
/** The default provider of one of toolhand's own classes, used if the app gives none. */
export const selfProvided = new Mark<Provider>('toolhand:provider');

/** Makes a key for a dependency that is not a class. The name appears in errors. */
export function token<T>(name = 'an unnamed token'): Token<T> {
  return { name };
}

/** Lets the container build this class and supply its constructor's arguments. */
export function Injectable(options: InjectableOptions = {}): (target: Class) => void {
  checkCalled('Injectable', options);
  checkOptions('@Injectable', options, ['lifetime']);
  return (target) => injectable.set(target, options);
}

/** Fills a constructor parameter by `key` instead of by its type. */
export function Inject(key: Key): (target: Class, member: undefined, index: number) => void {
  return (target, member, index) => {
    if (member !== undefined) throw new ConfigError(`@Inject is on ${member}. Put it on a constructor parameter.`);
    injected.set(target, new Map(injected.own(target)).set(index, key));
  };
}

export function keyName(key: Key): string {
  return typeof key === 'function' ? nameOf(key) : key.name;
}

/** The lifetime on the class's decorator, or on that of its nearest base that names one. */
export function declaredLifetime(type: Class): Lifetime | undefined {
  return injectable.all(type).findLast((mark) => mark.lifetime)?.lifetime;
}
