import { ts } from 'ts-morph';
import type { Field, ObjectNode, TypeNode } from '../../core/metadata';
import type { Class } from '../../core/types';
import { isInstalled } from '../project/files';
import { NotJsonError } from '../project/problem';
import {
  declarationsOf,
  hasTypeParameter,
  mappedTypeOf,
  mayBeUndefined,
  mayHideDefaults,
  ownerOf,
  propertiesOf,
  sourceName,
  UNDEFINED_OR_NEVER,
  unionMembers,
} from '../syntax/checker';
import { constantOf } from '../syntax/constants';
import { hasModifier, mayBeTransformed } from '../syntax/decorators';
import { decoderName, descriptionOf } from '../syntax/jsdoc';
import { constrain, hasConstraints, withDefaultTag } from './constraints';
import { fail, type ReadContext, type ReadNested, type Site, USE_JSON_TYPE } from './context';
import type { Inference } from './inferred';
import { classesOfType, comesFromPartialType } from './nest-dto';
import type { SchemaReader } from './schema-reader';
import { patternOf } from './template';
import { isValueClass } from './value-classes';
import { asWritten, NO_SCOPE } from './written';

const ADD_DECODER = 'Say how it is sent: put /** @decodeWith yourFunction */ on the class or on an alias of it.';

/** Reads objects, their properties, and parameters. */
export class FieldReader {
  constructor(
    private readonly context: ReadContext,
    private readonly schemas: SchemaReader,
    private readonly read: ReadNested,
  ) {}

  /**
   * Reads a parameter or property, with the description, constraints and default from its declarations.
   * @param declarations The most derived comes first, and overrides the others.
   * @param isInitialised Whether its initialiser runs, and so gives it a default.
   * @param given The field's type, if it has been read from a schema already.
   */
  field(
    name: string,
    type: ts.Type,
    declarations: readonly ts.Node[],
    site: Site,
    isInitialised: boolean,
    given?: TypeNode,
  ): Field {
    const { context } = this;
    const { type: written, initializer, questionToken } = (declarations[0] ?? {}) as Partial<ts.PropertyDeclaration>;
    const node = given ?? this.read(type, site, written);
    for (const one of declarations.toReversed()) constrain(context, node, one, site, one !== declarations[0]);
    const hasDefault = isInitialised && !!initializer;
    const constant = hasDefault ? constantOf(context.resolver, initializer) : undefined;
    // A bigint without limits is sent as a string.
    const isDigits = constant !== undefined && node.kind === 'bigint' && Object.keys(node).length === 1;
    const enumNames = given ? '' : describeEnumMembers(context.checker, type);
    const field: Field = {
      name,
      type: node,
      description: [declarations.map(descriptionOf).find(Boolean), enumNames].filter(Boolean).join(' ') || undefined,
      optional: mayBeUndefined(type) || hasDefault || undefined,
      default: isDigits ? String(constant) : constant,
    };
    if (context.use !== 'input') return field;
    const [first] = declarations;
    if (first && decoderName(first) !== undefined)
      fail({ ...site, node: first }, 'has a @decodeWith tag. Put it on the class or on an alias of it.');
    if (first && ts.isParameter(first) && ts.isConstructorDeclaration(first.parent) && hasConstraints(first.parent))
      fail({ ...site, node: first.parent }, 'has a constructor with a constraint tag. Put the tag on the parameter.');
    const isNarrowed =
      !questionToken &&
      declarations.some((one) => ts.isClassElement(one) && (one as ts.PropertyDeclaration).questionToken);
    return { ...(initializer ? field : withDefaultTag(field, declarations)), required: isNarrowed || undefined };
  }

