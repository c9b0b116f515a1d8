import { messages, wanted } from '../messages';
import { nearest } from '../nearest';
import { isRecord, MAX_DEPTH, MAX_DIGITS, MAX_UNWRAPS, parseExactly, stringifyExactly } from '../parse';
import type { Authority, Plan } from './plan';
import { Problems } from '../problems';
import { isConverter } from '../describe/revival';
import { type Tag, tagOf } from './tags';

type Data = Record<string, unknown>;

/** The result of checking a value against one option of a union. */
interface Trial {
  readonly plan: Plan;
  readonly value: unknown;
  readonly failures: number;
}

const DIGITS = /^-?\d+$/;

/**
 * Checks and repairs one parsed value, without changing it or running the app's code. A valid value is returned as it
 * is, a repaired one as a copy, and an invalid one as `undefined`.
 */
export class Fitter {
  private failures = 0;
  /** While trying an alternative, problems are only counted. */
  private trying = false;
  private unwraps = 0;
  /** Each object is tried once against each alternative, or nested unions would take exponential time. */
  private trials: Map<Plan, Map<unknown, Trial>> | undefined;
  /**
   * The option that each repaired value matched. Once its unwanted nulls are removed, it may match an earlier one too.
   */
  private choices: Map<unknown, Plan> | undefined;

  constructor(
    private readonly authority: Authority,
    readonly problems = new Problems(),
    private readonly path: (string | number)[] = [],
  ) {}

  fit(plan: Plan, value: unknown): unknown {
    if (plan.lenient) return this.fitLeniently(plan.lenient, value);
    if (!plan.admits(value)) return this.unwrap(plan, value);
    if (plan.revival === 'bigint') return this.fitBigint(plan, value as string | number | bigint);
    let result = value;
    if (typeof value === 'number' ? Math.abs(value) > Number.MAX_SAFE_INTEGER : typeof value === 'bigint') {
      // In a union of our own, one option may be a bigint.
      if (!plan.options || this.authority !== 'own') result = this.fitLarge(plan, value as number | bigint);
    } else if (typeof value === 'object' && value !== null && plan.hasMembers) {
      result = Array.isArray(value) ? this.fitArray(plan, value) : this.fitObject(plan, value as Data);
    }
    if (plan.constraints.length > 0 && !this.obeys(plan, result) && typeof result !== 'object') return undefined;
    if (plan.options && result !== undefined) result = this.fitOptions(plan.options, result);
    return plan.parts && result !== undefined ? this.fitParts(plan.parts, result) : result;
  }

  /**
   * The option of a union that a checked value matches. If that has a converter, which may still reject the value, the
   * other matching options follow it.
   */
  optionsFor(options: readonly Plan[], value: unknown): readonly Plan[] {
    const candidates = candidatesFor(options, value);
    if (candidates.length < 2) return candidates;
    const chosen = this.choices?.get(value);
    const best = chosen && candidates.includes(chosen) ? chosen : this.rank(candidates, value)[0]!.plan;
    if (!isConverter(best.revival)) return [best];
    return [best, ...candidates.filter((other) => other !== best && this.fits(other, value))];
  }

  /** Whether the value fits as it is. */
  fits(plan: Plan, value: unknown): boolean {
    const trial = this.attempt(plan, value);
    return trial.failures === 0 && trial.value === value;
  }

  /** Repairs the value if that makes it fit, and otherwise leaves it for the library to accept or refuse. */
  private fitLeniently({ mode, declared, anything }: NonNullable<Plan['lenient']>, value: unknown): unknown {
    const isAdmitted = declared.admits(value);
    const trial = mode === 'repair' || isAdmitted ? this.attempt(declared, value) : undefined;
    if (trial?.failures === 0) return trial.value;
    // A long integer can become text without loss. Elsewhere the limits on numbers and on __proto__ still hold.
    return typeof value === 'bigint' && declared.takesStrings ? value : this.fit(anything, value);
  }

