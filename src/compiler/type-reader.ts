import { ts } from 'ts-morph';
import type { Field, ObjectNode, TypeNode, TypeTree } from '../core/metadata';
import type { Class } from '../core/types';
import { constantOf } from './constants';
import { constrain } from './constraints';
import { descriptionOf } from './docs';
import { hasModifier, mayBeRewritten } from './marks';
import { Refusal } from './problem';
import type { Reach } from './reach';
import { FROM_BASE } from './references';
import { SharedTypes } from './shared-types';
import {
  ABSENT,
  declarationsOf,
  holderOf,
  hidesDefaults,
  isInteger,
  isOpen,
  mayBeAbsent,
  optionsIn,
  propertiesOf,
  sourceName,
  templateOf,
  withoutRest,
} from './syntax';
import { patternOf } from './template';
import { asWritten, NO_SCOPE, type Scope, unresolvedIn, variantOf, type Written } from './written';

const { TypeFlags } = ts;
const MAX_DEPTH = 100;
const DATA = 'Use a primitive, an array, a Date, or an object of those.';
const UNRESOLVED = 'cannot be resolved. Check its name and its import.';

export interface ReadOptions {
  /** What the values are for: sent by a model, kept in a store, or sent to a model. */
  readonly use: 'input' | 'storage' | 'result';
  /** The way to a class at run time, if there is one. */
  readonly refer: (symbol: ts.Symbol) => (() => Class) | undefined;
  /** Whether a class that `refer` cannot reach is left for the stamp of a base class to supply. */
  readonly isInherited?: boolean;
  /** Read type parameters as `unknown` instead of refusing them. */
  readonly lenient?: boolean;
  /** What the class passes to its bases. */
  readonly scope?: Scope;
}

/** A type to read, as it was written. */
export interface Part {
  readonly type: ts.Type;
  readonly written?: ts.TypeNode;
  readonly scope?: Scope;
  /** The alternatives that count, if not all do. */
  readonly only?: readonly ts.Type[];
}

/** Where the reader is: the declaration for an error's line, and the path for its text. */
interface Site {
  readonly node: ts.Node;
  readonly path: string;
  readonly depth: number;
  readonly scope?: Scope;
}

/** Turns the checker's types into type nodes that share one set of definitions. Throws a `Refusal` for all but data. */
export class TypeReader {
  readonly shared = new SharedTypes();
  private readonly resolved = new Set<ts.Node>();
  private readonly checker: ts.TypeChecker;

  constructor(
    private readonly reach: Reach,
    private readonly options: ReadOptions,
  ) {
    this.checker = reach.checker;
  }

  /** The union of the parts. */
  tree(parts: readonly Part[], node: ts.Node, path: string): TypeTree {
    const options = parts.map(({ type, written, scope, only }) =>
      this.read(type, { node, path, depth: 0, scope }, written, only),
    );
    return { type: unionOf(options), definitions: this.shared.definitions() };
  }

  /** A parameter or property, with what its declarations add to its type. The nearest is first, and wins. */
  field(name: string, type: ts.Type, declarations: readonly ts.Node[], site: Site, isInitialised: boolean): Field {
    const { type: written, initializer } = (declarations[0] ?? {}) as Partial<ts.PropertyDeclaration>;
    const node = this.read(type, site, written);
    for (const one of declarations.toReversed()) this.constrain(node, one, site, one !== declarations[0]);
    const hasDefault = isInitialised && !!initializer;
    const constant = hasDefault ? constantOf(this.reach, initializer) : undefined;
    // A bigint without limits travels as text.
    const isDigits = constant !== undefined && node.kind === 'bigint' && Object.keys(node).length === 1;
    return {
      name,
      type: node,
      description:
        [declarations.map(descriptionOf).find(Boolean), this.legendOf(type)].filter(Boolean).join(' ') || undefined,
      optional: mayBeAbsent(type) || hasDefault || undefined,
      default: isDigits ? String(constant) : constant,
    };
  }

  /** A numeric enum's values mean nothing to a model without their names. */
  private legendOf(type: ts.Type): string {
    const members = optionsIn(type)
      .flatMap((one) => (this.checker.isArrayType(one) ? this.checker.getTypeArguments(one as ts.TypeReference) : one))
      .flatMap(optionsIn)
      .flatMap((one) =>
        one.isNumberLiteral() && one.symbol?.flags & ts.SymbolFlags.EnumMember
          ? `${one.value} = ${one.symbol.name}`
          : [],
      );
    return members.length ? `(${members.join(', ')})` : '';
  }

