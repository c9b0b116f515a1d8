import { compile } from './node/compile';
import { mayHaveDecorators, readText } from './project/files';

/* The build step for `bun run` and `bun test`. List `toolhand/bun` under `preload` in bunfig.toml. */

interface Builder {
  onLoad(options: { filter: RegExp }, load: (file: { path: string }) => { contents: string; loader: string }): void;
}

declare const Bun: { plugin(plugin: { name: string; setup(builder: Builder): void }): void };

Bun.plugin({
  name: 'toolhand',
  setup(builder) {
    builder.onLoad({ filter: /^(?!.*[\\/]node_modules[\\/]).*\.(?:m?ts|tsx)$/ }, ({ path }) => {
      const source = readText(path)!;
      // Bun misses an `experimentalDecorators` that comes from a package's tsconfig, so decorators are compiled here.
      const contents = mayHaveDecorators(source) ? compile(path, 'module').code : source;
      return { contents, loader: path.endsWith('x') ? 'tsx' : 'ts' };
    });
  },
});
