import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** An absolute path with forward slashes, which is how the compiler spells paths on every platform. */
export function normalize(path: string): string {
  return resolve(path).replaceAll('\\', '/');
}

/** The file's text, or `undefined` if it cannot be read. A BOM stays, so positions agree with what loaders read. */
export function readText(file: string): string | undefined {
  try {
    const bytes = readFileSync(file);
    // Like tsc, this reads a file as UTF-16 only if its BOM says so.
    const mark = bytes.length % 2 === 0 && bytes.length > 0 ? bytes.readUInt16BE() : 0;
    if (mark === 0xfeff) bytes.swap16();
    return bytes.toString(mark === 0xfeff || mark === 0xfffe ? 'utf16le' : 'utf8');
  } catch {
    return undefined;
  }
}

/** Replaces a file in one step, so that no reader sees half of it and no killed process leaves half. Keeps its mode. */
export function writeAtomically(file: string, text: string): void {
  const temporary = `${file}.${randomUUID()}`;
  writeFileSync(temporary, text, { mode: statSync(file, { throwIfNoEntry: false })?.mode });
  renameSync(temporary, file);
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

/** A quick test that lets most files skip the compiler. Any decorator counts, since it may be an alias of toolhand's. */
export function mayHaveDecorators(source: string): boolean {
  return /\bclass\b/.test(source) && /(?:^|[;,(){}/]|export|default)[^\S\r\n]*@[\p{L}_$(]/mu.test(source);
}

/** How a file imports: with `require` or with `import`. */
export type Format = 'commonjs' | 'module';

/** As in tsc: the extension decides, or else the `type` in the nearest package.json. */
export function formatOf(file: string): Format {
  if (/\.[cm]ts$/.test(file)) return file.endsWith('.mts') ? 'module' : 'commonjs';
  const manifest = readText(findAbove(file, 'package.json') ?? '') ?? '{}';
  return (JSON.parse(manifest.trimStart()) as { type?: string }).type === 'module' ? 'module' : 'commonjs';
}
