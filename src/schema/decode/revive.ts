import { ConfigError } from '../../core/errors';
import type { Awaitable } from '../../core/types';
import { Checker, type DecodedObject } from './check';
import type { Finished } from './decode';
import type { Dto, Member } from '../classes/dto';
import { Fitter } from './fit';
import { parseDate } from '../formats';
import { instantiate, isJson } from '../classes/instances';
import { messages } from '../messages';
import type { Plan } from './plan';
import { pathOf, type Place } from '../problems';
import { type Converter, isConverter, isDto, type Verdict } from '../describe/revival';
import { revivedAs, sentAs } from './view';

type Data = Record<string, unknown>;

/** Marks the plans under `root` that lead to something to revive. Decoding skips the others. */
export function markRevivals(root: Plan): void {
  const parents = new Map<Plan, Plan[]>([[root, []]]);
  for (const plan of parents.keys()) {
    const properties = [...plan.properties.values()].map((property) => property.plan.bare);
    const inner = [...properties, ...plan.prefix, ...(plan.options ?? []), ...(plan.parts ?? [])];
    for (const child of [
      ...inner,
      plan.items,
      plan.rest ?? plan,
      plan.parsed ?? plan,
      plan.lenient?.declared ?? plan,
    ]) {
      if (!parents.has(child)) parents.set(child, []);
      parents.get(child)!.push(plan);
    }
  }
  const live = new Set([...parents.keys()].filter(({ revival }) => revival));
  for (const plan of live) {
    plan.needsRevival = true;
    for (const parent of parents.get(plan)!) live.add(parent);
  }
}

/**
 * Turns one fitted value into dates, bigints and instances, running each transform once. As in Nest, the rules run only
 * when the whole value has been made.
 */
export class Reviver {
  private readonly made: DecodedObject[] = [];
  /** Asynchronous schemas. Each leaves a promise in its place, and then replaces it. */
  private readonly waiting: Promise<unknown>[] = [];

  private mayVary = false;

  constructor(private readonly fitter: Fitter) {}

  run(plan: Plan, fitted: unknown): Awaitable<Finished> {
    const result = { value: undefined };
    const check = (): Awaitable<Finished> => {
      if (this.waiting.length > 0) return Promise.all(this.waiting.splice(0)).then(check);
      const checking = this.made.length > 0 && new Checker(this.fitter.problems).run(this.made);
      if (checking) return checking.then(() => ({ ...result, mayVary: true }));
      return this.mayVary ? { ...result, mayVary: true } : result;
    };
    try {
      this.put(result, 'value', this.revive(plan, fitted, undefined));
    } catch (error) {
      void Promise.allSettled(this.waiting); // Avoids unhandled rejections from the pending schemas.
      throw error;
    }
    return check();
  }

  private put(holder: Data, name: string | number, value: unknown): void {
    holder[name] = value;
    if (value instanceof Promise) this.waiting.push(value.then((settled) => this.put(holder, name, settled)));
  }

  private revive(plan: Plan, value: unknown, place: Place): unknown {
    if (!plan.needsRevival || value === undefined) return value;
    const { revival, options, parts, lenient } = plan;
    if (lenient) return this.fitter.fits(lenient.declared, value) ? this.revive(lenient.declared, value, place) : value;
    if (isConverter(revival)) return this.convert([plan], value, place);
    if (options) return this.reviveOption(this.fitter.optionsFor(options, value), value, place);
    if (value === null) return value;
    if (isDto(revival)) return this.reviveDto(plan, revival, value as Data, place);
    if (revival === 'date') return (typeof value === 'string' && parseDate(value)) || value;
    if (revival === 'bigint') return BigInt(value as string);
    if (parts) return parts.reduce<unknown>((result, part) => this.revive(part, result, place), value);
    if (typeof value !== 'object') return value;
    if (Array.isArray(value)) {
      const items: unknown[] = value.slice();
      for (let index = 0; index < items.length; index++) {
        const item = index < plan.prefix.length ? plan.prefix[index]! : plan.items;
        const revived = (items[index] = this.at(place, index, item, items[index]));
        if (revived instanceof Promise) this.put(items as never, index, revived);
      }
      return items;
    }
    const copy = { ...(value as Data) };
    for (const key of Object.keys(copy)) {
      this.put(copy, key, this.at(place, key, plan.properties.get(key)?.plan.bare ?? plan.rest, copy[key]));
    }
    return copy;
  }

  private at(parent: Place, key: string | number, plan: Plan | undefined, value: unknown): unknown {
    return plan?.needsRevival ? this.revive(plan, value, { parent, key }) : value;
  }

  /** @param options Those that the value fits, best first. Only a converter can turn it down and leave it to the next. */
  private reviveOption(options: readonly Plan[], value: unknown, place: Place): unknown {
    const [option] = options;
    if (!option) return value;
    if (isConverter(option.revival)) return this.convert(options, value, place);
    const revived = this.revive(option, value, place);
    if (!option.options && typeof revived === 'object' && revived) revivedAs.set(revived, option);
    return revived;
  }