  private fail(message: () => string, key?: string): undefined {
    this.failures++;
    if (!this.trying) this.problems.add(key === undefined ? this.path : [...this.path, key], message);
  }

  private obeys(plan: Plan, value: unknown): boolean {
    const before = this.failures;
    for (const constraint of plan.constraints) {
      if (constraint.isCostly && this.failures > before) break;
      if (!constraint.holds(value)) this.fail(() => constraint.explain(value));
    }
    return this.failures === before;
  }

  /** A string where none is admitted may be the JSON of what is: `"4"`, `"false"`, `"{...}"`. */
  private unwrap(plan: Plan, value: unknown): unknown {
    if (typeof value === 'string' && this.unwraps < MAX_UNWRAPS && /^\s*[-\d"[{`tfn]/.test(value)) {
      const read = parseExactly(value, MAX_DEPTH - this.path.length);
      if (read.error === undefined && (typeof read.value === 'string' ? !plan.takesStrings : plan.admits(read.value))) {
        this.unwraps++;
        const result = this.fit(plan, read.value);
        this.unwraps--;
        return result;
      }
    }
    return this.fail(() => messages.expected(wanted.oneOf(plan.expectations()), value));
  }

  private fitLarge(plan: Plan, value: number | bigint): number | undefined {
    const number = Number(value);
    const allowed = Number.isFinite(number) && (plan.takesFractions || this.authority === 'remote');
    if (allowed && (typeof value === 'number' || survives(value))) return number;
    return this.fail(() => messages.inexact(value));
  }

  private fitBigint(plan: Plan, value: string | number | bigint): unknown {
    const exact =
      typeof value === 'string'
        ? value.length <= MAX_DIGITS && DIGITS.test(value)
        : typeof value === 'bigint' || Number.isSafeInteger(value);
    if (!exact) return this.fail(() => messages.expected(wanted.bigint, value));
    if (!this.obeys(plan, BigInt(value))) return undefined;
    if (plan.schema.type === 'string') return String(value);
    return Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value);
  }

  private fitArray(plan: Plan, items: readonly unknown[]): unknown {
    let copy: unknown[] | undefined;
    const last = this.path.push(0) - 1;
    for (let index = 0; index < items.length; index++) {
      this.path[last] = index;
      const item = this.fit(index < plan.prefix.length ? plan.prefix[index]! : plan.items, items[index]);
      if (item !== items[index]) (copy ??= [...items])[index] = item;
    }
    this.path.pop();
    return copy ?? items;
  }

  private fitObject(plan: Plan, data: Data): unknown {
    let copy: Data | undefined;
    let required = 0;
    const last = this.path.push('') - 1;
    // V8 reads the values of a `for...in` by position, and drops this form of the check from it.
    for (const key in data) {
      if (!Object.prototype.hasOwnProperty.call(data, key)) continue;
      this.path[last] = key;
      const given = data[key];
      const property = plan.properties.get(key);
      let item: unknown;
      if (!property) item = this.fitUnnamed(plan, key, given);
      else if (property.required || given !== null || property.plan.declaresNull) {
        if (property.required && !property.plan.lenient) required++;
        item = this.fit(this.trying ? property.plan : property.plan.bare, given);
      }
      if (item === given) continue;
      copy ??= { ...data };
      if (item === undefined) delete copy[key];
      else copy[key] = item;
    }
    this.path.pop();
    if (required < plan.required.length) this.reportMissing(plan, data);
    return copy ?? data;
  }

  private fitUnnamed(plan: Plan, key: string, value: unknown): unknown {
    // Harmless here, but the tool's own `Object.assign` or merge would take it for a prototype.
    if (key === '__proto__' && this.authority !== 'remote') return this.fail(() => messages.forbiddenName);
    const { names } = plan;
    if (names?.constraints.some((constraint) => !constraint.holds(key))) {
      return this.fail(() => messages.wrongName(names.schema.pattern as string));
    }
    if (plan.rest) return this.fit(plan.rest, value);
    return this.fail(() => {
      const known = [...plan.properties.keys()];
      return messages.unknownProperty(nearest(key, known), known);
    });
  }