  /** @param sources The inferred types that it is made from. */
  object(type: ts.Type, site: Site, sources: readonly Inference[]): ObjectNode {
    const { context } = this;
    const { checker, use } = context;
    if (type.getCallSignatures().length + type.getConstructSignatures().length > 0)
      context.refuse(type, site, USE_JSON_TYPE);
    const symbol = type.getSymbol();
    const isInstance = !!symbol && !!(symbol.flags & ts.SymbolFlags.Class);
    const isConverted = type.getProperty('toJSON') ?? (type.getProperty('stack') && type.getProperty('message'));
    if (use === 'result' && isConverted) context.refuse(type, site, 'It is not sent as its fields.');
    if (use === 'input' && isValueClass(type, true)) context.refuse(type, site, ADD_DECODER);
    const fields = propertiesOf(checker, type).flatMap((property) =>
      this.property(property, type, isInstance, site, sources),
    );
    const [index, ...more] = checker
      .getIndexInfosOfType(type)
      .filter((info) => !(info.type.flags & UNDEFINED_OR_NEVER));
    if (use === 'input' && !index && isValueClass(type, fields.length > 0)) context.refuse(type, site, ADD_DECODER);
    if (more.some((info) => info.type !== index!.type)) context.refuse(type, site, 'Use one index signature.');
    const rest = index && this.rest(index, type, site, sources);
    const hasPattern =
      index && more.length === 0 && index.keyType.flags & (ts.TypeFlags.Number | ts.TypeFlags.TemplateLiteral);
    const pattern = hasPattern && use === 'input' ? patternOf(context, index.keyType, site) : undefined;
    const node = { kind: 'object', fields, rest, ...(pattern && { pattern }) } as const;
    if (!isInstance || use === 'result') return node;
    return { ...node, class: this.classOf(symbol, site), className: sourceName(symbol) };
  }

  private rest(index: ts.IndexInfo, holder: ts.Type, outer: Site, sources: readonly Inference[]): TypeNode {
    const declaration = index.declaration ?? mappedTypeOf(holder);
    const site = siteInside(outer, '[key]', index.declaration);
    const { checker, use } = this.context;
    const key = index.declaration?.parameters[0]?.type ?? mappedTypeOf(holder)?.typeParameter.constraint;
    const keys = use === 'input' ? asWritten(checker, [index.keyType], key, site.scope ?? NO_SCOPE, true) : [];
    if (keys.some(({ inference, aliases }) => inference ?? aliases.some(hasConstraints))) {
      const fix = 'Use string or a template literal for them, or take a list of entries.';
      fail({ ...outer, node: site.node }, `has keys with a tag or a schema, which cannot be enforced. ${fix}`);
    }
    this.schemas.checkRest(index.type, holder, sources, site);
    const node = this.read(index.type, site, declaration?.type);
    constrain(this.context, node, declaration, site);
    return node;
  }

  private property(
    property: ts.Symbol,
    holder: ts.Type,
    isInstance: boolean,
    outer: Site,
    sources: readonly Inference[],
  ): Field[] {
    const { context } = this;
    const { checker, resolver, use } = context;
    const declaration = property.declarations?.[0];
    const parent = declaration && ownerOf(declaration);
    const owner = parent && ts.isClassLike(parent) ? checker.getTypeAtLocation(parent).symbol : undefined;
    const type = checker.getTypeOfSymbol(property);
    if (declaration && ts.isMethodSignature(declaration))
      context.refuse(holder, outer, `It has methods. ${use === 'input' ? ADD_DECODER : USE_JSON_TYPE}`);
    if (String(property.escapedName).startsWith('__@') || type.flags & UNDEFINED_OR_NEVER) return [];
    const isSetter = use === 'input' && isInstance && !!(property.flags & ts.SymbolFlags.SetAccessor);
    if (declaration && owner && !this.isData(declaration, type, isSetter, (fix) => context.refuse(holder, outer, fix)))
      return [];

    const site = siteInside(outer, `.${property.name}`, declaration);
    const given = use === 'input' ? this.schemas.field(property, sources, { ...site, node: outer.node }) : undefined;
    const declarations = declaration ? declarationsOf(checker, holder, property) : [mappedTypeOf(holder) ?? []].flat();
    const isOptional = property.flags & ts.SymbolFlags.Optional || isSetter ? true : undefined;
    const patch =
      (use === 'input' && isInstance && isOptional && comesFromPartialType(resolver, holder.symbol, property.name)) ||
      undefined;
    let field: Field;
    try {
      field = this.field(property.name, type, declarations, site, !!owner && use !== 'result' && !patch, given);
    } catch (error) {
      // The user cannot change a package's type, so an optional field that has no JSON form is left out.
      const isFromPackage =
        site.isInstalled && !(declaration && hasTypeParameter(checker.getTypeAtLocation(declaration)));
      if (error instanceof NotJsonError && use === 'input' && isOptional && isFromPackage) return [];
      throw error;
    }
    const mayHideDefault = use === 'input' && !isSetter && (isInstance || !isOptional) && mayHideDefaults(parent);
    const classes = owner && use === 'input' ? this.classesOf(declarations, type, site) : undefined;
    field = { ...field, compiled: mayHideDefault || undefined, patch, classes };
    if (isInstance || !owner || use === 'result') return [{ ...field, optional: field.optional ?? isOptional }];
    // No constructor runs for a type mapped from a class. The decoder fills in a constant, except in a patch.
    const constant = isOptional ? undefined : field.default;
    const optional = isOptional ?? (constant !== undefined || mayBeUndefined(type) || undefined);
    return [{ ...field, optional, default: constant, owner: this.classOf(owner, site) }];
  }

