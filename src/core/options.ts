/** Lays later options over earlier ones. One that is `undefined` says nothing, so it cannot switch a safeguard off. */
export function layered<Options extends object>(...layers: readonly (Options | undefined)[]): Options {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Options;
}
