import { ConfigError } from './errors';

/** Lays later options over earlier ones. One that is `undefined` says nothing, so it cannot switch a safeguard off. */
export function layered<Options extends object>(...layers: readonly (Options | undefined)[]): Options {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Options;
}

/** Refuses a misspelt option. Many toolchains check no types, and `needApproval` must not pass for nothing. */
export function checkOptions(subject: string, options: object | undefined, known: readonly string[]): void {
  const unknown = Object.keys(options ?? {}).find((name) => !known.includes(name));
  if (unknown) throw new ConfigError(`${subject} has no option ${unknown}. Its options are ${known.join(', ')}.`);
}

/** Refuses a decorator without its brackets, which is given its target in place of options and would mark nothing. */
export function checkCalled(decorator: string, options: unknown, more?: unknown): void {
  if (typeof options !== 'function' && more === undefined) return;
  throw new ConfigError(`@${decorator} needs brackets. Write @${decorator}().`);
}
