import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { App, type AppSettings, type Exports } from '../app/app';
import { withNest } from '../app/nest';
import { loadFile } from '../compiler/load';
import { ConfigError } from '../core/errors';
import { checkId } from '../run/input';
import { Jobs } from '../run/jobs';
import { holdWorkers } from '../run/line/held-workers';
import type { UploadedFile } from '../run/options';
import { printError, remark, reserveStdout } from './terminal';

/** The options that the commands which run tools have in common. */
export interface AppFlags {
  readonly user?: string | false;
  readonly tenant?: string;
  readonly store?: string;
  readonly model?: string;
  /** Set by a command that only reads definitions, so that a NestJS app's providers are not built. */
  readonly preview?: boolean;
}

/** Loads the file, and releases its runner, providers and store once `work` is over. */
export async function withApp(
  file: string,
  flags: AppFlags,
  work: (app: App) => Promise<number>,
  settings?: AppSettings,
): Promise<number> {
  const app = appOf(file, await loadQuietly(file, flags), flags, settings);
  try {
    return await work(app);
  } finally {
    await app.close();
  }
}

/** The file's exports. A run that it starts meanwhile is held back, with a warning. */
export function loadQuietly(file: string, { preview }: AppFlags = {}): Promise<Exports> {
  const release = holdRuns(() => remark(['yellow', 'warning: '], `${file} ${STARTS_A_RUN}`));
  return exportsOf(file)
    .then((exported) => withNest(file, exported, { preview }))
    .finally(release);
}

export function appOf(file: string, exported: Exports, flags: AppFlags, settings?: AppSettings): App {
  const { user, tenant, store, model } = flags;
  if (typeof user === 'string') checkId(user, '--user');
  if (tenant !== undefined) checkId(tenant, '--tenant');
  const onError: AppSettings['onError'] = (error, { toolName }) => printError(error, `${toolName ?? 'A run'} failed`);
  const userId = user === false ? undefined : user;
  const app = new App(file, exported, { userId, tenantId: tenant, store, model, onError, ...settings });
  if (app.isEmpty) throw new ConfigError(`${file} exports no agent, toolset or tool. Put "export" before one.`);
  return app;
}

export async function exportsOf(file: string): Promise<Exports> {
  checkFile(file);
  if (!/\.[cm]?[jt]sx?$/.test(file)) throw new ConfigError(`${file} is not a TypeScript or JavaScript file.`);
  reserveStdout();
  holdWorkers(() => remark(['dim', `${file} starts a worker. Under this command it takes no runs.`]));
  const exported = loadFile(file);
  // Lets the promises that the file started settle, so that a run which they start is noticed.
  await setImmediate();
  return typeof exported === 'function' || Array.isArray(exported)
    ? { default: exported }
    : { ...(exported as Exports) };
}

export const STARTS_A_RUN =
  'starts a run when it is loaded, which was held back. Put that code under "if (require.main === module)".';

/** Blocks every runner from starting a run until the returned function is called. Loading must not call a model. */
export function holdRuns(onAttempt: () => void): () => void {
  const { prototype } = Jobs;
  const { track } = prototype;
  prototype.track = () => new Promise(() => onAttempt());
  return () => void (prototype.track = track);
}

export function checkFile(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new ConfigError(`There is no file ${path}.`);
  if (stats.isDirectory()) throw new ConfigError(`${path} is a folder. Name a file in it.`);
}

export function attachments(paths: readonly string[] = []): UploadedFile[] {
  paths.forEach(checkFile);
  return paths.map((path) => ({ name: basename(path), data: readFileSync(path) }));
}