  private read(type: ts.Type, site: Site, written?: ts.TypeNode, only = optionsIn(type)): TypeNode {
    if (site.depth > MAX_DEPTH) {
      const path = site.path.replace(/^(.{60}).+/, '$1…');
      throw new Refusal(site.node, `${path} is nested over ${MAX_DEPTH} deep. Does a generic type expand for ever?`);
    }
    const present = only.filter((option) => !(option.flags & ABSENT));
    if (present.length === 0) this.refuse(type, site, DATA);
    const missing = written && unresolvedIn(this.checker, written, this.resolved);
    if (missing) throw new Refusal(site.node, `${site.path} needs ${missing.getText()}, which ${UNRESOLVED}`);
    const alternatives = asWritten(this.checker, present, written, site.scope ?? this.options.scope ?? NO_SCOPE);
    return this.share(type, alternatives, () => this.union(type, alternatives, site));
  }

  private share(type: ts.Type, alternatives: readonly Written[], read: () => TypeNode): TypeNode {
    const isObject =
      type.flags & TypeFlags.Object && !this.checker.isArrayType(type) && !this.checker.isTupleType(type);
    if (!isObject && !type.aliasSymbol && !type.isIntersection()) return read();
    return this.shared.use(type, variantOf(this.checker, alternatives), read);
  }

  private union(type: ts.Type, alternatives: readonly Written[], site: Site): TypeNode {
    const isBoolean = alternatives.filter((one) => one.type.flags & TypeFlags.BooleanLiteral).length === 2;
    const options = alternatives.flatMap((one): TypeNode[] => {
      const { type: option, node, scope, aliases } = one;
      if (isBoolean && option.flags & TypeFlags.BooleanLiteral) return this.isTrue(option) ? [{ kind: 'boolean' }] : [];
      const read = (): TypeNode => this.single(option, { ...site, scope }, node);
      const result = type.isUnion() ? this.share(option, [one], read) : read();
      // An alias of a union may limit some of its alternatives and not the others.
      for (const alias of aliases)
        this.constrain(result, alias, site, type.isUnion() || !ts.isTypeAliasDeclaration(alias));
      return [result];
    });
    if (this.options.use === 'input') this.shared.requireTags(options);
    return unionOf(options);
  }

  private single(type: ts.Type, site: Site, written?: ts.TypeNode): TypeNode {
    if (type.flags & TypeFlags.Any) {
      if (type === this.checker.getAnyType()) this.refuse(type, site, 'Give it a type, or use unknown for any JSON.');
      throw new Refusal(site.node, `${site.path} has a type that ${UNRESOLVED}`);
    }
    if (type.flags & TypeFlags.Unknown) return { kind: 'unknown' };
    if (type.flags & TypeFlags.Null) return { kind: 'null' };
    if (type.flags & TypeFlags.String) return { kind: 'string' };
    if (type.flags & TypeFlags.Number) return { kind: 'number' };
    if (type.flags & TypeFlags.BigInt) return { kind: 'bigint' };
    if (type.flags & TypeFlags.BooleanLiteral) return { kind: 'literal', value: this.isTrue(type) };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { kind: 'literal', value: type.value };
    if (type.flags & TypeFlags.NonPrimitive) return { kind: 'object', fields: [], rest: { kind: 'unknown' } };
    if (isOpen(type)) {
      if (this.options.lenient) return { kind: 'unknown' };
      this.refuse(type, site, 'A schema needs a concrete type: name one here or in a subclass.', true);
    }
    if (type.flags & TypeFlags.TemplateLiteral) return { kind: 'string', pattern: this.pattern(type, site) };
    if (isInteger(type)) return { kind: 'integer' };
    if (type.isIntersection()) {
      // A primitive or an array with an object is a branded type.
      const core = type.types.find((part) => !(part.flags & TypeFlags.Object) || this.checker.isArrayLikeType(part));
      return core ? this.single(core, site, written) : this.object(type, site);
    }
    if (!(type.flags & TypeFlags.Object)) this.refuse(type, site, DATA);
    return this.builtIn(type as ts.TypeReference, site, written) ?? this.object(type, site);
  }

