import { ConfigError } from '../core/errors';
import { type JsonSchema, own } from '../core/types';
import { isRecord, normalizeArguments } from '../schema/parse';
import type { RunContext } from './context';
import type { ToolDefinition } from './definition';

/* What is shown to those who decide whether a call may run: rules, guardrails and people. */

type Arguments = Record<string, unknown>;

/** The arguments as the tool will have them. JavaScript applies defaults only once the call is made. */
export function withDefaults({ parameters }: ToolDefinition, args: unknown): Arguments {
  return filled(args, parameters) as Arguments;
}

/** The same for arguments as JSON, which is how a person is shown them. */
export function shownArguments(definition: ToolDefinition, json: string): Arguments {
  return withDefaults(definition, JSON.parse(normalizeArguments(json).text));
}

function filled(value: unknown, { properties }: JsonSchema): unknown {
  if (!isRecord(value) || !isRecord(properties)) return value;
  let result = value;
  for (const [name, schema] of Object.entries(properties as Record<string, JsonSchema>)) {
    const given = own(value, name);
    const whole = filled(given === undefined ? structuredClone(schema.default) : given, schema);
    if (whole === given) continue;
    if (result === value) result = Object.create(Object.getPrototypeOf(value), Object.getOwnPropertyDescriptors(value));
    Object.defineProperty(result, name, { value: whole, enumerable: true, writable: true, configurable: true });
  }
  return result;
}

/** A rule that cannot have judged the real arguments never lets a call through. */
export async function needsApproval(definition: ToolDefinition, args: unknown, ctx: RunContext): Promise<boolean> {
  const { behaviour, parameters, origin, computed, sharesRule } = definition;
  const rule = behaviour.needsApproval ?? false;
  if (typeof rule !== 'function') return rule;
  const missing: string[] = [];
  const watched = new Proxy(withDefaults(definition, args), {
    get(target, name) {
      if (typeof name === 'string' && !(name in target) && name !== 'toJSON' && name !== 'then') missing.push(name);
      return Reflect.get(target, name);
    },
  });
  if ((await rule(watched, ctx)) || missing.some((name) => computed?.includes(name))) return true;

  const names = Object.keys(parameters.properties ?? {});
  const stray =
    sharesRule || parameters.additionalProperties !== false ? undefined : missing.find((name) => !names.includes(name));
  if (stray === undefined) return false;
  throw new ConfigError(`needsApproval of ${origin} reads ${stray}, but its arguments are: ${names.join(', ')}.`);
}
