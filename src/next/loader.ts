import { cached } from '../compiler/project/cache';
import { findAbove, isInstalled } from '../compiler/project/files';
import { transform } from '../compiler/transform';

import { ConfigError } from '../core/errors';

/** The part of webpack's loader interface that Turbopack has too. */
interface Loader {
  readonly resourcePath: string;
  addDependency(file: string): void;
}

/** The build step as a loader. Turbopack takes no plugins, so `toolhand/unplugin` cannot serve it. */
function loader(this: Loader, source: string): string {
  const onInput = (file: string): void => void (isInstalled(file) || this.addDependency(file));
  const code = transform(source, this.resourcePath, { format: 'module', onInput });
  if (code === source || hasDecoratorsOn(this.resourcePath)) return code;
  throw new ConfigError('toolhand needs "experimentalDecorators": true in the compilerOptions of tsconfig.json.');
}

/** Without the option, Next.js leaves decorators in its output, and the route fails on a bare SyntaxError. */
function hasDecoratorsOn(file: string): boolean {
  return cached('decorators', file, findAbove(file, 'tsconfig.json') ?? '', () => {
    const { options, inputs } = (
      require('../compiler/project/config') as typeof import('../compiler/project/config')
    ).configFor(file);
    return { value: options.experimentalDecorators === true, inputs };
  });
}

export = loader;
