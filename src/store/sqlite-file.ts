import { accessSync, chmodSync, constants, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { StoreError } from '../core/errors';

/** Creates an empty file that only its owner can read. SQLite gives its side files the same mode. */
export function createFile(path: string, ownsFolder: boolean): void {
  const folder = dirname(path);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (ownsFolder) {
    chmodSync(folder, 0o700);
    writeFileSync(join(folder, '.gitignore'), '*\n');
  }
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Whether the file is there. Throws if it cannot be written, before SQLite can leave side files beside it. */
export function checkFile(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return false;
  if (!stats.isFile()) throw new StoreError(`it is not a file. Name one, such as ${join(path, 'store.db')}`);
  // Root could write to it anyway, but whoever set the mode meant it to stay unchanged.
  if ((stats.mode & 0o222) === 0) throw new StoreError('it is read-only. Make it writable, or name another location');
  accessSync(path, constants.R_OK | constants.W_OK);
  return true;
}
