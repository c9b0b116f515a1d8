import { types } from 'node:util';
import { lineage } from '../../core/marks';
import { memo } from '../../core/memo';
import type { Bindings } from '../../core/metadata';
import { type Class, isPlainObject, own } from '../../core/types';
import type { Dto, Member } from '../classes/dto';
import { candidatesFor } from './fit';
import { blankOf } from '../classes/instances';
import { isRecord, MAX_DEPTH } from '../parse';
import type { Plan } from './plan';
import { formatPath } from '../problems';
import { type AnnotatedSchema, FALLBACK, isConverter, isDto } from '../describe/revival';
import type { View } from '../shape';

type Data = Record<string, unknown>;

/** The alternative of a union that each object was revived as. */
export const revivedAs = new WeakMap<object, Plan>();
/** The JSON that a converter or a transform made each object from. */
export const sentAs = new WeakMap<object, unknown>();

const behaviourOf = memo((target: Class): string[] =>
  lineage(target)
    .flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype))
    .filter((name) => name !== 'constructor' && name !== 'toJSON'),
);

/** What the viewer knows about one part of a value. */
interface Guide {
  /** Gives the names and defaults. Without one, the value is complete as it is. */
  readonly plan?: Plan;
  /** The defaults that the method applies when it destructures this part. */
  readonly bindings?: Bindings;
  /** The JSON that a converter made it from. */
  readonly sent?: unknown;
  /** All that the converter was given, for a part that it moved. */
  readonly whole?: unknown;
}

export function viewOf(plan: Plan | undefined, value: unknown, bindings?: Bindings): View {
  const viewer = new Viewer();
  const copy = viewer.copy({ plan, bindings }, value);
  // A schema may transform the arguments into something that has no fields.
  const shown = isRecord(copy) ? copy : Object.freeze({ value: copy });
  return { arguments: shown, computed: viewer.computed, missed: viewer.missed };
}

/** Copies a decoded value under its schema's names, with the defaults that JavaScript applies only in the call. */
class Viewer {
  readonly computed: string[] = [];
  readonly missed: string[] = [];
  private readonly path: (string | number)[] = [];

  copy(guide: Guide, value: unknown): unknown {
    if (typeof value !== 'object' || value === null || this.path.length > MAX_DEPTH) return value;
    const { plan, bindings, sent, whole } = guide;
    if (isConverter(plan?.revival))
      return this.copy({ bindings, sent: sentAs.get(value), whole: sentAs.get(value) }, value);
    if (plan?.options) return this.copy({ plan: optionOf(plan.options, value), bindings }, value);
    if (types.isDate(value)) return new Date(value);
    if (Array.isArray(value)) {
      const items = value.map((item, index) => this.at(guide, index, plan?.prefix[index] ?? plan?.items, item));
      return Object.freeze(this.bind(items as never, bindings));
    }
    const dto = isDto(plan?.revival) ? plan.revival : undefined;
    if (isPlainObject(value) || (dto?.class && value instanceof dto.class))
      return this.copyObject(guide, dto, value as Data);
    if (value instanceof URL) return new URL(value);
    if (types.isSet(value)) return new Set(this.copy({ whole }, [...value]) as unknown[]);
    if (types.isMap(value)) return new Map(this.copy({ whole }, [...value]) as [unknown, unknown][]);
    const source = sent ?? (Object.keys(value).length === 0 ? (sentAs.get(value) ?? whole) : undefined);
    return source === undefined ? value : standIn(value, source);
  }

  /** @param name The name by which the method knows the part. */
  private at(outer: Guide, key: string | number, plan: Plan | undefined, value: unknown, name = String(key)): unknown {
    if (typeof value !== 'object') return value;
    const { bindings } = (own(outer.bindings, name) ?? {}) as Bindings[string];
    this.path.push(key);
    const copy = this.copy({ plan, bindings, sent: own(outer.sent, name), whole: outer.whole }, value);
    this.path.pop();
    return copy;
  }

