import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadDriver } from '../../src/store/sqlite-driver';

const root = mkdtempSync(join(tmpdir(), 'toolhand störe '));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** An empty folder that is deleted after the test file has run. */
export function newFolder(): string {
  return mkdtempSync(join(root, 'case-'));
}

export function newPath(): string {
  return join(newFolder(), 'store.db');
}

/** A connection of another program's, which has run `statements`. */
export function openFile(path: string, statements = '') {
  const connection = new (loadDriver().DatabaseSync)(path);
  connection.exec(statements);
  return connection;
}

/** Each file's bytes, as text with one character for each. */
export function filesIn(folder: string): Record<string, string> {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'latin1')]));
}
