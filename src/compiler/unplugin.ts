import { dirname } from 'node:path';
import { createUnplugin } from 'unplugin';
import { messageOf } from '../core/errors';
import { findPackage, isInstalled } from './project/files';
import { transform } from './transform';

/** The build step as a plugin: `toolhand.vite()`, `toolhand.esbuild()`, `toolhand.rollup()`, `toolhand.webpack()`. */
const toolhand = createUnplugin((options: { readonly tsconfig?: string } | undefined = {}) => ({
  name: 'toolhand',
  enforce: 'pre' as const,
  transform: {
    filter: { id: /\.(?:[cm]?ts|tsx)(?:\?|$)/ },
    handler(source, id) {
      const onInput = (file: string): void => void (isInstalled(file) || this.addWatchFile(file));
      try {
        const code = transform(source, id.replace(/\?.*/, ''), { ...options, format: 'module', onInput });
        // No code moves, so the source map stays as it was.
        return code === source ? undefined : { code, map: null };
      } catch (error) {
        // Reported and not thrown, or esbuild would stop watching the file that holds the fault.
        this.error(messageOf(error));
        return source;
      }
    },
  },
  esbuild: {
    // esbuild fails on the optional packages that toolhand requires lazily, and cannot bundle a native addon.
    setup(build) {
      build.onResolve({ filter: /^[^.]/ }, ({ path, importer }) => {
        const isOurs = importer.startsWith(dirname(__dirname));
        return isOurs && (path === '@photostructure/sqlite' || !findPackage(path, __dirname))
          ? { external: true }
          : undefined;
      });
    },
  },
}));

export = toolhand;
