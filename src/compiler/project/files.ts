import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** An absolute path with forward slashes, which is how the compiler spells paths on every platform. */
export function normalize(path: string): string {
  return resolve(path).replaceAll('\\', '/');
}

/** The file's text, or `undefined` if it cannot be read. A BOM stays, so positions agree with what loaders read. */
export function readText(file: string): string | undefined {
  try {
    const bytes = readFileSync(file);
    // Like tsc, this takes a file for UTF-16 only by its BOM.
    const mark = bytes.length % 2 === 0 && bytes.length > 0 ? bytes.readUInt16BE() : 0;
    if (mark === 0xfeff) bytes.swap16();
    return bytes.toString(mark === 0xfeff || mark === 0xfffe ? 'utf16le' : 'utf8');
  } catch {
    return undefined;
  }
}

/** The nearest file or folder of that name, beside `path` or above it. */
export function findAbove(path: string, name: string): string | undefined {
  const folder = dirname(path);
  if (existsSync(join(folder, name))) return normalize(join(folder, name));
  return folder === path ? undefined : findAbove(folder, name);
}

/** The file that `require(name)` would load from one of these folders, if any. */
export function findPackage(name: string, ...paths: string[]): string | undefined {
  try {
    return require.resolve(name, { paths });
  } catch {
    return undefined;
  }
}

export function isInstalled(file: string): boolean {
  return /[\\/]node_modules[\\/]/.test(file);
}

export function isTypeScript(file: string): boolean {
  return /(?<!\.d)\.(?:[cm]?ts|tsx)$/.test(file);
}

/** A quick test that spares most files the compiler. Any name may be an alias of ours, so any decorator counts. */
export function mayHaveDecorators(source: string): boolean {
  return /\bclass\b/.test(source) && /(?:^|[;,(){}/]|export|default)[^\S\r\n]*@[\p{L}_$(]/mu.test(source);
}
