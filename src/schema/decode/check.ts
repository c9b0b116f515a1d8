import { types } from 'node:util';
import type { ValidationArguments, ValidatorConstraintInterface } from 'class-validator';
import { isThenable } from '../../core/types';
import type { Dto, Member } from '../classes/dto';
import { messages, wanted } from '../messages';
import { pathOf, type Place, type Problems } from '../problems';
import { explain, type Rule, validateInto } from '../classes/validator';

type Data = Record<string, unknown>;

/** A decoded object, and the JSON that it came from. */
export interface DecodedObject {
  readonly dto: Dto;
  readonly object: Data;
  readonly data: Data;
  readonly place: Place;
}

/** Runs class-validator's rules as its own executor does, but without looking them up again for every object. */
export class Checker {
  private readonly pending: Promise<void>[] = [];
  /** The library's container searches a list each time that it is asked. */
  private readonly validators = new Map<Rule, ValidatorConstraintInterface>();
  private all: readonly DecodedObject[] = [];
  private ours: ReadonlySet<unknown> | undefined;

  constructor(private readonly problems: Problems) {}

  /** Gives a promise only if a rule is asynchronous. */
  run(all: readonly DecodedObject[]): Promise<unknown> | undefined {
    this.all = all;
    try {
      for (const made of all) {
        for (const member of made.dto.members) this.check(member, made);
        // Getters depend on the fields, so they are checked only if the fields are valid.
        if (this.problems.count === 0) for (const member of made.dto.unsent) this.check(member, made);
      }
    } catch (error) {
      void Promise.allSettled(this.pending); // Avoids unhandled rejections from the pending rules.
      throw error;
    }
    return this.pending.length > 0 ? Promise.all(this.pending) : undefined;
  }

  private check(member: Member, { object, data, place: parent }: DecodedObject): void {
    if (!member.rules) return;
    const { rules, conditions, optional, nested, groups, targetName, property } = member.rules;
    if (rules.length === 0 && !nested) return;
    const value = object[property];
    if (value === undefined ? optional || member.field.owner : value === null && optional) return;
    for (let index = 0; index < conditions.length; index++) if (!conditions[index]!(object, value)) return;
    const { key } = member;
    let passes = true;
    for (let index = 0; index < rules.length; index++) {
      const rule = rules[index]!;
      const { each, validateIf, constraints } = rule.metadata;
      // Patterns run last and only on values that are otherwise valid, since a length limit may be what keeps them
      // fast.
      if ((validateIf && !validateIf(object, value)) || (!passes && rule.name === 'matches')) continue;
      const subject = rule.isOfDateText && isRevivedDate(member, value) ? data[key] : value;
      const about = { targetName, property, object, value: subject, constraints };
      const items = each ? itemsOf(subject) : undefined;
      if (!items) passes = this.apply(rule, subject, about, parent, key) && passes;
      for (let at = 0; items && at < items.length; at++)
        passes = this.apply(rule, items[at], about, { parent, key }, at) && passes;
    }
    if (nested && value !== undefined) this.checkNested(value, { parent, key }, groups);
  }

  /** `@ValidateNested`. What decoding made is checked anyway, but a transform may have made more. */
  private checkNested(value: unknown, place: Place, groups?: readonly string[]): void {
    const items = itemsOf(value);
    if (items)
      items.forEach((item, key) => item === undefined || this.checkNested(item, { parent: place, key }, groups));
    else if (typeof value !== 'object' || value === null) {
      this.problems.add(pathOf(place), () => messages.expected(wanted.type('object'), value));
    } else if (!(this.ours ??= new Set(this.all.map(({ object }) => object))).has(value)) {
      const checking = validateInto(this.problems, value, pathOf(place), groups);
      if (checking) this.pending.push(checking);
    }
  }

  private apply(rule: Rule, value: unknown, about: ValidationArguments, parent: Place, key: string | number): boolean {
    let validator = this.validators.get(rule);
    if (!validator) this.validators.set(rule, (validator = rule.validator()));
    const verdict = validator.validate(value, about);
    if (verdict !== true) this.record(verdict, rule, about, { parent, key });
    return !!verdict;
  }

  private record(verdict: unknown, rule: Rule, about: ValidationArguments, place: Place): void {
    if (isThenable(verdict)) {
      this.pending.push(Promise.resolve(verdict).then((valid) => this.record(valid, rule, about, place)));
    } else if (!verdict) this.problems.add(pathOf(place), () => explain(rule, about));
  }
}

function itemsOf(value: unknown): readonly unknown[] | undefined {
  if (Array.isArray(value)) return value;
  return types.isSet(value) || types.isMap(value) ? [...value.values()] : undefined;
}

function isRevivedDate({ marks }: Member, value: unknown): boolean {
  return !marks?.type && [value].flat().some(types.isDate);
}
