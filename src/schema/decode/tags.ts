import { memo } from '../../core/memo';
import type { Plan } from './plan';

/** A union's discriminator: the property whose value selects one of its object types. */
export interface Tag {
  readonly name: string;
  readonly options: ReadonlyMap<unknown, readonly Plan[]>;
  select(value: unknown): readonly Plan[];
}

/** The union's tag: required in each of its objects, and limited there to listed values. */
export const tagOf = memo(
  (union: readonly Plan[]): Tag | null => findTag(union.filter((option) => option.admits({}))) ?? null,
);

function findTag(objects: readonly Plan[]): Tag | undefined {
  if (objects.length < 2) return undefined;
  const found = objects[0]!.required.flatMap((name) => tagNamed(name, objects) ?? []);
  const widest = ({ options }: Tag): number => Math.max(...[...options.values()].map(({ length }) => length));
  return found.sort((a, b) => widest(a) - widest(b))[0];
}

function tagNamed(name: string, objects: readonly Plan[]): Tag | undefined {
  const options = new Map<unknown, Plan[]>();
  for (const object of objects) {
    const property = object.properties.get(name);
    const values = property?.required && property.plan.bare.values;
    if (!values) return undefined;
    for (const value of values) options.set(value, [...(options.get(value) ?? []), object]);
  }
  // A tag such as 2 or true may come as a string, which its own option then repairs.
  const spelled = new Map<unknown, Plan[]>([...options].map(([value, plans]) => [String(value), plans]));
  return { name, options, select: (value) => options.get(value) ?? spelled.get(value) ?? [] };
}
