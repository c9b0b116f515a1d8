import { ConfigError } from '../core/errors';
import { isPlainObject, own } from '../core/types';
import { serialize } from '../schema/serialize';
import type { Shape } from '../schema/shape';
import type { ToolDefinition } from './definition';

interface RuleMethod {
  /** The method's name. */
  readonly rule: string;
  /** The tool whose calls it judges. */
  readonly origin: string;
  readonly shape: Shape;
  /** Turns a call's arguments into the tool's parameters. */
  spread(args: unknown, ctx: unknown): unknown[];
}

/** Returns a function that runs an approval rule which is a toolset method. The rule gets the tool's parameters. */
export function reviewer({ rule, origin, shape, spread }: RuleMethod): ToolDefinition['review'] {
  return async (target, args, ctx) => {
    const method: unknown = Reflect.get(target as object, rule);
    if (typeof method !== 'function') {
      throw new ConfigError(`needsApproval of ${origin} names ${rule}, which is not a method of its toolset.`);
    }
    const { arguments: shown, computed } = shape.view(args);
    const before = serialize(shown);
    const given = spread(withDefaults(args, shown), ctx);
    const need: unknown = await Reflect.apply(method, target, given);
    if (serialize(shape.view(args).arguments) !== before) {
      throw new ConfigError(`${rule} changed the arguments of ${origin}. An approval rule may only read them.`);
    }
    return { need, unseen: computed.filter((path) => isTaken(path, method.length)) };
  };

  /** Whether an argument is among the first `count` parameters, which the rule declares with no default of its own. */
  function isTaken(path: string, count: number): boolean {
    const marker = {};
    const args = { [/^[^.[]*/.exec(path)![0]]: marker };
    return spread(args, undefined)
      .slice(0, count)
      .some((value) => value === marker || value === args);
  }
}

/** JavaScript applies the defaults in a tool's signature only when the tool is called. Its rule needs them before. */
function withDefaults(value: unknown, shown: unknown): unknown {
  if (value === undefined) return shown;
  if (Array.isArray(value) && Array.isArray(shown)) return shown.map((item, index) => withDefaults(value[index], item));
  if (!isPlainObject(value)) return value;
  const names = Object.keys({ ...value, ...(shown as object) });
  return Object.fromEntries(names.map((name) => [name, withDefaults(own(value, name), own(shown, name))]));
}
