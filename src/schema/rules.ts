import type {
  MetadataStorage,
  ValidationArguments,
  ValidationError,
  ValidatorConstraintInterface,
} from 'class-validator';
import { ConfigError } from '../core/errors';
import { lineage } from '../core/marks';
import { memo } from '../core/memo';
import { loadPeer } from '../core/peers';
import type { Awaitable, Class } from '../core/types';
import { messages, shorten } from './messages';
import { type Path, Problems } from './problems';
import type { Problem } from './shape';

type Metadata = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];
type Condition = (object: object, value: unknown) => boolean;

/** One class-validator decorator. */
export interface Rule {
  readonly name: string;
  readonly metadata: Metadata;
  /** Made by the library's container, which an app may replace at any time before the first call. */
  validator(): ValidatorConstraintInterface;
}

/** The class-validator decorators of one property. */
export interface PropertyRules {
  readonly rules: readonly Rule[];
  /** Has `@IsOptional`. */
  readonly optional: boolean;
  /** From `@ValidateIf`. */
  readonly conditions: readonly Condition[];
}

const NO_PROBLEMS: readonly Problem[] = Object.freeze([]);

/** Every copy of class-validator keeps its decorators here. Until the app has used one, there is nothing. */
function storage(): MetadataStorage | undefined {
  return (globalThis as { classValidatorMetadataStorage?: MetadataStorage }).classValidatorMetadataStorage;
}

/** Own and inherited. The library searches all known classes for these on every call, so they are kept. */
const metadataOf = memo(
  (target: Class): readonly Metadata[] => storage()?.getTargetValidationMetadatas(target, '', false, false) ?? [],
);

export function rulesOf(target: Class, property: string): PropertyRules {
  const all = metadataOf(target).filter(({ propertyName }) => propertyName === property);
  const conditional = all.filter(({ type }) => type === 'conditionalValidation');
  return {
    rules: all.flatMap((metadata) =>
      storage()!
        .getTargetValidatorConstraints(metadata.constraintCls)
        .map((constraint) => ({
          name: metadata.name ?? constraint.name,
          metadata,
          validator: () => constraint.instance,
        })),
    ),
    optional: conditional.some(({ name }) => name === 'isOptional'),
    conditions: conditional.flatMap(({ name, constraints }) =>
      name === 'isOptional' ? [] : (constraints[0] as Condition),
    ),
  };
}

/** The properties with rules that are getters without a setter. */
export function checkedGettersOf(target: Class): string[] {
  return [...new Set(metadataOf(target).map(({ propertyName }) => propertyName))].filter((name) => {
    const descriptors = lineage(target).map(({ prototype }) => Object.getOwnPropertyDescriptor(prototype, name));
    const { get, set } = descriptors.find(Boolean) ?? {};
    return get && !set;
  });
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

/** Runs class-validator on an instance. Without rules on its class, this neither waits nor loads anything. */
export function checkRules(instance: unknown): Awaitable<readonly Problem[]> {
  if (typeof instance !== 'object' || instance === null) return NO_PROBLEMS;
  const target: unknown = instance.constructor;
  if (typeof target !== 'function' || metadataOf(target as Class).length === 0) return NO_PROBLEMS;
  const { validate } = loadPeer(
    'class-validator',
    'A context with rules',
    () => require('class-validator') as typeof import('class-validator'),
  );
  return validate(instance, { forbidUnknownValues: false }).then((errors) => {
    const problems = new Problems();
    collect(errors, [], problems);
    return problems.list();
  });
}

export async function checkContext(context: unknown): Promise<void> {
  const problems = (await checkRules(context)).map(({ path, message }) => `${path}: ${message}`);
  if (problems.length) throw new ConfigError(`The context is invalid. ${problems.join('; ')}`);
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
