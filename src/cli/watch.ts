import { type FSWatcher, watch } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { types } from 'node:util';
import { findAbove, isInstalled, normalize, readText } from '../compiler/project/files';
import { transform } from '../compiler/transform';
import { ConfigError, messageOf } from '../core/errors';
import { placeOfError } from './terminal';

/** An editor saves in several steps, and a formatter follows it. */
const SETTLE_MS = 80;
const POLL_MS = 500;
const UNRESOLVED = /Cannot find module|cannot be resolved/;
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
  return inputs.map((input) => resolve(input));
}

/** The names of all source files in the project of `file`, as one text. Packages and hidden folders are left out. */
function listSources(file: string): string {
  const { ts } = require('ts-morph') as typeof import('ts-morph');
  const root = dirname(findAbove(file, 'package.json') ?? findAbove(file, 'tsconfig.json') ?? file);
  const paths = ts.sys.readDirectory(root, undefined, undefined, ['**/*']);
  return paths.filter((path) => SOURCE.test(path)).join('\n');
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
  private poller?: NodeJS.Timeout;
  private work = Promise.resolve();

  constructor(
    private readonly entry: string,
    private readonly load: () => Promise<void>,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.add(ownModules().flatMap(inputsOf));
  }

  async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.work;
    clearInterval(this.poller);
    for (const watcher of this.folders.values()) watcher.close();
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
    this.scheduleReload();
  }

  private scheduleReload(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.work = this.work.then(() => this.reload())), SETTLE_MS);
  }

  /** A missing file may appear in any folder, even a new one, so the project is listed until its files change. */
  private awaitNewFile(): void {
    const before = listSources(this.entry);
    this.poller = setInterval(() => listSources(this.entry) !== before && this.scheduleReload(), POLL_MS);
  }

  private async reload(): Promise<void> {
    clearInterval(this.poller);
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
      if (UNRESOLVED.test(messageOf(error))) this.awaitNewFile();
      this.onFailure(error);
    }
    // A folder that was deleted and made again needs a new watcher.
    const old = [...this.folders.values()];
    this.folders.clear();
    this.add([...this.files, ...ownModules().flatMap(inputsOf)]);
    for (const watcher of old) watcher.close();
  }
}
