import { ConfigError } from '../core/errors';
import { serialize } from '../schema/serialize';
import type { View } from '../schema/shape';
import type { RunContext } from './context';
import type { ToolDefinition } from './definition';

/** The arguments as JSON, which is how a person is shown them. */
export function shownArguments(view: View): Record<string, unknown> {
  return JSON.parse(serialize(view.arguments)) as Record<string, unknown>;
}

/** A rule that cannot have judged the real arguments never lets a call through. */
export async function needsApproval(definition: ToolDefinition, view: View, ctx: RunContext): Promise<boolean> {
  const { behaviour, parameters, origin, sharesRule } = definition;
  const rule = behaviour.needsApproval ?? false;
  if (typeof rule !== 'function') return rule;
  const absent: string[] = [];
  const watched = new Proxy(view.arguments, {
    get(target, name) {
      if (typeof name === 'string' && !(name in target) && name !== 'toJSON' && name !== 'then') absent.push(name);
      return Reflect.get(target, name);
    },
  });
  if ((await rule(watched, ctx)) || view.missed.length) return true;

  const names = Object.keys(parameters.properties ?? {});
  const stray =
    sharesRule || parameters.additionalProperties !== false ? undefined : absent.find((name) => !names.includes(name));
  if (stray === undefined) return false;
  throw new ConfigError(`needsApproval of ${origin} reads ${stray}, but its arguments are: ${names.join(', ')}.`);
}
