import { ConfigError } from './errors';
import { STAMP, type Stamp } from './metadata';
import type { Class } from './types';

const stamps = new WeakMap<Class, Stamp>();

/** The class's own stamp, never its parent's. */
export function stampOf(target: Class): Stamp | undefined {
  if (!Object.hasOwn(target, STAMP)) return undefined;
  if (!stamps.has(target)) stamps.set(target, (target as unknown as { [STAMP](): Stamp })[STAMP]());
  return stamps.get(target);
}

/** The class's own stamp, or an error that gives the set-up of each toolchain. */
export function requireStamp(target: Class): Stamp {
  const stamp = stampOf(target);
  if (stamp) return stamp;
  throw new ConfigError(
    `${target.name} was loaded without toolhand's build step, so its types are unknown. Set the step up for your toolchain:
  ts-node   "extends": "toolhand/tsconfig.base.json" in tsconfig.json
  jest      preset: 'toolhand'
  tsx       tsx -r toolhand/register
  bundlers  the plugin in toolhand/unplugin (Vitest too)
  tsc       toolhand build`,
  );
}

/** The name that a class has in the source, even in a minified bundle. */
export function nameOf(target: Class): string {
  return stampOf(target)?.name ?? target.name;
}
