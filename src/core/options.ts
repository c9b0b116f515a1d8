import { ConfigError } from './errors';

/** Merges options, with later ones winning. `undefined` is ignored, so it cannot switch a safeguard off by accident. */
export function mergeOptions<Options extends object>(...layers: readonly (Options | undefined)[]): Options {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Options;
}

/** Throws for an unknown option. Many toolchains do not check types, and would silently ignore `needApproval`. */
export function checkOptions(subject: string, options: object | undefined, known: readonly string[]): void {
  const unknown = Object.keys(options ?? {}).find((name) => !known.includes(name));
  if (unknown) throw new ConfigError(`${subject} has no option ${unknown}. Its options are ${known.join(', ')}.`);
}

/** Throws for `@Tool` written in place of `@Tool()`, which would otherwise do nothing. */
export function checkCalled(decorator: string, options: unknown, more?: unknown): void {
  if (typeof options !== 'function' && more === undefined) return;
  throw new ConfigError(`@${decorator} needs brackets. Write @${decorator}().`);
}
