import { ConfigError } from '../core/errors';
import { lineage } from '../core/marks';
import { nameOf, stampOf } from '../core/stamp';
import type { Class } from '../core/types';
import { injected, type Key } from './providers';

export interface Dependency {
  /** Absent for an optional parameter that nothing can fill. */
  readonly key: Key | undefined;
  readonly optional?: boolean;
}

/** What compilers emit for a type that is not a class. */
const NOT_CLASSES = new Set(['Object', 'String', 'Number', 'Boolean', 'Array', 'Function', 'Symbol', 'BigInt']);

const emittedTypes = (type: Class): (Class | undefined)[] | undefined =>
  Reflect.getOwnMetadata('design:paramtypes', type) as (Class | undefined)[] | undefined;

/** A constructor's dependencies. They come from `@Inject`, the build step or `design:paramtypes`, in that order. */
export function dependenciesOf(target: Class): Dependency[] {
  const ancestors = lineage(target);
  const declarer = ancestors.find((type) => type.length || injected.own(type) || emittedTypes(type)) ?? target;
  const stamped = ancestors
    .slice(0, ancestors.indexOf(declarer) + 1)
    .map((type) => stampOf(type)?.dependencies)
    .find(Boolean);
  const marked = injected.own(declarer);
  const emitted = emittedTypes(declarer);
  const length = stamped?.length ?? emitted?.length ?? declarer.length;

  return Array.from({ length }, (_, index) => {
    const declared = stamped?.[index];
    const type = declared ? declared.class?.() : emitted?.[index];
    const key = marked?.has(index) ? marked.get(index) : type && !NOT_CLASSES.has(type.name) ? type : undefined;
    if (key || (declared?.optional && !marked?.has(index))) return { key, optional: declared?.optional };

    const subject = `${nameOf(target)} cannot be given constructor argument ${index + 1}`;
    if (!stamped && !emitted) throw new ConfigError(`${subject}: its type is unknown. Mark the class @Injectable().`);
    if (marked?.has(index) || declared?.class || (!declared && !type)) {
      throw new ConfigError(`${subject}: it is undefined, probably through a circular import. Break the cycle.`);
    }
    throw new ConfigError(`${subject}: ${declared?.typeName ?? 'its type'} is not a class. Add @Inject(aToken).`);
  });
}
