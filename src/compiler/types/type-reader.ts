import { ts } from 'ts-morph';
import type { TypeNode, TypeTree } from '../../core/metadata';
import { constraintsFor, templateLiteralNodes } from './constraints';
import { FieldReader } from './field-reader';
import { isInstalled } from '../project/files';
import type { Inference } from './inferred';
import { SourceError, NotJsonError } from '../project/problem';
import { GLOBAL, type Resolver } from '../project/resolver';
import { SchemaReader } from './schema-reader';
import { SharedTypes } from './shared-types';
import {
  UNDEFINED_OR_NEVER,
  arrayBaseOf,
  isInteger,
  hasTypeParameter,
  mayBeUndefined,
  unionMembers,
  withoutRest,
} from '../syntax/checker';
import { type ReadOptions, type Site, type TypeScope, USE_JSON_TYPE } from './options';
import { patternOf } from './template';
import { findDecodeWithTag, readDecoded, readKnownValueClass } from './value-classes';
import { asWritten, inferencesIn, NO_SCOPE, unresolvedIn, constraintsKey, type WrittenType } from './written';

const { TypeFlags } = ts;
const MAX_DEPTH = 100;

/** A type to read, as it was written. */
export interface Part {
  readonly type: ts.Type;
  readonly written?: ts.TypeNode;
  readonly scope?: TypeScope;
  /** The union members to read. By default, all of them. */
  readonly only?: readonly ts.Type[];
}

interface Alternative extends WrittenType {
  /** The schema-inferred types that it is derived from, as `Partial<Order>` is from `Order`. */
  readonly sources: readonly Inference[];
}

/** Turns the checker's types into type nodes that share one set of definitions. Throws a `SourceError` if a type is not data. */
export class TypeReader {
  readonly shared = new SharedTypes();
  readonly fields = new FieldReader(this);
  readonly schemas: SchemaReader;
  /** The `@decodeWith` tags whose parameters are being read. */
  private readonly decoding = new Set<ts.Node>();
  private readonly resolved = new Set<ts.Node>();
  private readonly checker: ts.TypeChecker;

  constructor(
    readonly resolver: Resolver,
    readonly options: ReadOptions,
  ) {
    this.checker = resolver.checker;
    this.schemas = new SchemaReader(resolver, options);
  }

  /** The union of the parts. */
  tree(parts: readonly Part[], node: ts.Node, path: string): TypeTree {
    const options = parts.map(({ type, written, scope, only }) =>
      this.read(type, { node, path, depth: 0, scope }, written, only),
    );
    return { type: unionOf(options), definitions: this.shared.definitions() };
  }

  read(type: ts.Type, site: Site, written?: ts.TypeNode, only = unionMembers(type)): TypeNode {
    if (site.depth > MAX_DEPTH) {
      const path = site.path.replace(/^(.{60}).+/, '$1…');
      throw new SourceError(
        site.node,
        `${path} is nested over ${MAX_DEPTH} deep. Does a generic type expand for ever?`,
      );
    }
    const present = only.filter((option) => !(option.flags & UNDEFINED_OR_NEVER));
    if (present.length === 0) this.refuse(type, site, USE_JSON_TYPE);
    const missing = written && unresolvedIn(this.checker, written, this.resolved);
    if (missing) this.unresolved(site, `needs ${missing.getText()}, which`);
    const scope = site.scope ?? this.options.scope ?? NO_SCOPE;
    const isInput = this.options.use === 'input';
    const alternatives = asWritten(this.checker, present, written, scope, isInput).map((one) => ({
      ...one,
      sources:
        isInput && written && !one.inference
          ? inferencesIn(this.checker, one.node ?? written, one.node ? one.outer : scope)
          : [],
    }));
    const read = (): TypeNode => this.union(type, alternatives, site);
    const isWhole =
      present.length === unionMembers(type).filter((option) => !(option.flags & UNDEFINED_OR_NEVER)).length;
    return isWhole ? this.share(type, alternatives, read) : read();
  }

  private share(type: ts.Type, alternatives: readonly Alternative[], read: () => TypeNode): TypeNode {
    const isObject =
      type.flags & TypeFlags.Object && !this.checker.isArrayType(type) && !this.checker.isTupleType(type);
    if (!isObject && !type.aliasSymbol && !type.isIntersection()) return read();
    // Two uses of one type need separate definitions if they were written with different schemas or tags.
    const keyNodes = alternatives.flatMap((one) =>
      [...one.sources, ...(one.inference ? [one.inference] : [])]
        .map(({ node }): ts.Node => node)
        .concat(this.decoderOf(one) ?? []),
    );
    const variant =
      constraintsKey(this.checker, alternatives) +
      keyNodes.map((node) => node.getSourceFile().fileName + node.pos).join();
    return this.shared.use(type, variant, read);
  }

  private decoderOf(one: WrittenType): ts.Node | undefined {
    return this.options.use === 'input' && !one.inference ? findDecodeWithTag(one) : undefined;
  }

