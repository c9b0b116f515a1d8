import type {
  MetadataStorage,
  ValidationArguments,
  ValidationError,
  ValidatorConstraintInterface,
} from 'class-validator';
import { ConfigError } from '../../core/errors';
import { memo } from '../../core/memo';
import { loadPeer } from '../../core/peers';
import type { Field } from '../../core/metadata';
import type { Class } from '../../core/types';
import { messages, shorten } from '../messages';
import { type Path, type Problems } from '../problems';

type Metadata = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];
type Condition = (object: object, value: unknown) => boolean;

/** One class-validator decorator. */
export interface Rule {
  readonly name: string;
  readonly metadata: Metadata;
  /** It checks the text of a date, which in Nest stays text unless `@Type` asks for the `Date`. */
  readonly isOfDateText: boolean;
  /** Made by the library's container, which an app may replace at any time before the first call. */
  validator(): ValidatorConstraintInterface;
}

/** The class-validator decorators of one property. */
export interface PropertyRules {
  readonly targetName: string;
  readonly property: string;
  readonly rules: readonly Rule[];
  /** Has `@IsOptional`. */
  readonly optional: boolean;
  /** From `@ValidateIf`. */
  readonly conditions: readonly Condition[];
  /** Has `@ValidateNested`. */
  readonly nested: boolean;
  readonly groups: readonly string[] | undefined;
}

/** Every copy of class-validator keeps its decorators here. Until the app has used one, there is nothing. */
function storage(): MetadataStorage | undefined {
  return (globalThis as { classValidatorMetadataStorage?: MetadataStorage }).classValidatorMetadataStorage;
}

/** A class's own and inherited decorators. They are cached, because the library searches all classes on every call. */
const metadataOf = memo(
  (target: Class): readonly Metadata[] => storage()?.getTargetValidationMetadatas(target, '', false, false) ?? [],
);

function library(): typeof import('class-validator') {
  return loadPeer(
    'class-validator',
    'A class with rules',
    () => require('class-validator') as typeof import('class-validator'),
  );
}

export function rulesOf(target: Class, field: Field, groups?: readonly string[]): PropertyRules {
  const inForce = groups
    ? storage()?.getTargetValidationMetadatas(target, '', false, false, [...groups])
    : metadataOf(target);
  const all = (inForce ?? []).filter(({ propertyName }) => propertyName === field.name);
  const conditional = all.filter(({ type }) => type === 'conditionalValidation');
  const rules = all.flatMap((metadata) =>
    storage()!
      .getTargetValidatorConstraints(metadata.constraintCls)
      .map((constraint) => ({
        name: metadata.name ?? constraint.name,
        metadata,
        isOfDateText: /^is(?:DateString|Iso8601|RFC3339)$/.test(metadata.name ?? ''),
        validator: () => constraint.instance,
      })),
  );
  if (!groups) checkGroups(target, rules);
  // If a subclass makes a field required, it is required, although the library would follow the parent's `@IsOptional`.
  const isOverruled = ({ target: owner }: Metadata): boolean =>
    owner !== target &&
    !field.optional &&
    (!!field.required || all.some((one) => one.name === 'isDefined' && one.target !== owner));
  return {
    targetName: target.name,
    property: field.name,
    rules: rules.toSorted((one, other) => Number(one.name === 'matches') - Number(other.name === 'matches')),
    optional: conditional.some((one) => one.name === 'isOptional' && !isOverruled(one)),
    conditions: conditional.flatMap(({ name, constraints }) =>
      name === 'isOptional' ? [] : (constraints[0] as Condition),
    ),
    nested: all.some(({ type }) => type === 'nestedValidation'),
    groups,
  };
}

/** Throws if two validation groups contradict each other. With no group named, the rules of both would apply. */
function checkGroups(target: Class, rules: readonly Rule[]): void {
  const forbidding = rules.find(({ name, metadata }) => name === 'isEmpty' && metadata.groups?.length);
  const other = rules.find(({ name, metadata }) => name !== 'isEmpty' && metadata.groups?.length);
  if (!forbidding || !other) return;
  const groups = [forbidding, other].map(({ metadata }) => metadata.groups[0]);
  throw new ConfigError(
    `${target.name}.${other.metadata.propertyName} has rules for the groups ${groups.join(' and ')}, which contradict each other. Pick one in the tool's comment: @groups ${groups[1]}`,
  );
}

export function ruledPropertiesOf(target: Class): string[] {
  return [...new Set(metadataOf(target).map(({ propertyName }) => propertyName))];
}

let builtIns: ReadonlySet<unknown> | undefined;

/** The library exports the name of each of its rules. */
export function isBuiltIn({ name }: Rule): boolean {
  return (builtIns ??= new Set(Object.values(library()))).has(name);
}

/** The message of a broken rule, with the library's placeholders filled in. */
export function explain(rule: Rule, about: ValidationArguments): string {
  const { message } = rule.metadata as { message?: string | ((about: ValidationArguments) => string) };
  const template = typeof message === 'function' ? message(about) : message || rule.validator().defaultMessage?.(about);
  if (!template) return messages.brokenRule(rule.name);
  return template.replace(/\$(?:constraint(\d+)|value|property|target)/g, (token, position?: string) => {
    if (position) return [about.constraints?.[Number(position) - 1] as unknown].flat().map(String).join(', ');
    if (token === '$value') return typeof about.value === 'object' ? token : shorten(String(about.value));
    return token === '$property' ? about.property : about.targetName;
  });
}

/** Runs the library's own validation, and adds what it finds. Gives nothing to wait for if the class has no rules. */
export function validateInto(
  problems: Problems,
  instance: object,
  path: Path,
  groups?: readonly string[],
): Promise<void> | undefined {
  const target: unknown = instance.constructor;
  if (typeof target !== 'function' || metadataOf(target as Class).length === 0) return undefined;
  const options = { forbidUnknownValues: false, groups: groups && [...groups] };
  return library()
    .validate(instance, options)
    .then((errors) => collect(errors, path, problems));
}

function collect(errors: readonly ValidationError[], parent: Path, problems: Problems): void {
  for (const { target, property, constraints = {}, children = [] } of errors) {
    const path = [...parent, Array.isArray(target) ? Number(property) : property];
    for (const [rule, message] of Object.entries(constraints)) {
      problems.add(path, () => message || messages.brokenRule(rule));
    }
    collect(children, path, problems);
  }
}
