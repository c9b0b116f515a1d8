import { types } from 'node:util';
import { lineage } from '../core/marks';
import { memo } from '../core/memo';
import { type Class, own } from '../core/types';
import { COMPUTED, type Draft, type Dto, type Member } from './draft';
import { candidatesFor } from './fit';
import { instantiate } from './instances';
import { isRecord, MAX_DEPTH } from './parse';
import type { Plan } from './plan';
import { formatPath } from './problems';
import type { View } from './shape';

type Data = Record<string, unknown>;

/** The alternative of a union that each object was revived as. */
export const revivedAs = new WeakMap<object, Plan>();

const blankOf = memo(instantiate);
const behaviourOf = memo((target: Class): string[] =>
  lineage(target)
    .flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype))
    .filter((name) => name !== 'constructor' && name !== 'toJSON'),
);

/** @param plan Gives the names and defaults. Without one, the value is complete as it is. */
export function viewOf(plan: Plan | undefined, value: unknown): View {
  const viewer = new Viewer();
  return { arguments: viewer.copy(plan, value) as Data, computed: viewer.computed, missed: viewer.missed };
}

/** Copies a decoded value under its schema's names, with the defaults that JavaScript applies only in the call. */
class Viewer {
  readonly computed: string[] = [];
  readonly missed: string[] = [];
  private readonly path: (string | number)[] = [];

  copy(plan: Plan | undefined, value: unknown): unknown {
    if (typeof value !== 'object' || value === null || this.path.length > MAX_DEPTH) return value;
    if (plan?.options) return this.copy(optionOf(plan.options, value), value);
    if (types.isDate(value)) return new Date(value);
    if (Array.isArray(value)) {
      return Object.freeze(value.map((item, index) => this.at(index, plan?.prefix[index] ?? plan?.items, item)));
    }
    const dto = typeof plan?.revival === 'object' ? plan.revival : undefined;
    if (isPlain(value) || (dto?.class && value instanceof dto.class)) return this.copyObject(plan, dto, value as Data);
    return value;
  }

  private at(key: string | number, plan: Plan | undefined, value: unknown): unknown {
    this.path.push(key);
    const copy = this.copy(plan, value);
    this.path.pop();
    return copy;
  }

  private copyObject(plan: Plan | undefined, dto: Dto | undefined, data: Data): Data {
    const view: Data = {};
    const members = dto?.members ?? [];
    for (const member of members) this.fill(view, plan!, member.key, data[member.field.name], member);
    for (const key of (!dto && plan?.properties.keys()) || []) this.fill(view, plan!, key, own(data, key));
    for (const key of dto && !plan!.rest ? [] : Object.keys(data)) {
      if (plan?.properties.has(key) || members.some(({ field }) => field.name === key)) continue;
      define(view, key, this.at(key, plan?.rest, data[key]));
    }
    // A rule that goes by the class's own names, getters or methods must not find nothing, and so let a call through.
    for (const { field, key } of members) alias(view, field.name, () => view[key]);
    for (const name of dto?.class ? [...Object.keys(data), ...behaviourOf(dto.class)] : []) {
      alias(view, name, () => (typeof data[name] === 'function' ? data[name].bind(data) : data[name]));
    }
    return Object.freeze(view);
  }

  private fill(view: Data, parent: Plan, key: string, given: unknown, member?: Member): void {
    const plan = parent.properties.get(key)!.plan.bare;
    const declared = own(parent.schema.properties, key) as Draft | undefined;
    if (given !== undefined) return define(view, key, this.at(key, plan, given));
    if (declared?.[COMPUTED]) {
      const path = formatPath([...this.path, key]);
      this.computed.push(path);
      return alias(view, key, () => void this.missed.push(path));
    }
    // A class's own default has been applied, so a field that is empty after all was emptied by a transform.
    if (declared?.default === undefined || (member?.owner && blankOf(member.owner)[member.field.name] !== undefined)) {
      return;
    }
    const isBigint = plan.revival === 'bigint';
    define(view, key, isBigint ? BigInt(declared.default as string) : this.at(key, plan, declared.default));
  }
}

function optionOf(options: readonly Plan[], value: object): Plan | undefined {
  const isInstance = ({ revival }: Plan): boolean =>
    typeof revival === 'object' && revival.class !== undefined && value instanceof revival.class;
  return revivedAs.get(value) ?? options.find(isInstance) ?? candidatesFor(options, value)[0];
}

function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return isRecord(value) && (!prototype || !Object.getPrototypeOf(prototype));
}

function define(view: Data, key: string, value: unknown): void {
  if (key === '__proto__') Object.defineProperty(view, key, { value, enumerable: true });
  else view[key] = value;
}

function alias(view: Data, name: string, get: () => unknown): void {
  if (!Object.hasOwn(view, name)) Object.defineProperty(view, name, { get });
}
