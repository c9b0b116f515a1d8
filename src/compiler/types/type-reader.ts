import { ts } from 'ts-morph';
import type { TypeNode, TypeTree } from '../../core/metadata';
import { isInstalled } from '../project/files';
import { NotJsonError, SourceError } from '../project/problem';
import type { Resolver } from '../project/resolver';
import { arrayBaseOf, definedMembers, hasTypeParameter, isInteger, unresolvedIn, withoutRest } from '../syntax/checker';
import { readBuiltIn, unionOf } from './built-ins';
import { checkConstraints, constrain, templateLiteralNodes } from './constraints';
import { fail, ReadContext, type ReadOptions, type Site, type TypeScope, USE_JSON_TYPE } from './context';
import { FieldReader } from './field-reader';
import type { Inference } from './inferred';
import { SchemaReader } from './schema-reader';
import { constraintsKey, SharedTypes } from './shared-types';
import { patternOf } from './template';
import { findDecodeWithTag, readDecoded, readKnownValueClass } from './value-classes';
import { asWritten, inferencesIn, NO_SCOPE, type WrittenType } from './written';

const { TypeFlags } = ts;
const MAX_DEPTH = 100;

/** A type to read, as it was written. */
export interface Part {
  readonly type: ts.Type;
  readonly written?: ts.TypeNode;
  readonly scope?: TypeScope;
  /** The union members to read. By default, all but `undefined`. */
  readonly only?: readonly ts.Type[];
}

/** A member of a union. A type that is no union has one. */
interface Alternative extends WrittenType {
  /** The schema-inferred types that it is derived from, as `Partial<Order>` is from `Order`. */
  readonly sources: readonly Inference[];
}

/** Turns the checker's types into type nodes that share one set of definitions. Throws a `SourceError` if a type is not data. */
export class TypeReader {
  readonly shared = new SharedTypes();
  readonly fields: FieldReader;
  private readonly context: ReadContext;
  private readonly schemas: SchemaReader;
  /** The `@decodeWith` tags whose parameters are being read. */
  private readonly decoding = new Set<ts.Node>();
  /** The nodes whose names are known to resolve. */
  private readonly resolved = new Set<ts.Node>();

  constructor(resolver: Resolver, options: ReadOptions) {
    this.context = new ReadContext(resolver, options);
    this.schemas = new SchemaReader(this.context);
    this.fields = new FieldReader(this.context, this.schemas, this.read);
  }

  /** The union of the parts. */
  tree(parts: readonly Part[], node: ts.Node, path: string): TypeTree {
    const options = parts.map(({ type, written, scope, only }) =>
      this.read(type, { node, path, depth: 0, scope }, written, only),
    );
    return { type: unionOf(options), definitions: this.shared.definitions() };
  }

  private readonly read = (type: ts.Type, site: Site, written?: ts.TypeNode, only = definedMembers(type)): TypeNode => {
    const { context } = this;
    const { checker } = context;
    if (site.depth > MAX_DEPTH) {
      const path = site.path.replace(/^(.{60}).+/, '$1…');
      fail({ ...site, path }, `is nested over ${MAX_DEPTH} deep. Does a generic type expand for ever?`);
    }
    if (only.length === 0) context.refuse(type, site, USE_JSON_TYPE);
    const missing = written && unresolvedIn(checker, written, this.resolved);
    if (missing) context.refuseUnresolved(site, `needs ${missing.getText()}, which`);

    const scope = site.scope ?? context.options.scope ?? NO_SCOPE;
    const isInput = context.use === 'input';
    const alternatives = asWritten(checker, only, written, scope, isInput).map((one): Alternative => {
      if (!isInput || !written || one.inference) return { ...one, sources: [] };
      return { ...one, sources: inferencesIn(checker, one.node ?? written, one.node ? one.outer : scope) };
    });
    const read = (): TypeNode => this.union(type, alternatives, site);
    return only.length === definedMembers(type).length ? this.share(type, alternatives, read) : read();
  };

  /** Reads an object type or an alias once, however often it is used. */
  private share(type: ts.Type, alternatives: readonly Alternative[], read: () => TypeNode): TypeNode {
    const { checker } = this.context;
    const isObject = type.flags & TypeFlags.Object && !checker.isArrayType(type) && !checker.isTupleType(type);
    if (!isObject && !type.aliasSymbol && !type.isIntersection()) return read();
    // Two uses of one type need separate definitions if they were written with different schemas or tags.
    const places = alternatives
      .flatMap((one) => [...one.sources.map(({ node }) => node), one.inference?.node ?? this.decoderOf(one)])
      .flatMap((node) => (node ? node.getSourceFile().fileName + node.pos : []));
    return this.shared.use(type, constraintsKey(checker, alternatives) + places.join(), read);
  }

  private decoderOf(one: WrittenType): ts.Node | undefined {
    return this.context.use === 'input' && !one.inference ? findDecodeWithTag(one) : undefined;
  }