  private copyObject(guide: Guide, dto: Dto | undefined, data: Data): Data {
    const { plan, bindings, sent } = guide;
    const view: Data = {};
    const members = dto?.members ?? [];
    for (const member of members) {
      const { name, tag, type } = member.field;
      this.fill(view, guide, member.key, tag && type.kind === 'literal' ? type.value : data[name], member);
    }
    for (const key of (!dto && plan?.properties.keys()) || []) this.fill(view, guide, key, own(data, key));
    for (const key of dto && !plan!.rest ? [] : Object.keys(data)) {
      if (plan?.properties.has(key) || members.some(({ field }) => field.name === key) || data[key] === undefined)
        continue;
      define(view, key, this.at(guide, key, plan?.rest, data[key]));
    }
    this.bind(view, bindings, (name) => members.find(({ field }) => field.name === name)?.key ?? name);
    // A rule may use the class's own names, getters or methods. If it got `undefined`, it could let a call through.
    for (const { field, key } of members) alias(view, field.name, () => view[key]);
    for (const name of dto?.class ? [...Object.keys(data), ...behaviourOf(dto.class)] : []) {
      alias(view, name, () => (typeof data[name] === 'function' ? data[name].bind(data) : data[name]));
    }
    // The same holds for a rule that uses the schema's names after a transform has changed them.
    for (const [name, given] of Object.entries(isRecord(sent) ? sent : {})) {
      if (!Object.hasOwn(data, name)) alias(view, name, () => this.copy({}, given));
    }
    return Object.freeze(view);
  }

  private fill(view: Data, guide: Guide, key: string, given: unknown, member?: Member): void {
    const plan = guide.plan!.properties.get(key)!.plan.bare;
    const declared = own(guide.plan!.schema.properties, key) as AnnotatedSchema | undefined;
    const name = member?.field.name;
    if (given !== undefined) return define(view, key, this.at(guide, key, plan.parsed ?? plan, given, name));
    if (declared?.[FALLBACK] === 'computed') return this.leaveOpen(view, key);
    if (declared?.default === undefined || declared[FALLBACK]) return;
    // A class's own default has been applied, so a field that is empty after all was emptied by a transform.
    if (member?.owner && blankOf(member.owner)[member.field.name] !== undefined) return;
    const isBigint = plan.revival === 'bigint';
    define(
      view,
      key,
      isBigint ? BigInt(declared.default as string) : this.at(guide, key, plan, declared.default, name),
    );
  }

  /** Adds the defaults of a pattern that no field shows: those for items, for an index signature or inside a union. */
  private bind(view: Data, bindings: Bindings | undefined, keyOf = (name: string): string => name): Data {
    for (const [name, binding] of Object.entries(bindings ?? {})) {
      const key = Array.isArray(view) ? Number(name) : keyOf(name);
      const held = Object.getOwnPropertyDescriptor(view, key);
      if (held?.get ?? held?.value !== undefined) continue;
      if (binding.computed) this.leaveOpen(view, key);
      else if (binding.default !== undefined)
        define(view, key, this.at({ bindings }, key, undefined, binding.default, name));
    }
    return view;
  }

  private leaveOpen(view: Data, key: string | number): void {
    const path = formatPath([...this.path, key]);
    this.computed.push(path);
    Object.defineProperty(view, key, { get: () => void this.missed.push(path), enumerable: false });
  }
}

/** A view of an instance that may have private state. It forwards reads, and its JSON is the input that made it. */
function standIn(value: object, sent: unknown): object {
  if ('toJSON' in value || Symbol.iterator in value) return value;
  return new Proxy(value, {
    get(target, name) {
      const member: unknown = name === 'toJSON' ? (): unknown => sent : Reflect.get(target, name);
      const isMethod = typeof member === 'function' && name !== 'constructor' && !Object.hasOwn(target, name);
      return isMethod ? member.bind(target) : member;
    },
    set: () => false,
  });
}

function optionOf(options: readonly Plan[], value: object): Plan | undefined {
  const isInstance = ({ revival }: Plan): boolean =>
    isDto(revival) && revival.class !== undefined && value instanceof revival.class;
  return revivedAs.get(value) ?? options.find(isInstance) ?? candidatesFor(options, value)[0];
}

function define(view: Data, key: string | number, value: unknown): void {
  if (key === '__proto__') Object.defineProperty(view, key, { value, enumerable: true });
  else view[key] = value;
}

function alias(view: Data, name: string, get: () => unknown): void {
  if (!Object.hasOwn(view, name)) Object.defineProperty(view, name, { get });
}