  private reportMissing(plan: Plan, data: Data): void {
    for (const name of plan.required) {
      if (Object.hasOwn(data, name)) continue;
      const expected = plan.properties.get(name)?.plan ?? plan.rest;
      this.fail(() => messages.missing(wanted.oneOf(expected?.expectations() ?? [])), name);
    }
  }

  private fitOptions(options: readonly Plan[], value: unknown): unknown {
    const candidates = candidatesFor(options, value);
    // Some option admits the value, so only a tag can have ruled them all out.
    if (candidates.length === 0) return this.reportTag(tagOf(options)!, value as Data);
    if (candidates.length === 1) return this.fit(candidates[0]!, value);
    const [best, ...others] = this.rank(candidates, value) as [Trial, ...Trial[]];
    if (best.failures > 0) return this.adopt(best, value);
    if (best.value === value) return value;
    const rivals = others.filter(({ failures }) => failures === 0);
    const agreed = rivals.every((rival) => stringifyExactly(rival.value) === stringifyExactly(best.value));
    if (typeof best.value === 'object') (this.choices ??= new Map()).set(best.value, best.plan);
    return agreed ? best.value : this.fail(() => messages.ambiguous);
  }

  /** The object is kept, so that later checks do not report it as missing too. */
  private reportTag({ name, options }: Tag, data: Data): Data {
    const expectation = (): string => wanted.oneOf([...options.keys()].map(wanted.value));
    const given = Object.hasOwn(data, name);
    this.fail(() => (given ? messages.expected(expectation(), data[name]) : messages.missing(expectation())), name);
    return data;
  }

  private fitParts(parts: readonly Plan[], value: unknown): unknown {
    let result = value;
    for (const part of parts) {
      const trial = this.attempt(part, result);
      if (trial.failures > 0) return this.adopt(trial, result);
      result = trial.value;
    }
    return result;
  }

  /** Reports the problems of a failed trial. */
  private adopt(trial: Trial, value: unknown): unknown {
    if (!this.trying) return this.fit(trial.plan, value);
    this.failures += trial.failures;
    return trial.value;
  }

  /** The first alternative that fits as it is, or else all of them, nearest first. */
  private rank(candidates: readonly Plan[], value: unknown): Trial[] {
    const trials: Trial[] = [];
    for (const candidate of candidates) {
      const trial = this.attempt(candidate, value);
      if (trial.failures === 0 && trial.value === value) return [trial];
      trials.push(trial);
    }
    return trials.sort((a, b) => a.failures - b.failures);
  }

  private attempt(plan: Plan, value: unknown): Trial {
    const known = this.trials?.get(plan)?.get(value);
    if (known) return known;
    const { failures, trying } = this;
    this.trying = true;
    const trial = { plan, value: this.fit(plan, value), failures: this.failures - failures };
    this.failures = failures;
    this.trying = trying;
    if (trying && typeof value === 'object') {
      this.trials ??= new Map();
      this.trials.set(plan, (this.trials.get(plan) ?? new Map<unknown, Trial>()).set(value, trial));
    }
    return trial;
  }
}

/** The alternatives of the value's type, or those that its tag selects. */
export function candidatesFor(options: readonly Plan[], value: unknown): readonly Plan[] {
  const tag = isRecord(value) ? tagOf(options) : undefined;
  return tag ? tag.select((value as Data)[tag.name]) : options.filter((option) => option.admits(value));
}

/** Whether a `number` holds the integer exactly, or at least prints as it, like 5972000000000000000000000. */
function survives(integer: bigint): boolean {
  const number = Number(integer);
  const significant = number.toExponential().replace(/\.|e.*/g, '');
  return BigInt(number) === integer || significant === String(integer).replace(/0+$/, '');
}