  /** Reads a union. In an input, a member with no JSON form is dropped, unless that would leave nothing but `null`. */
  private union(type: ts.Type, alternatives: readonly Alternative[], site: Site): TypeNode {
    const { context } = this;
    const isBoolean = alternatives.filter((one) => one.type.flags & TypeFlags.BooleanLiteral).length === 2;
    let notJson: NotJsonError | undefined;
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
        if (!(error instanceof NotJsonError) || context.use !== 'input') throw error;
        notJson ??= error;
        return [];
      }
      for (const alias of one.aliases) {
        constrain(context, result, alias, site, true);
        optionsByAlias.set(alias, [...(optionsByAlias.get(alias) ?? []), result]);
      }
      return [result];
    });
    if (notJson && options.every(({ kind }) => kind === 'null')) throw notJson;
    // A tag on an alias of a union must fit at least one of its members.
    for (const [alias, parts] of optionsByAlias)
      if (!ts.isTypeElement(alias) && !ts.isClassElement(alias)) checkConstraints(context, unionOf(parts), alias, site);
    if (context.use === 'input') this.shared.requireDiscriminators(options);
    return unionOf(options);
  }

  /** Reads one member, and checks that no tag or schema rule that was written for it gets lost. */
  private alternative(one: Alternative, decoder: ts.Node | undefined, site: Site): TypeNode {
    const { checker, use } = this.context;
    const { type, node, inference, sources } = one;
    if (inference) return this.schemas.node(inference, site);
    if (decoder) return this.decoded(decoder, type, site);
    if (use === 'input') this.schemas.checkIndexed(one, site);
    const result = this.readNonUnion(type, site, node, sources);
    const isList = (result.kind === 'array' || result.kind === 'tuple') && node && isWrittenList(node);
    if (isList || use !== 'input') return result;
    if (sources.length > 0) {
      if (result.kind !== 'object' && !arrayBaseOf(checker, type)?.written) this.schemas.requireNoLoss(type, site);
    } else if (node && ts.isTupleTypeNode(node)) {
      const hasTags = constraintsKey(checker, [{ scope: new Map([[node, { node, scope: one.outer }]]) }]);
      if (hasTags) fail(site, 'has a spread that would lose tags. Write it as ...Item[].');
    }
    return result;
  }

  private decoded(holder: ts.Node, type: ts.Type, site: Site): TypeNode {
    const { context } = this;
    if (this.decoding.has(holder)) context.refuse(type, site, 'Its @decodeWith function must take JSON data.');
    const whole = ts.isTypeAliasDeclaration(holder) ? context.checker.getTypeAtLocation(holder) : type;
    const inner = { ...site, scope: NO_SCOPE, depth: site.depth + 1 };
    const readSent = (sent: ts.Type, parameter: ts.Node): TypeNode =>
      this.fields.field('', sent, [parameter], inner, false).type;
    this.decoding.add(holder);
    try {
      return readDecoded(context, holder, whole, site, readSent);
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
    const { context } = this;
    const { checker } = context;
    if (type.flags & TypeFlags.Any) return this.any(type, site, written);
    if (type.flags & TypeFlags.Unknown) return { kind: 'unknown' };
    if (type.flags & TypeFlags.Null) return { kind: 'null' };
    if (type.flags & TypeFlags.String) return { kind: 'string' };
    if (type.flags & TypeFlags.Number) return { kind: 'number' };
    if (type.flags & TypeFlags.BigInt) return { kind: 'bigint' };
    if (type.flags & TypeFlags.BooleanLiteral) return { kind: 'literal', value: this.isTrue(type) };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { kind: 'literal', value: type.value };
    if (type.flags & TypeFlags.NonPrimitive) return { kind: 'object', fields: [], rest: { kind: 'unknown' } };
    if (hasTypeParameter(type)) {
      if (context.options.allowTypeParameters) return { kind: 'unknown' };
      context.refuseGeneric(type, site, 'A schema needs a concrete type: name one here or in a subclass.');
    }
    if (type.flags & TypeFlags.TemplateLiteral) {
      const node: TypeNode = { kind: 'string', pattern: patternOf(context, type, site) };
      templateLiteralNodes.add(node);
      return node;
    }
    if (isInteger(type)) return { kind: 'integer' };
    if (type.isIntersection()) {
      // A primitive or an array with an object is a branded type.
      const core = type.types.find((part) => !(part.flags & TypeFlags.Object) || checker.isArrayLikeType(part));
      return core ? this.readNonUnion(core, site, written, sources) : this.fields.object(type, site, sources);
    }
    if (!(type.flags & TypeFlags.Object)) context.refuse(type, site, USE_JSON_TYPE);
    const list = arrayBaseOf(checker, type);
    if (list) return readBuiltIn(context, this.read, list.type, site, list.written)!;
    return (
      readKnownValueClass(context, type) ??
      readBuiltIn(context, this.read, type as ts.TypeReference, site, written) ??
      this.fields.object(type, site, sources)
    );
  }

  /** `any` is refused, unless it comes from a package, which the user cannot change. */
  private any(type: ts.Type, site: Site, written: ts.TypeNode | undefined): TypeNode {
    const { context } = this;
    if (type !== context.checker.getAnyType()) context.refuseUnresolved(site, 'has a type that');
    const isFromPackage =
      written?.kind === ts.SyntaxKind.AnyKeyword ? isInstalled(written.getSourceFile().fileName) : site.isInstalled;
    if (isFromPackage && context.use !== 'storage') return { kind: 'unknown' };
    throw new SourceError(site.node, context.whyRefused(type, site, 'Give it a type, or use unknown for any JSON.'));
  }

  private isTrue(type: ts.Type): boolean {
    return this.context.checker.typeToString(type) === 'true';
  }
}

/** Whether the node spells out the types of its items, so that their tags can be read. */
function isWrittenList(node: ts.TypeNode): boolean {
  if (ts.isTupleTypeNode(node)) return node.elements.every(withoutRest);
  return ts.isArrayTypeNode(node) || /^(?:Readonly)?Array</.test(node.getText());
}