  /** Whether a class member is a data field, and so part of the class's JSON. */
  private isData(member: ts.Declaration, type: ts.Type, isSetter: boolean, refuse: (fix: string) => never): boolean {
    const { use } = this.context;
    if (use === 'result' && mayBeTransformed(member)) refuse('Decorators may change its JSON.');
    if (ts.isMethodDeclaration(member) || (ts.isAccessor(member) && !isSetter)) return false;
    const isArrowMethod = (member as ts.PropertyDeclaration).initializer && type.getCallSignatures().length > 0;
    if (isArrowMethod && use !== 'storage') return false;
    const name = ts.getNameOfDeclaration(member)!;
    const isPrivateName = ts.isPrivateIdentifier(name);
    if (isPrivateName && use === 'storage') refuse(`Its field ${name.text} cannot be read from outside.`);
    return !isPrivateName && !(use === 'input' && hasModifier(member, ts.ModifierFlags.NonPublicAccessibilityModifier));
  }

  /** The classes that `@Type` names, unless the declared type has them already. */
  private classesOf(declarations: readonly ts.Node[], type: ts.Type, site: Site): TypeNode[] | undefined {
    const { resolver } = this.context;
    const declared = unionMembers(type)
      .flatMap((one) => unionMembers(one.getNumberIndexType() ?? one))
      .map((one) => one.getSymbol());
    const others = classesOfType(resolver, declarations).filter(({ symbol }) => !declared.includes(symbol));
    return others.length > 0 ? others.map((one) => this.read(one, site)) : undefined;
  }

  private classOf(symbol: ts.Symbol, site: Site): () => Class {
    const refuse = (): never => fail(site, `needs the class ${sourceName(symbol)}, which is out of reach. Export it.`);
    return this.context.orFromBase(this.context.options.refer<Class>(symbol), refuse);
  }
}

function siteInside(outer: Site, step: string, declaration: ts.Node | undefined): Site {
  const source = declaration?.getSourceFile();
  return {
    ...outer,
    node: source && !source.isDeclarationFile ? declaration! : outer.node,
    path: outer.path + step,
    depth: outer.depth + 1,
    isInstalled: source ? isInstalled(source.fileName) : outer.isInstalled,
  };
}

/** A numeric enum's values mean nothing to a model without their names. */
function describeEnumMembers(checker: ts.TypeChecker, type: ts.Type): string {
  const members = unionMembers(type)
    .flatMap((one) => (checker.isArrayType(one) ? checker.getTypeArguments(one as ts.TypeReference) : one))
    .flatMap(unionMembers)
    .flatMap((one) =>
      one.isNumberLiteral() && one.symbol?.flags & ts.SymbolFlags.EnumMember ? `${one.value} = ${one.symbol.name}` : [],
    );
  return members.length ? `(${members.join(', ')})` : '';
}
