import 'reflect-metadata';
import type { Class } from './types';

/** What one decorator records about a class. It is kept under a string key, so that two installed copies share it. */
export class Mark<T> {
  constructor(private readonly key: string) {}

  set(target: Class, value: T): void {
    Reflect.defineMetadata(this.key, value, target);
  }

  /** The mark on this class itself, ignoring its ancestors. */
  own(target: Class): T | undefined {
    return Reflect.getOwnMetadata(this.key, target) as T | undefined;
  }

  /** The marks on the class and its ancestors, the oldest ancestor's first. */
  all(target: Class): T[] {
    return lineage(target)
      .reverse()
      .flatMap((type) => (Reflect.hasOwnMetadata(this.key, type) ? [this.own(type) as T] : []));
  }
}

/** A class and its ancestors, nearest first. */
export function lineage(target: Class): Class[] {
  const parent = Object.getPrototypeOf(target) as Class | null;
  return parent?.prototype ? [target, ...lineage(parent)] : [target];
}

export function classOf(instance: object): Class {
  return instance.constructor as Class;
}
