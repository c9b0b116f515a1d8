import { ts } from 'ts-morph';
import type { Definitions, Field, ObjectNode, TypeNode, TypeTree } from '../core/metadata';
import type { Class } from '../core/types';
import { constantOf } from './constants';
import { constrain } from './constraints';
import { docsOf } from './docs';
import { hasModifier, mayBeRewritten } from './marks';
import { Refusal } from './problem';
import type { Reach } from './reach';
import { FROM_BASE } from './references';
import { alternativesOf, isOpen, propertiesOf, sorted, sourceName } from './syntax';

const { TypeFlags } = ts;
const MAX_DEPTH = 100;
const ABSENT = TypeFlags.Undefined | TypeFlags.Void | TypeFlags.Never;
const DATA = 'Use a primitive, an array, a Date, or an object of those.';

export interface ReadOptions {
  /** What the values are for: sent by a model, kept in a store, or sent to a model. */
  readonly use: 'input' | 'storage' | 'result';
  /** The way to a class at run time, if there is one. */
  readonly refer: (symbol: ts.Symbol) => (() => Class) | undefined;
  /** Whether a class that `refer` cannot reach is left for the stamp of a base class to supply. */
  readonly isInherited?: boolean;
  /** Read type parameters as `unknown` instead of refusing them. */
  readonly lenient?: boolean;
}

/** Where the reader is: the declaration for an error's line, and the path for its text. */
interface Site {
  readonly node: ts.Node;
  readonly path: string;
  readonly depth: number;
}

/** A type that may be met again. Each use is a `ref` until `definitions` knows how many there are. */
interface Shared {
  readonly uses: object[];
  node?: TypeNode;
}

/** Turns the checker's types into type nodes that share one set of definitions. Throws a `Refusal` for all but data. */
export class TypeReader {
  private readonly shared = new Map<ts.Type, Shared>();
  private readonly checker: ts.TypeChecker;

  constructor(
    private readonly reach: Reach,
    private readonly options: ReadOptions,
  ) {
    this.checker = reach.checker;
  }

  tree(type: ts.Type, declaration: ts.Node, path: string, written?: ts.TypeNode): TypeTree {
    const node = this.read(type, { node: declaration, path, depth: 0 }, written);
    return { type: node, definitions: this.definitions() };
  }

  /** A parameter or property, with what its declaration adds to its type. */
  field(name: string, type: ts.Type, declaration: ts.Node | undefined, site: Site, isInitialised: boolean): Field {
    const { type: written, initializer } = (declaration ?? {}) as Partial<ts.PropertyDeclaration>;
    const node = this.read(type, site, written);
    this.constrain(node, declaration, site);
    const hasDefault = isInitialised && !!initializer;
    const constant = hasDefault ? constantOf(this.reach, initializer) : undefined;
    // A bigint without limits travels as text.
    const isDigits = constant !== undefined && node.kind === 'bigint' && Object.keys(node).length === 1;
    return {
      name,
      type: node,
      description: docsOf(declaration).description,
      optional: mayBeAbsent(type) || hasDefault || undefined,
      default: isDigits ? String(constant) : constant,
    };
  }

  /** Call this last. It names the types that were met more than once, and puts the others in place. */
  definitions(): Definitions | undefined {
    const definitions = new Map<string, TypeNode>();
    for (const [type, { uses, node }] of this.shared) {
      if (uses.length === 1) Object.assign(uses[0]!, node);
      if (uses.length <= 1) continue;
      const symbol = type.aliasSymbol ?? type.getSymbol();
      const stem = (symbol ? sourceName(symbol) : '').replace(/^__.*|\W/g, '') || 'Shape';
      let name = stem;
      for (let count = 2; definitions.has(name); count++) name = `${stem}${count}`;
      definitions.set(name, node!);
      for (const use of uses) Object.assign(use, { name });
    }
    return definitions.size > 0 ? Object.fromEntries(definitions) : undefined;
  }

  private read(type: ts.Type, site: Site, written?: ts.TypeNode): TypeNode {
    if (site.depth > MAX_DEPTH) {
      const path = site.path.replace(/^(.{60}).+/, '$1…');
      throw new Refusal(site.node, `${path} is nested over ${MAX_DEPTH} deep. Does a generic type expand for ever?`);
    }
    const isObject =
      type.flags & TypeFlags.Object && !this.checker.isArrayType(type) && !this.checker.isTupleType(type);
    if (!isObject && !type.aliasSymbol && !type.isIntersection()) return this.union(type, site, written);
    const entry = this.shared.get(type) ?? { uses: [] };
    if (!this.shared.has(type)) {
      this.shared.set(type, entry);
      const node = this.union(type, site, written);
      // Only objects and recursive types are shared, so that each use of another can take its own constraints.
      const isObjects = node.kind === 'union' && node.options.every(({ kind }) => kind === 'ref');
      if (node.kind !== 'object' && !isObjects && entry.uses.length === 0) {
        this.shared.delete(type);
        return node;
      }
      entry.node = node;
    }
    const use = { kind: 'ref' } as TypeNode;
    entry.uses.push(use);
    return use;
  }

