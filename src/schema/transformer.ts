import type { ExcludeMetadata, ExposeMetadata, TransformFnParams, TransformMetadata } from 'class-transformer';
import type { MetadataStorage } from 'class-transformer/types/MetadataStorage';
import { loadPeer } from '../core/peers';
import type { Class } from '../core/types';

/** The values of class-transformer's `TransformationType`. */
export const [TO_CLASS, TO_PLAIN] = [0, 1] as const;
type Direction = typeof TO_CLASS | typeof TO_PLAIN;

/** What class-transformer's decorators say of one property, in one direction. */
export interface Marks {
  readonly hidden: boolean;
  /** Its name in JSON. */
  readonly key: string;
  /** Every `@Transform`, in the library's order. */
  readonly transform: ((value: unknown, source: object) => unknown) | undefined;
  /** What `@Type` names. */
  readonly type: ((source: object) => unknown) | undefined;
}

let loaded: MetadataStorage | undefined;

/** The library has no public way to read its marks, and its own walk is slow, drops Maps and overflows on cycles. */
function storage(): MetadataStorage {
  type Module = { defaultMetadataStorage: MetadataStorage };
  return (loaded ??= loadPeer('class-transformer', 'A class in arguments or results', () => {
    class Probe {}
    (require('class-transformer') as typeof import('class-transformer')).Exclude()(Probe);
    const { defaultMetadataStorage } = require('class-transformer/cjs/storage') as Module;
    if (defaultMetadataStorage.getStrategy(Probe) === 'excludeAll') return defaultMetadataStorage;
    // A bundler gave the app the library's other build, which keeps marks of its own.
    return (require('class-transformer/esm5/storage') as Module).defaultMetadataStorage;
  }));
}

function applies(mark: ExcludeMetadata | ExposeMetadata | TransformMetadata | undefined, to: Direction): boolean {
  const { toClassOnly = false, toPlainOnly = false } = mark?.options ?? {};
  return mark !== undefined && (toClassOnly === toPlainOnly || toClassOnly === (to === TO_CLASS));
}

/** Unlike the library, this lets a subclass inherit `@Exclude()` on a class, so that extending one reveals nothing. */
function hidesByDefault(target: Class): boolean {
  for (let type = target; type.prototype; type = Object.getPrototypeOf(type) as Class) {
    const strategy = storage().getStrategy(type);
    if (strategy !== 'none') return strategy === 'excludeAll';
  }
  return false;
}

export function marksOf(target: Class, property: string, to: Direction): Marks {
  const expose = storage().findExposeMetadata(target, property) as ExposeMetadata | undefined;
  const type = storage().findTypeMetadata(target, property)?.typeFunction;
  const transforms = storage()
    .findTransformMetadatas(target, property, to)
    .filter(({ options }) => !options.groups?.length);
  const transform = (start: unknown, obj: object): unknown =>
    transforms.reduce<unknown>(
      (value, { transformFn }) =>
        transformFn({ value, key: property, obj, type: to, options: {} } as TransformFnParams),
      start,
    );
  return {
    hidden:
      storage().getExcludedProperties(target, to).includes(property) ||
      Boolean(expose?.options.groups?.length) ||
      (hidesByDefault(target) && !applies(expose, to)),
    key: (applies(expose, to) && expose?.options.name) || property,
    transform: transforms.length > 0 ? transform : undefined,
    type: type && ((object) => type({ newObject: {}, object, property })),
  };
}

/** The properties, getters and methods that `@Expose` adds to a result. */
export function exposedOf(target: Class): string[] {
  return storage().getExposedProperties(target, TO_PLAIN);
}
