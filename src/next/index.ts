import type { Awaitable } from '../core/types';

/** The settings of Next.js that `withToolhand` extends. */
interface Settings {
  readonly serverExternalPackages?: readonly string[];
  readonly turbopack?: { readonly rules?: Readonly<Record<string, unknown>> };
  readonly webpack?: ((config: WebpackConfig, context: unknown) => unknown) | null;
}

interface WebpackConfig {
  readonly module: { readonly rules: unknown[] };
}

/**
 * Packages that Next.js must not bundle. It would fail on toolhand's optional peers, and it would make second copies of
 * the packages that store decorator metadata.
 */
const EXTERNAL = ['toolhand', 'reflect-metadata', 'class-transformer', 'class-validator'];
const SOURCES = '*.{ts,tsx,mts,cts}';

/** Adds the build step to a Next.js config, or to a function that gives one, for Turbopack and for webpack. */
export function withToolhand<Config extends object = object>(config: Config = {} as Config): Config {
  if (typeof config === 'function') {
    const make = config as (...args: unknown[]) => Awaitable<object>;
    return (async (...args: unknown[]) => withToolhand(await make(...args))) as Config;
  }
  if (config instanceof Promise) return config.then(withToolhand) as Config;

  const { serverExternalPackages = [], turbopack, webpack } = config as Settings;
  const loader = require.resolve('./loader');
  const rule = {
    condition: { all: [{ not: 'foreign' }, { content: /@/ }, { content: /\bclass\b/ }] },
    loaders: [loader],
  };
  return {
    ...config,
    serverExternalPackages: [...new Set([...serverExternalPackages, ...EXTERNAL])],
    turbopack: {
      ...turbopack,
      rules: { ...turbopack?.rules, [SOURCES]: [rule, turbopack?.rules?.[SOURCES] ?? []].flat() },
    },
    webpack(given: WebpackConfig, context: unknown) {
      given.module.rules.push({ test: /\.(?:[cm]?ts|tsx)$/, enforce: 'pre', loader });
      return webpack ? webpack(given, context) : given;
    },
  };
}