  private union(type: ts.Type, site: Site, written?: ts.TypeNode): TypeNode {
    const present = new Set((type.isUnion() ? type.types : [type]).filter((option) => !(option.flags & ABSENT)));
    if (present.size === 0) this.refuse(type, site, DATA);
    const isBoolean = [...present].filter((option) => option.flags & TypeFlags.BooleanLiteral).length === 2;
    const inOrder = alternativesOf(this.checker, written).filter((one) => present.delete(one.type));
    const others = sorted(this.checker, [...present]).map((one) => ({ type: one, node: undefined, aliases: [] }));
    const options = [...inOrder, ...others].flatMap(({ type: option, node, aliases }): TypeNode[] => {
      if (isBoolean && option.flags & TypeFlags.BooleanLiteral) return this.isTrue(option) ? [{ kind: 'boolean' }] : [];
      const result = type.isUnion() ? this.read(option, site, node) : this.single(option, site, node);
      // An alias of a union may limit some of its alternatives and not the others.
      for (const alias of aliases) this.constrain(result, alias, site, type.isUnion());
      return [result];
    });
    return options.length === 1 ? options[0]! : { kind: 'union', options };
  }

  private single(type: ts.Type, site: Site, written?: ts.TypeNode): TypeNode {
    if (type.flags & TypeFlags.Any) {
      if (type === this.checker.getAnyType()) this.refuse(type, site, 'Give it a type, or use unknown for any JSON.');
      throw new Refusal(site.node, `${site.path} has a type that cannot be resolved. Check its name and its import.`);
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
    if (type.flags & TypeFlags.TemplateLiteral) return { kind: 'string', pattern: `^${this.pattern(type, site)}$` };
    if (type.isIntersection()) {
      // A primitive or an array with an object is a branded type.
      const core = type.types.find((part) => !(part.flags & TypeFlags.Object) || this.checker.isArrayLikeType(part));
      if (core?.flags === TypeFlags.Number && type.getProperty('__integer')) return { kind: 'integer' };
      return core ? this.single(core, site) : this.object(type, site);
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
        elementType ?? (elements ?? typeArguments)?.[index],
      );
    if (this.checker.isArrayType(type)) return { kind: 'array', items: part(0) };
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
    if (name !== 'Set' && name !== 'Map') return undefined;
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
    const rest =
      index &&
      this.read(index.type, { ...site, path: `${site.path}[key]`, depth: site.depth + 1 }, index.declaration?.type);
    if (!isInstance || this.options.use === 'result') return { kind: 'object', fields, rest };
    return { kind: 'object', fields, rest, class: this.classOf(symbol, site), className: sourceName(symbol) };
  }

  private property(property: ts.Symbol, holder: ts.Type, isInstance: boolean, outer: Site): Field[] {
    const { use } = this.options;
    const declaration = property.declarations?.[0];
    const parent = declaration && (ts.isParameter(declaration) ? declaration.parent.parent : declaration.parent);
    const owner = parent && ts.isClassLike(parent) ? this.checker.getTypeAtLocation(parent).symbol : undefined;
    const type = this.checker.getTypeOfSymbol(property);
    if (declaration && ts.isMethodSignature(declaration)) this.refuse(holder, outer, `It has methods. ${DATA}`);
    if (String(property.escapedName).startsWith('__@') || type.flags & ABSENT) return [];
    if (declaration && owner) {
      if (use === 'result' && mayBeRewritten(declaration))
        this.refuse(holder, outer, 'Decorators may change its JSON.');
      if (ts.isMethodDeclaration(declaration) || ts.isAccessor(declaration)) return [];
      const isArrowMethod = (declaration as ts.PropertyDeclaration).initializer && type.getCallSignatures().length > 0;
      if (isArrowMethod && use !== 'storage') return [];
      const isSecret = ts.isPrivateIdentifier(ts.getNameOfDeclaration(declaration)!);
      if (isSecret && use === 'storage')
        this.refuse(holder, outer, `Its field ${property.name} cannot be read from outside.`);
      if (isSecret || (use === 'input' && hasModifier(declaration, ts.ModifierFlags.NonPublicAccessibilityModifier)))
        return [];
    }
    const node = declaration && !declaration.getSourceFile().isDeclarationFile ? declaration : outer.node;
    const site = { node, path: `${outer.path}.${property.name}`, depth: outer.depth + 1 };
    const field = this.field(property.name, type, declaration, site, !!owner && use !== 'result');
    const isOptional = property.flags & ts.SymbolFlags.Optional ? true : undefined;
    if (isInstance || !owner || use === 'result') return [{ ...field, optional: field.optional ?? isOptional }];
    // No constructor runs for a type mapped from a class. The decoder fills in a constant, except in a patch.
    const constant = isOptional ? undefined : field.default;
    const optional = isOptional ?? (constant !== undefined || mayBeAbsent(type) || undefined);
    return [{ ...field, optional, default: constant, owner: this.classOf(owner, site) }];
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
    if (type.flags & TypeFlags.String) return '[\\s\\S]*';
    if (type.flags & TypeFlags.Number) return '-?\\d+(?:\\.\\d+)?';
    if (type.flags & TypeFlags.BigInt) return '-?\\d+';
    if (type.isIntersection() && type.getProperty('__integer')) return '-?\\d+';
    if (!(type.flags & TypeFlags.TemplateLiteral))
      this.refuse(type, site, 'Use string with a @pattern tag.', isOpen(type));
    const { texts, types } = type as ts.TemplateLiteralType;
    const escape = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return texts.map((text, index) => escape(text) + (types[index] ? this.pattern(types[index], site) : '')).join('');
  }

  private isTrue(type: ts.Type): boolean {
    return this.checker.typeToString(type) === 'true';
  }

  private constrain(node: TypeNode, declaration: ts.Node | undefined, site: Site, isPart = false): void {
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

export function mayBeAbsent(type: ts.Type): boolean {
  return (type.isUnion() ? type.types : [type]).some((option) => option.flags & ABSENT);
}
