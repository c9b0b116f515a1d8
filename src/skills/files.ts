import { readdirSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';

/* The files of one skill. `root` is its folder, with links resolved. */

const MAX_FILES = 1000;

/** Names such as `.env` and `.git` are no part of a skill. */
export function isHidden(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}

/** The paths from the root to its files, with `/` between names. Those nearest the root come first. */
export function listFiles(root: string): string[] {
  const files: string[] = [];
  const folders = [''];
  for (const folder of folders) {
    const entries = readdirSync(join(root, folder), { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (files.length === MAX_FILES) return files;
      if (isHidden(entry.name)) continue;
      const path = folder + entry.name;
      if (entry.isDirectory()) folders.push(`${path}/`);
      else if (entry.isFile() || locateFile(root, path)) files.push(path);
    }
  }
  return files;
}

/** Where a file really is, or `undefined` unless that is inside the root and not hidden. */
export function locateFile(root: string, path: string): string | undefined {
  try {
    const real = realpathSync(resolve(root, path));
    const fromRoot = relative(root, real);
    // A path that leaves the root starts with `..`, which counts as hidden.
    const isInside = !isAbsolute(fromRoot) && !fromRoot.split(sep).some(isHidden);
    return isInside && statSync(real).isFile() ? real : undefined;
  } catch {
    return undefined;
  }
}
