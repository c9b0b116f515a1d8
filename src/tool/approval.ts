import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../core/errors';
import type { ApprovalRequest } from '../core/events';
import { digest } from '../core/ids';
import { memo } from '../core/memo';
import { type JsonSchema, own } from '../core/types';
import { isRecord, parseExactly, stringifyExactly } from '../schema/parse';
import { serialize } from '../schema/serialize';
import type { Decoded, View } from '../schema/shape';
import { mapSubschemas, resolve } from '../schema/subschemas';
import type { RunContext } from './context';
import type { ToolDefinition } from './definition';

/** A rule that cannot have judged the real arguments never lets a call through. */
export async function needsApproval(definition: ToolDefinition, view: View, ctx: RunContext): Promise<boolean> {
  const { behaviour, parameters, origin, sharesRule } = definition;
  const rule = behaviour.needsApproval ?? false;
  if (typeof rule !== 'function') return rule;
  let stray: string | undefined;
  const noteStray = (name: string, names: string[]): void => {
    stray ??= `needsApproval of ${origin} reads ${name}, but its arguments are: ${names.join(', ')}.`;
  };
  // A toolset's rule may read the arguments of its other tools.
  const args = sharesRule ? view.arguments : watched(view.arguments, parameters, parameters, noteStray);
  if ((await rule(args, ctx)) || view.missed.length) return true;
  if (stray) throw new ConfigError(stray);
  return false;
}

/** A copy that tells `onStray` when a name is read that the schema does not allow, at any depth. */
function watched(
  value: unknown,
  given: unknown,
  root: JsonSchema,
  onStray: (name: string, names: string[]) => void,
): unknown {
  if (typeof value !== 'object' || !value || !Object.isFrozen(value) || !isRecord(given)) return value;
  const { $ref, anyOf, items, properties, additionalProperties } = given;
  const under = (part: unknown, schema: unknown): unknown => watched(part, schema, root, onStray);
  if (typeof $ref === 'string') return under(value, resolve(root, $ref));
  const options = (anyOf as JsonSchema[] | undefined)?.filter(({ type }) => type !== 'null');
  if (options) return options.length === 1 ? under(value, options[0]) : value;
  if (Array.isArray(value)) return Object.freeze(value.map((item) => under(item, items)));

  const names = Object.keys(properties ?? {});
  const get = (target: object, name: string | symbol): unknown => {
    const isKnown = typeof name === 'symbol' || name in target || [...names, 'then', 'toJSON'].includes(name);
    if (!isKnown && additionalProperties === false) onStray(name, names);
    return Reflect.get(target, name);
  };
  const descriptors = Object.entries(Object.getOwnPropertyDescriptors(value)).map(
    ([name, descriptor]) =>
      [
        name,
        'value' in descriptor
          ? { ...descriptor, value: under(descriptor.value, own(properties, name) ?? additionalProperties) }
          : descriptor,
      ] as const,
  );
  return new Proxy(Object.freeze(Object.defineProperties({}, Object.fromEntries(descriptors))), { get });
}

/** What a person is asked, with what it takes to tell later whether the call would still do just that. */
export function requestFor(callId: string, definition: ToolDefinition, view: View): ApprovalRequest {
  return {
    callId,
    toolName: definition.name,
    arguments: JSON.parse(serialize(view.arguments)) as Record<string, unknown>,
    structure: structureOf(definition),
    computed: view.computed.length ? view.computed : undefined,
  };
}

/** Decodes the arguments of a call that a person was asked about. Gives `undefined` unless they are those shown. */
export async function asApproved(
  definition: ToolDefinition,
  written: string,
  asked: ApprovalRequest,
): Promise<Decoded<unknown> | undefined> {
  const { shape, parameters } = definition;
  const decoded = await shape.decode(written);
  if (asked.fingerprint && asked.fingerprint === digest(JSON.stringify(parameters))) return decoded;
  const isSameTool = asked.structure === structureOf(definition);
  if (!decoded.ok) return isSameTool ? decoded : undefined;

  const shownFor = (value: unknown): ApprovalRequest => requestFor(asked.callId, definition, shape.view(value));
  const isShown = (now: ApprovalRequest): boolean =>
    isSame(now.arguments, asked.arguments) && isSame(now.computed ?? [], asked.computed ?? []);
  const now = shownFor(decoded.value);
  if (isShown(now)) return decoded;
  if (!isSameTool) return undefined;

  // A default such as a new id or the time differs on every decoding. The method gets the one that was shown.
  const { value: sent } = parseExactly(decoded.repaired ?? written) as { value: unknown };
  const pinned = await shape.decode(stringifyExactly(withShown(sent, asked.arguments, now.arguments)));
  return pinned.ok && isShown(shownFor(pinned.value)) ? { ...pinned, repaired: decoded.repaired } : undefined;
}

/** What was sent, with the shown value for each part that it left out and that has come out differently now. */
function withShown(sent: unknown, shown: unknown, now: unknown): unknown {
  if (isSame(shown, now)) return sent;
  if (sent === undefined) return shown;
  const at = (key: string): unknown => withShown(own(sent, key), own(shown, key), own(now, key));
  if (Array.isArray(sent)) return Object.keys(sent).map(at);
  if (!isRecord(sent) || !isRecord(shown)) return sent;
  return Object.fromEntries(Object.keys({ ...sent, ...shown }).map((key) => [key, at(key)]));
}

/** As JSON, in any order of keys. Both are copied, since a test runner's realm has prototypes of its own. */
export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(structuredClone(a), structuredClone(b));
}

const structureOf = memo(({ parameters }: ToolDefinition): string => digest(JSON.stringify(withoutProse(parameters))));

function withoutProse(schema: JsonSchema): JsonSchema {
  const {
    description: _description,
    title: _title,
    examples: _examples,
    ...rest
  } = mapSubschemas(schema, withoutProse);
  return rest;
}
