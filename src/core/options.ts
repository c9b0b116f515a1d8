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

/** Refuses a member's decorator that was compiled as a standard one, which gets an object in place of the member's name. */
export function checkLegacyDecorator(decorator: string, member: unknown): void {
  if (typeof member !== 'object') return;
  const cause = process.versions.bun
    ? 'Bun does not read that option from a package\'s tsconfig. Add preload = ["toolhand/bun"] to bunfig.toml, both at the top and under [test].'
    : `Either its tsconfig lacks that option, or the compiler did not apply that tsconfig to this file. tsx, for one, ` +
      `reads only the tsconfig of the working directory, and applies it only to the files in its "include".`;
  const { name } = member as { name: string };
  throw new ConfigError(`@${decorator} on ${String(name)} was compiled without experimentalDecorators. ${cause}`);
}