  private builtIn(type: ts.TypeReference, site: Site, written?: ts.TypeNode): TypeNode | undefined {
    const { elementType, elements, typeArguments } = (written ?? {}) as Partial<
      Pick<ts.ArrayTypeNode, 'elementType'> &
        Pick<ts.TupleTypeNode, 'elements'> &
        Pick<ts.TypeReferenceNode, 'typeArguments'>
    >;
    const part = (index: number): TypeNode =>
      this.read(
        this.checker.getTypeArguments(type)[index]!,
        { ...site, path: `${site.path}[${elements ? index : ''}]`, depth: site.depth + 1 },
        elementType ?? withoutRest((elements ?? typeArguments)?.[index]),
      );
    // In a list, JSON has `null` for `undefined`.
    const item = (index: number): TypeNode =>
      this.options.use === 'result' && mayBeAbsent(this.checker.getTypeArguments(type)[index]!)
        ? unionOf([part(index), { kind: 'null' }])
        : part(index);
    if (this.checker.isArrayType(type)) return { kind: 'array', items: item(0) };
    if (this.checker.isTupleType(type)) {
      const { fixedLength, minLength, elementFlags } = type.target as ts.TupleType;
      if (elementFlags.length > fixedLength + 1) this.refuse(type, site, 'Put the rest element last.');
      const items = Array.from({ length: fixedLength }, (_, index) => part(index));
      return {
        kind: 'tuple',
        items,
        required: minLength,
        rest: elementFlags.length > fixedLength ? part(fixedLength) : undefined,
      };
    }
    const home = type.getSymbol()?.declarations?.[0]?.getSourceFile();
    const name =
      home && this.reach.program.isSourceFileDefaultLibrary(home) && type.symbol.name.replace(/^Readonly/, '');
    if (name === 'Date') return { kind: 'date' };
    const toJSON = this.options.use === 'result' && type.getProperty('toJSON');
    const json = toJSON && this.checker.getTypeOfSymbol(toJSON).getCallSignatures()[0]?.getReturnType();
    if (json && json.flags & TypeFlags.StringLike) return { kind: 'string' };
    if (name !== 'Set' && name !== 'Map') return undefined;
    if (this.options.use === 'result')
      return name === 'Set' ? { kind: 'array', items: item(0) } : sentMap(part(0), () => item(1));
    if (this.options.use !== 'storage') this.refuse(type, site, `Use ${name === 'Set' ? 'an array' : 'a Record'}.`);
    return name === 'Set' ? { kind: 'set', items: part(0) } : { kind: 'map', keys: part(0), values: part(1) };
  }

  private object(type: ts.Type, site: Site): ObjectNode {
    if (type.getCallSignatures().length + type.getConstructSignatures().length > 0) this.refuse(type, site, DATA);
    const symbol = type.getSymbol();
    const isInstance = !!symbol && !!(symbol.flags & ts.SymbolFlags.Class);
    const isConverted = type.getProperty('toJSON') ?? (type.getProperty('stack') && type.getProperty('message'));
    if (this.options.use === 'result' && isConverted) this.refuse(type, site, 'It is not sent as its fields.');
    const fields = propertiesOf(this.checker, type).flatMap((property) =>
      this.property(property, type, isInstance, site),
    );
    const [index, ...more] = this.checker.getIndexInfosOfType(type).filter((info) => !(info.type.flags & ABSENT));
    if (more.some((info) => info.type !== index!.type)) this.refuse(type, site, 'Use one index signature.');
    const inside = { ...site, path: `${site.path}[key]`, depth: site.depth + 1 };
    const rest = index && this.read(index.type, inside, (index.declaration ?? templateOf(type))?.type);
    const hasPattern =
      index && more.length === 0 && index.keyType.flags & (TypeFlags.Number | TypeFlags.TemplateLiteral);
    const pattern = hasPattern && this.options.use === 'input' ? this.pattern(index.keyType, site) : undefined;
    const node = { kind: 'object', fields, rest, ...(pattern && { pattern }) } as const;
    if (!isInstance || this.options.use === 'result') return node;
    return { ...node, class: this.classOf(symbol, site), className: sourceName(symbol) };
  }

