import { hash } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findAbove, readText, writeAtomically } from './files';

/** A result, with the text of each file that it was computed from. A result without `inputs` is not cached. */
export interface Computed<T> {
  readonly value: T;
  readonly inputs?: ReadonlyMap<string, string | undefined>;
}

interface Entry<T> {
  readonly key: string;
  readonly inputs: readonly (readonly [file: string, digest: string])[];
  readonly value: T;
}

const digest = (text = '\0'): string => hash('sha1', text);

let version: string | undefined;

/** A digest of the build step's own code, since two installs from git can differ and have the same version number. */
function ownVersion(): string {
  const root = dirname(__dirname);
  const files = (): string[] =>
    readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.js'));
  return (version ??= digest(files().reduce((text, name) => text + readText(join(root, name)), '')));
}

/**
 * The result of `compute`, kept in `node_modules/.cache/toolhand` until the key or one of its inputs changes.
 * Each file has one entry for each purpose, so edits do not make the cache grow.
 */
export function cached<T>(purpose: string, file: string, key: string, compute: () => Computed<T>): T {
  const modules = findAbove(file, 'node_modules');
  if (!modules) return compute().value;
  const path = join(modules, '.cache', 'toolhand', `${digest(file)}.${purpose}.json`);
  const fullKey = digest(ownVersion() + key);
  const entry = read<T>(path);
  if (entry?.key === fullKey && entry.inputs.every(([input, known]) => digest(readText(input)) === known)) {
    return entry.value;
  }
  const { value, inputs } = compute();
  if (inputs) write(path, { key: fullKey, inputs: [...inputs].map(([input, text]) => [input, digest(text)]), value });
  return value;
}

function read<T>(path: string): Entry<T> | undefined {
  try {
    return JSON.parse(readText(path) ?? '') as Entry<T>;
  } catch {
    return undefined;
  }
}

function write<T>(path: string, entry: Entry<T>): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeAtomically(path, JSON.stringify(entry));
  } catch {
    // A read-only install works without a cache.
  }
}
