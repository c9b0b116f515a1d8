import { ConfigError, StateError } from '../core/errors';
import type { Awaitable } from '../core/types';
import { validateInto } from './classes/validator';
import { Problems } from './problems';
import type { Problem } from './shape';

const NO_PROBLEMS: readonly Problem[] = Object.freeze([]);

/** Runs class-validator on an instance. Without rules on its class, this neither waits nor loads anything. */
export function checkRules(instance: unknown): Awaitable<readonly Problem[]> {
  if (typeof instance !== 'object' || instance === null) return NO_PROBLEMS;
  const problems = new Problems();
  return validateInto(problems, instance, [])?.then(() => problems.list()) ?? NO_PROBLEMS;
}

export async function checkContext(context: unknown): Promise<void> {
  let problems: readonly Problem[];
  try {
    problems = await checkRules(context);
  } catch (error) {
    if (!(error instanceof StateError)) throw error;
    problems = await checkReadableFields(context as object);
  }
  if (problems.length === 0) return;
  throw new ConfigError(
    `The context is invalid. ${problems.map(({ path, message }) => `${path}: ${message}`).join('; ')}`,
  );
}

/** A `@Persist` field throws if its stored value no longer fits its type. That must not keep the run from starting. */
async function checkReadableFields(context: object): Promise<readonly Problem[]> {
  const unreadable = new Set<PropertyKey>();
  const get = (target: object, name: PropertyKey): unknown => {
    try {
      return Reflect.get(target, name);
    } catch (error) {
      if (!(error instanceof StateError)) throw error;
      unreadable.add(name);
      return undefined;
    }
  };
  return (await checkRules(new Proxy(context, { get }))).filter(({ path }) => !unreadable.has(path));
}