  private property(property: ts.Symbol, holder: ts.Type, isInstance: boolean, outer: Site): Field[] {
    const { use } = this.options;
    const declaration = property.declarations?.[0];
    const parent = declaration && holderOf(declaration);
    const owner = parent && ts.isClassLike(parent) ? this.checker.getTypeAtLocation(parent).symbol : undefined;
    const type = this.checker.getTypeOfSymbol(property);
    if (declaration && ts.isMethodSignature(declaration)) this.refuse(holder, outer, `It has methods. ${DATA}`);
    if (String(property.escapedName).startsWith('__@') || type.flags & ABSENT) return [];
    const isSetter = use === 'input' && isInstance && !!(property.flags & ts.SymbolFlags.SetAccessor);
    if (declaration && owner) {
      if (use === 'result' && mayBeRewritten(declaration))
        this.refuse(holder, outer, 'Decorators may change its JSON.');
      if (ts.isMethodDeclaration(declaration) || (ts.isAccessor(declaration) && !isSetter)) return [];
      const isArrowMethod = (declaration as ts.PropertyDeclaration).initializer && type.getCallSignatures().length > 0;
      if (isArrowMethod && use !== 'storage') return [];
      const isSecret = ts.isPrivateIdentifier(ts.getNameOfDeclaration(declaration)!);
      if (isSecret && use === 'storage')
        this.refuse(holder, outer, `Its field ${property.name} cannot be read from outside.`);
      if (isSecret || (use === 'input' && hasModifier(declaration, ts.ModifierFlags.NonPublicAccessibilityModifier)))
        return [];
    }
    const node = declaration && !declaration.getSourceFile().isDeclarationFile ? declaration : outer.node;
    const site = { ...outer, node, path: `${outer.path}.${property.name}`, depth: outer.depth + 1 };
    const declarations = declaration
      ? declarationsOf(this.checker, holder, property)
      : [templateOf(holder) ?? []].flat();
    const field = this.field(property.name, type, declarations, site, !!owner && use !== 'result');
    const isOptional = property.flags & ts.SymbolFlags.Optional || isSetter ? true : undefined;
    const mayHideDefault = use === 'input' && !isSetter && (isInstance || !isOptional) && hidesDefaults(parent);
    const compiled = mayHideDefault ? { compiled: true as const } : undefined;
    if (isInstance || !owner || use === 'result')
      return [{ ...field, ...compiled, optional: field.optional ?? isOptional }];
    // No constructor runs for a type mapped from a class. The decoder fills in a constant, except in a patch.
    const constant = isOptional ? undefined : field.default;
    const optional = isOptional ?? (constant !== undefined || mayBeAbsent(type) || undefined);
    return [{ ...field, ...compiled, optional, default: constant, owner: this.classOf(owner, site) }];
  }

  private classOf(symbol: ts.Symbol, site: Site): (() => Class) | undefined {
    const reference = this.options.refer(symbol);
    if (reference || this.options.isInherited) return reference ?? FROM_BASE;
    throw new Refusal(
      site.node,
      `${site.path} needs the class ${sourceName(symbol)}, which is out of reach. Export it.`,
    );
  }

  private pattern(type: ts.Type, site: Site): string {
    return patternOf(type, (part) => this.refuse(part, site, 'Use string with a @pattern tag.', isOpen(part)));
  }

  private isTrue(type: ts.Type): boolean {
    return this.checker.typeToString(type) === 'true';
  }

  private constrain(node: TypeNode, declaration: ts.Node | undefined, site: Site, isPart = false): void {
    // Nothing holds a result to them.
    if (this.options.use === 'result') return;
    constrain(node, declaration, { path: site.path, isPart, lenient: this.options.lenient });
  }

  private refuse(type: ts.Type, site: Site, fix: string, open = false): never {
    const verdict = this.options.use === 'storage' ? 'cannot be stored' : 'has no JSON Schema';
    throw new Refusal(
      site.node,
      `${site.path} has type ${this.checker.typeToString(type)}, which ${verdict}. ${fix}`,
      open,
    );
  }
}

function unionOf(options: readonly TypeNode[]): TypeNode {
  return options.length === 1 ? options[0]! : { kind: 'union', options };
}

/** A Map is sent as an object while all its keys are strings, as they are in an empty one, and otherwise as pairs. */
function sentMap(keys: TypeNode, values: () => TypeNode): TypeNode {
  const options = keys.kind === 'union' ? keys.options : [keys];
  const isText = (key: TypeNode): boolean =>
    key.kind === 'string' || typeof (key as { value?: unknown }).value === 'string';
  const mayBeText = options.some((key) => isText(key) || key.kind === 'unknown');
  const object: TypeNode = { kind: 'object', fields: [], rest: mayBeText ? values() : undefined };
  if (options.every(isText)) return object;
  return unionOf([{ kind: 'array', items: { kind: 'tuple', items: [keys, values()], required: 2 } }, object]);
}
