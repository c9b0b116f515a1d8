import { ConfigError } from './errors';
import { inherit } from './inherit';
import { lineage } from './marks';
import { STAMP, type Stamp } from './metadata';
import type { Class } from './types';

const stamps = new WeakMap<Class, Stamp>();

/**
 * The metadata that the build step added to a class (its "stamp"), merged with what it inherits. Returns `undefined` if
 * the class has no stamp of its own.
 */
export function stampOf(target: Class): Stamp | undefined {
  if (!Object.hasOwn(target, STAMP)) return undefined;
  if (!stamps.has(target)) {
    const own = (target as unknown as { [STAMP](): Stamp })[STAMP]();
    const parent = lineage(target).slice(1).find(stampOf);
    const isSameMethod = (name: string): boolean => target.prototype[name] === parent!.prototype[name];
    stamps.set(target, inherit(own, parent ? stampOf(parent)! : {}, isSameMethod));
  }
  return stamps.get(target);
}

/** Like `stampOf`, but throws an error that explains how to set up the build step. */
export function requireStamp(target: Class): Stamp {
  const stamp = stampOf(target);
  if (stamp) return stamp;
  throw new ConfigError(
    `${target.name} was loaded without toolhand's build step, so its types are unknown. Set the step up for your toolchain:
  node      node --import toolhand/register main.ts
  ts-node   "ts-node": { "require": ["toolhand/register"] } in the tsconfig that it uses, or extend toolhand/tsconfig.base.json
  jest      preset: 'toolhand'
  tsx       tsx -r toolhand/register, or for ES modules: node --import toolhand/register --import tsx
  bundlers  the plugin in toolhand/unplugin (Vitest too)
  Next.js   withToolhand from toolhand/next
  Bun       preload = ["toolhand/bun"] in bunfig.toml, and again under [test]
  Nest CLI  toolhand build --no-compile -p tsconfig.build.json, after nest build and in nest-cli.json's "exec"
  tsc, Deno toolhand build`,
  );
}

/** The name that a class has in the source, even in a minified bundle. */
export function nameOf(target: Class): string {
  return stampOf(target)?.name ?? target.name;
}
