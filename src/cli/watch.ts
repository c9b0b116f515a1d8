import { type FSWatcher, watch } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { types } from 'node:util';
import { isInstalled, normalize, readText } from '../compiler/project/files';
import { transform } from '../compiler/transform';
import { ConfigError, messageOf } from '../core/errors';
import { placeOfError } from './terminal';

/** An editor saves in several steps, and a formatter follows it. */
const SETTLE_MS = 80;
const OURS = dirname(__dirname) + sep;
const SOURCE = /\.([cm]?[jt]sx?|json)$/;

/** The files of the user's that are loaded. Packages, and toolhand itself, stay as they are. */
function ownModules(): string[] {
  return Object.keys(require.cache).filter(
    (path) => SOURCE.test(path) && !path.startsWith(OURS) && !isInstalled(normalize(path)),
  );
}

/** A module's file, and those that only its types come from, since the schemas are made of them. */
function inputsOf(path: string): string[] {
  const inputs = [path];
  try {
    transform(readText(path) ?? '', path, { format: 'commonjs', onInput: (input) => inputs.push(input) });
  } catch {
    // It was edited just now, and the next load says what is wrong.
  }
  return inputs.filter((input) => !isInstalled(input)).map((input) => resolve(input));
}

/** Loads the user's modules afresh whenever one of them changes, one load at a time. */
export class Watcher {
  private readonly files = new Set<string>();
  private readonly edited = new Set<string>();
  private readonly esModules = new Set<string>();
  /** Folders are watched, since a save may put a new file in the old one's place. */
  private readonly folders = new Map<string, FSWatcher>();
  /** The fix for a failed load may be in a file that was never loaded. */
  private isBroken = false;
  private timer?: NodeJS.Timeout;
  private work = Promise.resolve();

  constructor(
    private readonly load: () => Promise<void>,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.add(ownModules().flatMap(inputsOf));
  }

  close(): Promise<void> {
    clearTimeout(this.timer);
    for (const watcher of this.folders.values()) watcher.close();
    return this.work;
  }

  private add(files: readonly string[]): void {
    for (const file of files) {
      const folder = dirname(file);
      if (readText(file) === undefined) continue;
      this.files.add(file);
      if (types.isModuleNamespaceObject(require.cache[file]?.exports)) this.esModules.add(file);
      if (this.folders.has(folder)) continue;
      const watcher = watch(folder, (_, name) => this.changed(join(folder, name ?? '')));
      this.folders.set(folder, watcher.on('error', this.onFailure));
    }
  }

  private changed(path: string): void {
    if (!this.files.has(path) && !(this.isBroken && SOURCE.test(path))) return;
    this.edited.add(path);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.work = this.work.then(() => this.reload())), SETTLE_MS);
  }

  private async reload(): Promise<void> {
    try {
      const fixed = [...this.edited].find((path) => this.esModules.has(path));
      if (fixed) throw new ConfigError(`Node cannot load the ES module ${fixed} twice. Start toolhand dev again.`);
      for (const path of ownModules()) delete require.cache[path];
      await this.load();
      this.isBroken = false;
    } catch (error) {
      this.isBroken = true;
      const culprit = /^(.+?):\d+: /.exec(messageOf(error))?.[1] ?? placeOfError(error)?.file;
      if (culprit) this.add(inputsOf(resolve(culprit)));
      this.onFailure(error);
    }
    this.add(ownModules().flatMap(inputsOf));
  }
}