  /** Reads a union. In an input, a member with no JSON form is dropped, unless that would leave nothing but `null`. */
  private union(type: ts.Type, alternatives: readonly Alternative[], site: Site): TypeNode {
    const isBoolean = alternatives.filter((one) => one.type.flags & TypeFlags.BooleanLiteral).length === 2;
    const notJsonErrors: NotJsonError[] = [];
    const optionsByAlias = new Map<ts.Node, TypeNode[]>();
    const options = alternatives.flatMap((one): TypeNode[] => {
      if (isBoolean && one.type.flags & TypeFlags.BooleanLiteral)
        return this.isTrue(one.type) ? [{ kind: 'boolean' }] : [];
      const decoder = this.decoderOf(one);
      if (decoder && optionsByAlias.has(decoder)) return [];
      const read = (): TypeNode => this.alternative(one, decoder, { ...site, scope: one.scope });
      let result: TypeNode;
      try {
        result = type.isUnion() && !one.inference ? this.share(one.type, [one], read) : read();
      } catch (error) {
        if (!(error instanceof NotJsonError) || this.options.use !== 'input') throw error;
        notJsonErrors.push(error);
        return [];
      }
      for (const alias of one.aliases) {
        this.constrain(result, alias, site, true);
        optionsByAlias.set(alias, [...(optionsByAlias.get(alias) ?? []), result]);
      }
      return [result];
    });
    if (notJsonErrors[0] && options.every(({ kind }) => kind === 'null')) throw notJsonErrors[0];
    // A tag on an alias of a union must fit at least one of its members.
    for (const [alias, parts] of optionsByAlias)
      if (!ts.isTypeElement(alias) && !ts.isClassElement(alias)) this.constraints(unionOf(parts), alias, site, false);
    if (this.options.use === 'input') this.shared.requireDiscriminators(options);
    return unionOf(options);
  }

  private alternative(one: Alternative, decoder: ts.Node | undefined, site: Site): TypeNode {
    const { type, node, inference, sources } = one;
    if (inference) return this.schemas.node(inference, site);
    if (decoder) return this.decoded(decoder, type, site);
    if (this.options.use === 'input') this.schemas.checkIndexed(one, site);
    const result = this.readNonUnion(type, site, node, sources);
    const isList = (result.kind === 'array' || result.kind === 'tuple') && node && isWrittenList(node);
    if (!isList && node && ts.isTupleTypeNode(node) && this.options.use === 'input' && sources.length === 0) {
      const isTagged = constraintsKey(this.checker, [{ ...one, scope: new Map([[node, { node, scope: one.outer }]]) }]);
      if (isTagged)
        throw new SourceError(site.node, `${site.path} has a spread that would lose tags. Write it as ...Item[].`);
    }
    if (sources.length > 0 && result.kind !== 'object' && !isList && !arrayBaseOf(this.checker, type)?.written)
      this.schemas.requireNoLoss(type, site);
    return result;
  }

  private decoded(holder: ts.Node, type: ts.Type, site: Site): TypeNode {
    if (this.decoding.has(holder)) this.refuse(type, site, 'Its @decodeWith function must take JSON data.');
    this.decoding.add(holder);
    try {
      const whole = ts.isTypeAliasDeclaration(holder) ? this.checker.getTypeAtLocation(holder) : type;
      return readDecoded(this.resolver, this.options, [holder, whole], site, (sent, parameter) => {
        return this.fields.field('', sent, [parameter], { ...site, scope: NO_SCOPE, depth: site.depth + 1 }, false)
          .type;
      });
    } finally {
      this.decoding.delete(holder);
    }
  }

