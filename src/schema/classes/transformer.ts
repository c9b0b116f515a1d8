import type {
  ExcludeMetadata,
  ExposeMetadata,
  TransformFnParams,
  TransformMetadata,
  TypeHelpOptions,
  TypeMetadata,
} from 'class-transformer';
import type { MetadataStorage } from 'class-transformer/types/MetadataStorage';
import { ConfigError } from '../../core/errors';
import { loadPeer } from '../../core/peers';
import type { Class } from '../../core/types';
import { parseDate } from '../formats';

/** The values of class-transformer's `TransformationType`. */
export const [TO_CLASS, TO_PLAIN] = [0, 1] as const;
type Direction = typeof TO_CLASS | typeof TO_PLAIN;

/** What class-transformer's decorators say of one property, in one direction. */
export interface Marks {
  readonly hidden: boolean;
  /** Has `@Expose`, so that it is set even when it is left out. */
  readonly exposed: boolean;
  /** Its name in JSON. */
  readonly key: string;
  /** Every `@Transform`, in the library's order. */
  readonly transform: ((value: unknown, source: object) => unknown) | undefined;
  /** What `@Type` names. */
  readonly type: ((source: object) => unknown) | undefined;
  /** The class that `@Type` names, for building a schema. Throws if it depends on the value. */
  fixedType(place: string): Class | undefined;
  /** What `@Type` does when it names `String`, `Date` or the like. */
  readonly cast: ((value: unknown) => unknown) | undefined;
  readonly discriminator: Discriminator | undefined;
}

export interface Discriminator {
  readonly property: string;
  readonly subTypes: readonly { readonly name: string; readonly value: Class }[];
  readonly isKept: boolean;
}

/** Keyed by the constructor's name, because a test runner's realm has its own `String`, `Date` and so on. */
const CASTS = new Map<unknown, (value: never) => unknown>([
  ['String', String],
  ['Number', Number],
  ['Boolean', Boolean],
  ['Buffer', (value: string) => Buffer.from(value)],
  ['Date', (value: string) => (typeof value === 'string' && parseDate(value)) || new Date(value)],
]);

let loaded: MetadataStorage | undefined;

/**
 * class-transformer's private metadata. There is no public API for it, and the library's own conversion is slow, drops
 * Maps and overflows the stack on cycles.
 */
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

/** @param groups The groups in force. What is marked for others, or for any while none is named, is left out. */
export function marksOf(target: Class, property: string, to: Direction, groups: readonly string[] = []): Marks {
  const isInForce = (marked?: readonly string[]): boolean =>
    !marked?.length || marked.some((one) => groups.includes(one));
  const expose = storage().findExposeMetadata(target, property) as ExposeMetadata | undefined;
  const { typeFunction: type, options } = (storage().findTypeMetadata(target, property) ?? {}) as Partial<TypeMetadata>;
  const transforms = storage()
    .findTransformMetadatas(target, property, to)
    .filter((mark) => isInForce(mark.options.groups));
  const fixedType = (place: string): Class | undefined => {
    const refuse = (): never => {
      throw new ConfigError(
        `The @Type of ${place} depends on the value, which no schema can show. Give it a discriminator.`,
      );
    };
    return type?.(new Proxy({} as TypeHelpOptions, { get: refuse })) as Class | undefined;
  };
  const convert =
    to === TO_CLASS && !options?.discriminator ? CASTS.get(fixedType(`${target.name}.${property}`)?.name) : undefined;
  const cast = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(cast) : value === null || value === undefined ? value : convert!(value as never);
  const transform = (start: unknown, obj: object): unknown =>
    transforms.reduce<unknown>(
      (value, { transformFn }) =>
        transformFn({ value, key: property, obj, type: to, options: {} } as TransformFnParams),
      start,
    );
  return {
    hidden:
      storage().getExcludedProperties(target, to).includes(property) ||
      !isInForce(expose?.options.groups) ||
      (hidesByDefault(target) && !applies(expose, to)),
    exposed: applies(expose, to),
    key: (applies(expose, to) && expose?.options.name) || property,
    transform: transforms.length > 0 ? transform : undefined,
    type: type && ((object) => type({ newObject: {}, object, property })),
    fixedType,
    cast: convert && cast,
    discriminator: options?.discriminator && { ...options.discriminator, isKept: !!options.keepDiscriminatorProperty },
  };
}

/** The properties, getters and methods that `@Expose` adds to a result. */
export function exposedOf(target: Class): string[] {
  return storage().getExposedProperties(target, TO_PLAIN);
}
