import { InspectorApi } from '../inspector/api';
import { Recorder } from '../inspector/recorder';
import { serveInspector } from '../inspector/server';
import { type AppFlags, withApp } from './open-app';
import { interruption, print } from './terminal';

export function dev(file: string, flags: AppFlags & { readonly port?: number }): Promise<number> {
  const recorder = new Recorder();
  const settings = { hooks: [recorder], debug: true };
  return withApp(
    file,
    flags,
    async (app) => {
      const api = new InspectorApi(app, recorder);
      // A mistake in an agent is told here, rather than on an empty page.
      await api.app();
      const stopped = interruption();
      const inspector = await serveInspector(api, flags.port ?? 0);
      print(`Inspecting ${file} at `, [['bold', 'cyan'], inspector.url]);
      await stopped;
      await inspector.close();
      return 0;
    },
    settings,
  );
}
