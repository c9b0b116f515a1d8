import { resolve } from 'node:path';
import { type App, type Exports, optionsOf } from '../app/app';
import { InspectorApi, viewApp } from '../inspector/api';
import { LiveApp } from '../inspector/live-app';
import { Recorder } from '../inspector/recorder';
import { serveInspector } from '../inspector/server';
import { openStore } from '../store/open';
import { type AppFlags, appOf, loadQuietly } from './open-app';
import { describeError, interruption, onUncaught, print, printError, remark } from './terminal';
import { Watcher } from './watch';

interface DevFlags extends AppFlags {
  readonly port?: number;
  readonly run?: string;
}

export async function dev(file: string, flags: DevFlags): Promise<number> {
  const first = await loadQuietly(file);
  // One store serves every version of the file, so that even conversations in memory outlast an edit.
  const location = flags.store ?? optionsOf(file, first).store;
  const store = typeof location === 'object' ? location : openStore(location);
  const recorder = new Recorder();
  const open = (exported: Exports): App => {
    const app = appOf(file, exported, flags, { store, hooks: [recorder], debug: true });
    // Throws now for a mistake in an agent, which would otherwise leave the page empty.
    viewApp(app);
    return app;
  };

  const live = new LiveApp(open(first), () => recorder.announce());
  onUncaught((error) => {
    live.reportUncaught(error);
    printError(error, 'Uncaught error');
  });
  const watcher = new Watcher(
    resolve(file),
    async () => {
      await live.replace(loadQuietly(file).then(open));
      remark(['dim', `Reloaded ${file}.`]);
    },
    (error) => {
      live.fail(describeError(error));
      printError(error, 'The last version that loaded is still in use');
    },
  );
  try {
    const stopped = interruption();
    const inspector = await serveInspector(new InspectorApi(live, recorder), flags.port ?? 0);
    const place = flags.run === undefined ? '' : `#runs/${encodeURIComponent(flags.run)}`;
    print(`Inspecting ${file} at `, [['bold', 'cyan'], inspector.url + place]);
    await stopped;
    await inspector.close();
    return 0;
  } finally {
    await watcher.close();
    await live.close();
    if (store !== location) await store.close();
  }
}
