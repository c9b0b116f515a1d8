import type { ValidationArguments, ValidatorConstraintInterface } from 'class-validator';
import { type Awaitable, isThenable } from '../core/types';
import type { Dto, Member } from './draft';
import type { Fitter } from './fit';
import { parseDate } from './formats';
import { instantiate } from './instances';
import type { Plan } from './plan';
import type { Path } from './problems';
import { demandsValue } from './rule-keywords';
import { explain, type Rule } from './rules';
import { revivedAs } from './view';

type Data = Record<string, unknown>;

/** Rules for the text of a date, which has been checked by the time it is a `Date`. */
const DATE_TEXT_RULES = new Set(['isDateString', 'isIso8601', 'isRFC3339']);

/** The plans under `root` that lead to something to revive. Decoding skips the others. */
export function livePlans(root: Plan): ReadonlySet<Plan> {
  const parents = new Map<Plan, Plan[]>([[root, []]]);
  for (const plan of parents.keys()) {
    const properties = [...plan.properties.values()].map((property) => property.plan.bare);
    for (const child of [...properties, ...plan.prefix, ...(plan.options ?? []), plan.items, plan.rest ?? plan]) {
      if (!parents.has(child)) parents.set(child, []);
      parents.get(child)!.push(plan);
    }
  }
  const live = new Set([...parents.keys()].filter(({ revival }) => revival));
  for (const plan of live) for (const parent of parents.get(plan)!) live.add(parent);
  return live;
}

/** Turns one fitted value into dates, bigints and instances, and runs each transform and rule once. */
export class Reviver {
  private readonly path: (string | number)[] = [];
  private readonly pending: Promise<void>[] = [];
  /** The library's container searches a list each time that it is asked. */
  private readonly validators = new Map<Rule, ValidatorConstraintInterface>();

  constructor(
    private readonly live: ReadonlySet<Plan>,
    private readonly fitter: Fitter,
  ) {}

  run(plan: Plan, fitted: unknown): Awaitable<{ value: unknown }> {
    try {
      const result = { value: this.revive(plan, fitted) };
      return this.pending.length > 0 ? Promise.all(this.pending).then(() => result) : result;
    } catch (error) {
      void Promise.allSettled(this.pending); // Rules under way must not reject unheard.
      throw error;
    }
  }

  private revive(plan: Plan | undefined, value: unknown): unknown {
    if (!plan || value === undefined || value === null || !this.live.has(plan)) return value;
    const { revival, options } = plan;
    if (options) return this.reviveOption(this.fitter.optionFor(options, value), value);
    if (revival === 'date') return parseDate(value as string) ?? value;
    if (revival === 'bigint') return BigInt(value as string);
    if (revival) return this.reviveDto(plan, revival, value as Data);
    if (Array.isArray(value)) return value.map((item, index) => this.at(index, plan.prefix[index] ?? plan.items, item));
    const copy = { ...(value as Data) };
    for (const key of Object.keys(copy))
      copy[key] = this.at(key, plan.properties.get(key)?.plan.bare ?? plan.rest, copy[key]);
    return copy;
  }

  private reviveOption(option: Plan | undefined, value: unknown): unknown {
    const revived = this.revive(option, value);
    if (option && !option.options && typeof revived === 'object') revivedAs.set(revived!, option);
    return revived;
  }

  private at(key: string | number, plan: Plan | undefined, value: unknown): unknown {
    if (!plan || !this.live.has(plan)) return value;
    this.path.push(key);
    const revived = this.revive(plan, value);
    this.path.pop();
    return revived;
  }

  private reviveDto(plan: Plan, dto: Dto, data: Data): Data {
    const target = dto.class ? instantiate(dto.class) : {};
    for (const member of dto.members) {
      const { field, key } = member;
      if (Object.hasOwn(data, key))
        target[field.name] = this.reviveMember(member, plan.properties.get(key)!.plan.bare, data);
      else if (!dto.class && field.owner && field.default !== undefined) {
        target[field.name] = this.at(key, plan.properties.get(key)!.plan.bare, structuredClone(field.default));
      }
    }
    if (plan.rest) {
      for (const key of Object.keys(data)) {
        // An index signature must not be a way to set a hidden field or replace a method.
        if (!plan.properties.has(key) && !(key in target)) target[key] = this.at(key, plan.rest, data[key]);
      }
    }
    // Class fields without an initialiser are defined as `undefined`, which `Object.assign` would copy.
    for (const key in target) if (target[key] === undefined) delete target[key];
    for (const member of dto.members) if (member.rules?.rules.length) this.check(member, target, data);
    // A getter counts on the fields, so it would only repeat their faults. Its value is checked like one that was sent.
    if (this.fitter.problems.count > 0) return target;
    for (const getter of dto.getters) this.check(getter, target, { [getter.key]: true });
    return target;
  }

  /** As in class-transformer, a transform gets the text of a date unless `@Type` asks for the `Date`. */
  private reviveMember({ key, marks }: Member, plan: Plan, data: Data): unknown {
    const given = data[key];
    if (!marks?.transform) return this.at(key, plan, given);
    if (typeof given === 'object' || marks.type) return marks.transform(this.at(key, plan, given), data);
    const value = marks.transform(given, data);
    return typeof value === typeof given ? this.at(key, plan, value) : value;
  }

  private check(member: Member, object: Data, data: Data): void {
    const { field, key } = member;
    const { rules, conditions, optional } = member.rules!;
    const value = object[field.name];
    const empty = value === undefined || value === null;
    if (empty ? optional || (field.owner && value === undefined) : !Object.hasOwn(data, key)) return;
    for (const condition of conditions) if (!condition(object, value)) return;
    const emptiedByTransform = empty && !field.optional && Object.hasOwn(data, key) && data[key] !== null;
    for (const rule of rules) {
      const { each, validateIf, constraints } = rule.metadata;
      // The declared type says whether a value may be null or left out, unless a rule is there to say just that.
      const excused = empty && !emptiedByTransform && conditions.length === 0 && !validateIf;
      if (excused && !(value === null && demandsValue(rule))) continue;
      if (validateIf && !validateIf(object, value)) continue;
      const about = { targetName: member.owner!.name, property: field.name, object, value, constraints };
      if (!each || !Array.isArray(value)) this.apply(rule, value, about, key);
      else {
        for (let index = 0; index < value.length; index++) {
          if (value[index] !== undefined && value[index] !== null) this.apply(rule, value[index], about, key, index);
        }
      }
    }
  }

  private apply(rule: Rule, value: unknown, about: ValidationArguments, key: string, index?: number): void {
    if (value instanceof Date && DATE_TEXT_RULES.has(rule.name)) return;
    let validator = this.validators.get(rule);
    if (!validator) this.validators.set(rule, (validator = rule.validator()));
    const verdict = validator.validate(value, about);
    if (verdict !== true)
      this.record(verdict, rule, about, [...this.path, key, ...(index === undefined ? [] : [index])]);
  }

  private record(verdict: unknown, rule: Rule, about: ValidationArguments, path: Path): void {
    if (isThenable(verdict)) {
      this.pending.push(Promise.resolve(verdict).then((valid) => this.record(valid, rule, about, path)));
    } else if (!verdict) this.fitter.problems.add(path, () => explain(rule, about));
  }
}