  private readNonUnion(
    type: ts.Type,
    site: Site,
    written: ts.TypeNode | undefined,
    sources: readonly Inference[],
  ): TypeNode {
    if (type.flags & TypeFlags.Any) {
      if (type !== this.checker.getAnyType()) this.unresolved(site, 'has a type that');
      const isFromPackage =
        written?.kind === ts.SyntaxKind.AnyKeyword ? isInstalled(written.getSourceFile().fileName) : site.isInstalled;
      if (isFromPackage && this.options.use !== 'storage') return { kind: 'unknown' };
      throw new SourceError(site.node, this.errorMessage(type, site, 'Give it a type, or use unknown for any JSON.'));
    }
    if (type.flags & TypeFlags.Unknown) return { kind: 'unknown' };
    if (type.flags & TypeFlags.Null) return { kind: 'null' };
    if (type.flags & TypeFlags.String) return { kind: 'string' };
    if (type.flags & TypeFlags.Number) return { kind: 'number' };
    if (type.flags & TypeFlags.BigInt) return { kind: 'bigint' };
    if (type.flags & TypeFlags.BooleanLiteral) return { kind: 'literal', value: this.isTrue(type) };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { kind: 'literal', value: type.value };
    if (type.flags & TypeFlags.NonPrimitive) return { kind: 'object', fields: [], rest: { kind: 'unknown' } };
    if (hasTypeParameter(type)) {
      if (this.options.allowTypeParameters) return { kind: 'unknown' };
      this.refuse(type, site, 'A schema needs a concrete type: name one here or in a subclass.', true);
    }
    if (type.flags & TypeFlags.TemplateLiteral) {
      const node: TypeNode = { kind: 'string', pattern: this.pattern(type, site) };
      templateLiteralNodes.add(node);
      return node;
    }
    if (isInteger(type)) return { kind: 'integer' };
    if (type.isIntersection()) {
      // A primitive or an array with an object is a branded type.
      const core = type.types.find((part) => !(part.flags & TypeFlags.Object) || this.checker.isArrayLikeType(part));
      return core ? this.readNonUnion(core, site, written, sources) : this.fields.object(type, site, sources);
    }
    if (!(type.flags & TypeFlags.Object)) this.refuse(type, site, USE_JSON_TYPE);
    const list = arrayBaseOf(this.checker, type);
    if (list) return this.builtIn(list.type, site, list.written)!;
    const known = this.options.use === 'input' ? readKnownValueClass(this.resolver, this.options, type) : undefined;
    return known ?? this.builtIn(type as ts.TypeReference, site, written) ?? this.fields.object(type, site, sources);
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
      this.options.use === 'result' && mayBeUndefined(this.checker.getTypeArguments(type)[index]!)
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
      home && this.resolver.program.isSourceFileDefaultLibrary(home) && type.symbol.name.replace(/^Readonly/, '');
    if (name === 'Date') return { kind: 'date' };
    const toJSON = this.options.use === 'result' && type.getProperty('toJSON');
    const json = toJSON && this.checker.getTypeOfSymbol(toJSON).getCallSignatures()[0]?.getReturnType();
    if (json && json.flags & TypeFlags.StringLike) return { kind: 'string' };
    if (name !== 'Set' && name !== 'Map') return undefined;
    if (this.options.use === 'result')
      return name === 'Set' ? { kind: 'array', items: item(0) } : mapAsJson(part(0), () => item(1));
    if (this.options.use !== 'storage') this.refuse(type, site, `Use ${name === 'Set' ? 'an array' : 'a Record'}.`);
    return name === 'Set' ? { kind: 'set', items: part(0) } : { kind: 'map', keys: part(0), values: part(1) };
  }

  pattern(type: ts.Type, site: Site): string {
    return patternOf(type, (part) =>
      this.refuse(part, site, 'Use string with a @pattern tag.', hasTypeParameter(part)),
    );
  }

  private isTrue(type: ts.Type): boolean {
    return this.checker.typeToString(type) === 'true';
  }

  constrain(node: TypeNode, declaration: ts.Node | undefined, site: Site, isPart = false): void {
    this.constraints(node, declaration, site, isPart)?.();
  }

  private constraints(
    node: TypeNode,
    declaration: ts.Node | undefined,
    { path }: Site,
    isPart: boolean,
  ): (() => void) | undefined {
    // Results are not validated, so their constraints are not shown.
    const { use, allowTypeParameters } = this.options;
    return use === 'result' ? undefined : constraintsFor(node, declaration, { path, isPart, allowTypeParameters });
  }

  refuse(type: ts.Type, site: Site, fix: string, isAboutTypeParameter = false): never {
    const message = this.errorMessage(type, site, fix);
    throw isAboutTypeParameter ? new SourceError(site.node, message, true) : new NotJsonError(site.node, message);
  }

  private unresolved(site: Site, what: string): never {
    this.resolver.missing.add(GLOBAL);
    throw new SourceError(site.node, `${site.path} ${what} cannot be resolved. Check its name and its import.`);
  }

  private errorMessage(type: ts.Type, site: Site, fix: string): string {
    const verdict = this.options.use === 'storage' ? 'cannot be stored' : 'has no JSON Schema';
    const omit = site.isInstalled && this.options.use === 'input' ? ' Or leave the field out with Omit.' : '';
    return `${site.path} has type ${this.checker.typeToString(type)}, which ${verdict}. ${fix}${omit}`;
  }
}

/** Whether the node spells out the types of its items, so that their tags can be read. */
function isWrittenList(node: ts.TypeNode): boolean {
  if (ts.isTupleTypeNode(node)) return node.elements.every(withoutRest);
  return ts.isArrayTypeNode(node) || /^(?:Readonly)?Array</.test(node.getText());
}

function unionOf(options: readonly TypeNode[]): TypeNode {
  return options.length === 1 ? options[0]! : { kind: 'union', options };
}

/** A Map is sent as an object while all its keys are strings, as they are in an empty one, and otherwise as pairs. */
function mapAsJson(keys: TypeNode, values: () => TypeNode): TypeNode {
  const options = keys.kind === 'union' ? keys.options : [keys];
  const isText = (key: TypeNode): boolean =>
    key.kind === 'string' || typeof (key as { value?: unknown }).value === 'string';
  const mayBeText = options.some((key) => isText(key) || key.kind === 'unknown');
  const object: TypeNode = { kind: 'object', fields: [], rest: mayBeText ? values() : undefined };
  if (options.every(isText)) return object;
  return unionOf([{ kind: 'array', items: { kind: 'tuple', items: [keys, values()], required: 2 } }, object]);
}
