import { isObject, type Meaning } from './meaning';

export interface Mutation {
  readonly kind: 'missing' | 'mistyped' | 'extra';
  readonly path: string;
  readonly value: unknown;
}

const OMITTED = '';

/** Enough variants of a ground-truth value that every acceptable value, at any depth, occurs in one. */
export function variantsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return combine(value.map(variantsOf));
  if (!isObject(value)) return [value];
  const names = Object.keys(value);
  const choices = Object.values(value).map((acceptable) =>
    [acceptable].flat().flatMap((one) => (one === OMITTED ? [undefined] : variantsOf(one))),
  );
  return combine(choices).map((row) =>
    Object.fromEntries(row.flatMap((item, index) => (item === undefined ? [] : [[names[index]!, item]]))),
  );
}

function combine(choices: unknown[][]): unknown[][] {
  const length = Math.max(1, ...choices.map((options) => options.length));
  return Array.from({ length }, (_, row) => choices.map((options) => options[row < options.length ? row : 0]));
}

/** Every way to spoil a valid value by one missing, mistyped or extra argument, at any depth. */
export function mutationsOf(value: unknown, meaning: Meaning, path = ''): Mutation[] {
  const found: Mutation[] = [];
  if (path && meaning.type) found.push({ kind: 'mistyped', path, value: meaning.type === 'string' ? 7 : 'seven' });
  if (Array.isArray(value) && meaning.items && value.length > 0) {
    const last = value.length - 1;
    for (const inner of mutationsOf(value[last], meaning.items, `${path}[${last}]`)) {
      found.push({ ...inner, value: value.with(last, inner.value) });
    }
  }
  if (!isObject(value) || !meaning.properties) return found;
  const pathOf = (name: string) =>
    /^[\p{L}_]\S*$/u.test(name) ? `${path}${path && '.'}${name}` : `${path}["${name}"]`;
  found.push({ kind: 'extra', path: pathOf('dryRun'), value: { ...value, dryRun: true } });
  for (const name of meaning.required!)
    found.push({ kind: 'missing', path: pathOf(name), value: { ...value, [name]: undefined } });
  for (const [name, item] of Object.entries(value)) {
    for (const inner of mutationsOf(item, meaning.properties[name]!, pathOf(name))) {
      found.push({ ...inner, value: { ...value, [name]: inner.value } });
    }
  }
  return found;
}
