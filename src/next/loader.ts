import { transform } from '../compiler/transform';

/** The part of webpack's loader interface that Turbopack has too. */
interface Loader {
  readonly resourcePath: string;
  addDependency(file: string): void;
}

/** The build step as a loader. Turbopack takes no plugins, so `toolhand/unplugin` cannot serve it. */
function loader(this: Loader, source: string): string {
  const onInput = (file: string): void => this.addDependency(file);
  return transform(source, this.resourcePath, { format: 'module', checkDecorators: true, onInput });
}

export = loader;
