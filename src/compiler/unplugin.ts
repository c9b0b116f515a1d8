import { dirname, resolve } from 'node:path';
import { createUnplugin, type UnpluginOptions } from 'unplugin';
import { messageOf } from '../core/errors';
import type * as InlineWorker from './bundlers/inline-worker';
import { findPackage, mayHaveDecorators, normalize } from './project/files';
import { transform } from './transform';

const DIST = dirname(__dirname);
/** An ES module has no `require`, which toolhand and other CommonJS packages need for Node's own modules. */
const REQUIRE_BANNER = `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);`;

/** The part of Vite's dev server that is used here. Vite 5 has no environments. */
interface DevServer {
  readonly moduleGraph: { onFileChange(file: string): void };
  readonly environments?: Record<string, Pick<DevServer, 'moduleGraph'>>;
}

/** The part of Vitest's plugin context that is used here. A cache key of `false` keeps the file out of the cache. */
interface VitestContext {
  readonly vitest: {
    readonly vite: { readonly watcher: { on(event: 'change', listener: (file: string) => void): void } };
  };
  readonly defineCacheKeyGenerator?: (keyOf: (file: { sourceCode: string }) => false | undefined) => void;
  /** Its name in Vitest 4. */
  readonly experimental_defineCacheKeyGenerator?: VitestContext['defineCacheKeyGenerator'];
}

/** The build step as a plugin: `toolhand.vite()`, `toolhand.esbuild()`, `toolhand.rolldown()`, `toolhand.webpack()`. */
const toolhand = createUnplugin((options: { readonly tsconfig?: string } | undefined = {}): UnpluginOptions => {
  /** For each file, the stamped files whose schemas depend on it. */
  const dependents = new Map<string, Set<string>>();
  const servers = new Set<DevServer>();
  /** When a file changes, Vite would reuse the transformed code of the modules that import it, with their old schemas. */
  const invalidate = (changed: string): void => {
    const graphs = [...servers].flatMap((server) => Object.values(server.environments ?? { server }));
    for (const file of dependents.get(changed) ?? []) {
      for (const { moduleGraph } of graphs) moduleGraph.onFileChange(file);
    }
  };
  const resolveId = (name: string, importer?: string): { id: string; external: true } | undefined =>
    staysExternal(name, importer) ? { id: name, external: true } : undefined;
  return {
    name: 'toolhand',
    enforce: 'pre',
    load: {
      filter: { id: /[\\/]scripts[\\/]worker-entry\.js$/ },
      handler(id) {
        if (!resolve(id).startsWith(DIST) || !findPackage('quickjs-wasi', DIST)) return undefined;
        return (require('./bundlers/inline-worker') as typeof InlineWorker).inlineWorkerEntry();
      },
    },
    transform: {
      filter: { id: /\.(?:[cm]?ts|tsx)(?:\?|$)/ },
      handler(source, id) {
        const file = normalize(id.replace(/\?.*/, ''));
        const onInput = (input: string): void => {
          this.addWatchFile(input);
          dependents.set(input, (dependents.get(input) ?? new Set<string>()).add(file));
        };
        try {
          const code = transform(source, file, { ...options, format: 'module', checkDecorators: true, onInput });
          // No code moves, so the source map stays as it was.
          return code === source ? undefined : { code, map: null };
        } catch (error) {
          // If this threw, esbuild would stop watching the file that holds the fault.
          this.error(messageOf(error));
          return source;
        }
      },
    },
    vite: {
      configureServer: (server: DevServer) => void servers.add(server),
      watchChange: invalidate,
      configureVitest(context: VitestContext) {
        // The server of a Vitest project has no watcher, so it never calls `watchChange`.
        context.vitest.vite.watcher.on('change', (file) => invalidate(normalize(file)));
        // Vitest's cache on disk is keyed by a file's own text, and would keep a schema after an edit to another file.
        const defineKey = context.defineCacheKeyGenerator ?? context.experimental_defineCacheKeyGenerator;
        defineKey?.(({ sourceCode }) => (mayHaveDecorators(sourceCode) ? false : undefined));
      },
    } as UnpluginOptions['vite'],
    rolldown: { resolveId },
    esbuild: {
      config(build) {
        const banner = build.banner?.js ?? '';
        if (build.format !== 'esm' || build.platform !== 'node' || !build.bundle || /\brequire\b/.test(banner)) return;
        build.banner = { ...build.banner, js: `${banner}\n${REQUIRE_BANNER}`.trimStart() };
      },
      setup(build) {
        build.onResolve({ filter: /^[^.]/ }, ({ path, importer }) =>
          staysExternal(path, importer) ? { external: true } : undefined,
        );
      },
    },
  };
});

/** Whether toolhand imports something that cannot be bundled: the SQLite addon, or an optional package that is missing. */
function staysExternal(name: string, importer: string | undefined): boolean {
  if (!importer || name.startsWith('.') || !resolve(importer).startsWith(DIST)) return false;
  return name.startsWith('@photostructure/sqlite') || !findPackage(name, DIST);
}

export = toolhand;