  private convert([plan, ...others]: readonly Plan[], value: unknown, place: Place): unknown {
    const input = this.now(() => this.revive(plan!.options![0]!, value, place));
    const conclude = (verdict: Verdict): unknown => {
      if (!verdict.issues) {
        this.mayVary ||= !isSameData(verdict.value, input);
        if (typeof verdict.value === 'object' && verdict.value) {
          sentAs.set(verdict.value, value);
          revivedAs.set(verdict.value, plan!);
        }
        return verdict.value;
      }
      if (others.length > 0) return this.reviveOption(others, value, place);
      for (const { path = [], message } of verdict.issues) {
        const steps = Array.from(path, (step) => (typeof step === 'object' ? step.key : step));
        this.fitter.problems.add([...pathOf(place), ...steps], () => message);
      }
      return undefined;
    };
    const verdict = (plan!.revival as Converter).convert(input);
    if (!('then' in verdict)) return conclude(verdict);
    this.mayVary = true;
    return Promise.resolve(verdict).then(conclude);
  }

  /** Revives a value that is passed straight to the app's code, and throws if that would need to wait. */
  private now(revive: () => unknown): unknown {
    const { length } = this.waiting;
    const value = revive();
    if (value instanceof Promise) this.waiting.push(value);
    if (this.waiting.length === length) return value;
    throw new ConfigError(
      'A @Transform or @decodeWith cannot wait for an asynchronous schema. Move it into the schema.',
    );
  }

  private reviveDto(plan: Plan, dto: Dto, data: Data, place: Place): Data {
    const target = dto.class ? instantiate(dto.class) : {};
    const { members } = dto;
    const plans = plan.memberPlans;
    for (let index = 0; index < members.length; index++) {
      const member = members[index]!;
      const { field, key } = member;
      const given = data[key];
      // JSON has no functions, so a function here was inherited from the prototype, like `toString`.
      const isGiven = given !== undefined && typeof given !== 'function' && !field.tag;
      const value = isGiven
        ? this.reviveMember(member, plans[index]!, given, data, place)
        : this.supply(member, plans[index]!, target, data, place);
      if (value === undefined) clear(target, field.name);
      else if (value === given) target[field.name] = value;
      else if (value !== KEEP) this.put(target, field.name, value);
    }
    if (plan.rest) {
      for (const key of Object.keys(data)) {
        // An index signature must not be a way to set a hidden field or replace a method.
        if (!plan.properties.has(key) && !(key in target) && !dto.names.has(key))
          this.put(target, key, this.at(place, key, plan.rest, data[key]));
      }
    }
    // Class fields without an initialiser are defined as `undefined`, which `Object.assign` would copy.
    for (const key in target) if (target[key] === undefined) delete target[key];
    if (dto.class ?? members.some(({ rules }) => rules)) this.made.push({ dto, object: target, data, place });
    return target;
  }

  /** The value of a field that was left out. */
  private supply({ field, key, marks }: Member, plan: Plan, target: Data, data: Data, place: Place): unknown {
    if (field.patch) return undefined;
    this.mayVary ||=
      !!marks?.transform ||
      (field.default === undefined && Object.hasOwn(target, field.name) && target[field.name] !== undefined);
    if (marks?.exposed && !field.owner) return marks.transform?.(undefined, data);
    if (field.filled === 'schema') return this.convert([plan], undefined, { parent: place, key });
    const isOurs = field.default !== undefined && (field.filled ?? (field.owner && !Object.hasOwn(target, field.name)));
    return isOurs ? this.at(place, key, plan, structuredClone(field.default)) : KEEP;
  }

  private reviveMember(member: Member, plan: Plan, given: unknown, data: Data, place: Place): unknown {
    const { key, marks } = member;
    if (!marks?.transform) return marks?.cast ? marks.cast(given) : this.at(place, key, plan, given);
    const value = this.transform(member, plan, given, data, place);
    this.mayVary ||= value !== given;
    if (typeof value === 'object' && value) sentAs.set(value, given);
    return value;
  }

  /** In class-transformer's order: `@Type`, then `@Transform`. Without the first, the second gets the text of a date. */
  private transform({ key, marks, parsed }: Member, plan: Plan, given: unknown, data: Data, place: Place): unknown {
    const { cast, type } = marks!;
    const transform = marks!.transform!;
    if (cast) return transform(cast(given), data);
    if (parsed) return this.reviveParsed(plan.parsed!, () => transform(given, data), { parent: place, key });
    if (typeof given === 'object' || type)
      return transform(
        this.now(() => this.at(place, key, plan, given)),
        data,
      );
    const value = transform(given, data);
    return typeof value === typeof given ? this.at(place, key, plan, value) : value;
  }

  /** Runs a transform that parses text, and checks its result against the declared type if that is plain JSON. */
  private reviveParsed(plan: Plan, parse: () => unknown, place: Place): unknown {
    let value: unknown;
    try {
      value = parse();
    } catch {
      this.fitter.problems.add(pathOf(place), () => messages.unparsed);
    }
    if (value === undefined || !isJson(value)) return value;
    const fitter = new Fitter('own', this.fitter.problems, pathOf(place));
    return this.revive(plan, fitter.fit(plan, value), place);
  }
}

const KEEP = Symbol('keep');

/** Whether a library gave back what it got. This is much quicker than `isDeepStrictEqual`. */
function isSameData(output: unknown, input: unknown): boolean {
  if (output === input) return true;
  if (typeof output !== 'object' || typeof input !== 'object' || !output || !input) return false;
  if (Array.isArray(output))
    return (
      output.length === (input as unknown[]).length &&
      output.every((item, index) => isSameData(item, (input as unknown[])[index]))
    );
  const keys = Object.keys(output);
  // An object without keys may be a Date or the like.
  if (keys.length === 0 || keys.length !== Object.keys(input).length) return false;
  return keys.every((key) => isSameData((output as Data)[key], (input as Data)[key]));
}

function clear(target: Data, name: string): void {
  if (Object.hasOwn(target, name)) delete target[name];
}
