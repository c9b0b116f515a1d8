import { ts } from 'ts-morph';
import type { SchemaNode } from '../../core/metadata';
import { definedMembers, indexedProperties, unionMembers } from '../syntax/checker';
import { decoratorsOf } from '../syntax/decorators';
import { fail, type ReadContext, type Site } from './context';
import { type Inference, isSchemaEntry, isTypeBox, prefixesOf } from './inferred';
import type { WrittenType } from './written';

const USE_OWN_SCHEMA = 'Make a schema of just that type, and infer the type from it.';
/** Decorators that add no rule beyond the field's type. */
const NON_VALIDATING =
  /^@(?:Is(?:String|Number|Boolean|Date|Array|Optional|Defined)\(\)|(?:Expose|Prop|Field|\w*Column)\(|Api\w+\((?![^]*(?:m(?:in|ax|ultiple)\w*|pattern):))/i;
const NOT_JSON = /^(?:Readonly)?(?:Map|Set|Promise|Blob|File|RegExp|URL)$/;

/** Finds the run-time schema behind an inferred type. Throws a `SourceError` wherever the schema's rules would be lost. */
export class SchemaReader {
  constructor(private readonly context: ReadContext) {}

  node({ source, schema, side, keys }: Inference, site: Site): SchemaNode {
    const name = source.getText();
    const refuse = (why: string): never => fail(site, `is inferred from ${name}, which ${why}`);
    if (!ts.isEntityName(source))
      return refuse('is no value. Keep the schema in a const, and infer from typeof that const.');
    const { resolver, options } = this.context;
    const steps = name.split('.').map((step) => step.trim());
    // In `ns.Schemas.order`, the first variable or class is imported, and the rest are its properties.
    const symbols = prefixesOf(source).map((prefix) => resolver.resolve(prefix));
    const root = symbols.findIndex(
      (one) => one && one.flags & (ts.SymbolFlags.Variable | ts.SymbolFlags.Class | ts.SymbolFlags.Property),
    );
    const found = root < 0 ? undefined : options.refer(symbols[root]!, steps.slice(root + 1));
    const reference = this.context.orFromBase(found, () => refuse('is out of reach. Export it.'));
    const type = schema.getConstraint() ?? schema;
    const foreign = keys.length === 0 && this.notJsonIn(this.memberOf(type, '~standard', 'types', 'input'));
    if (foreign) refuse(`takes a ${foreign}. JSON has none: take JSON data, and convert it in a transform.`);
    const helper = this.helperFor(type, refuse);
    return { kind: 'schema', name, schema: reference, helper, side, keys: keys.length > 0 ? keys : undefined };
  }

  /** The schema of a property that `Partial`, `Pick`, `extends` or the like took from one of these inferred types. */
  field(property: ts.Symbol, sources: readonly Inference[], site: Site): SchemaNode | undefined {
    const { checker } = this.context;
    const type = checker.getTypeOfSymbol(property);
    const origins = sources.flatMap((source) => {
      const whole = checker.getTypeFromTypeNode(source.node).getNonNullableType();
      const original = unionMembers(whole)
        .flatMap((option) => option.getProperty(property.name) ?? [])
        .find(({ declarations: [first] = [] }) =>
          first ? property.declarations?.includes(first) : !property.declarations?.length,
        );
      return original ? [{ source, isKept: !whole.isUnion() && isSame(checker.getTypeOfSymbol(original), type) }] : [];
    });
    const [origin, ...others] = origins.filter(
      ({ source }, index) => index === origins.findIndex((one) => one.source.schema === source.schema),
    );
    if (!origin?.isKept || others.length > 0) {
      if (origin ?? isSchemaEntry(checker, property)) this.requireNoLoss(type, site);
      return undefined;
    }
    const { source } = origin;
    if (source.keys.length === 0 && this.isRefined(source.source))
      fail(site, `is taken from ${source.source.getText()}, whose rules speak of the whole object. ${USE_OWN_SCHEMA}`);
    return { ...this.node({ ...source, keys: [...source.keys, property.name] }, site), isReshaped: true };
  }

  /** Refuses an index signature taken from a schema, as `Omit` of a loose object gives. Its rules cannot be looked up. */
  checkRest(type: ts.Type, holder: ts.Type, sources: readonly Inference[], site: Site): void {
    const { checker } = this.context;
    const indexes = sources
      .map(({ node }) => checker.getTypeFromTypeNode(node))
      .filter((source) => source.flags & ts.TypeFlags.Object && !checker.isArrayLikeType(source))
      .flatMap((source) => checker.getIndexInfosOfType(source));
    const isLoose = type.flags & ts.TypeFlags.Unknown && holder.getProperties().length > 0;
    if (!isLoose && indexes.some((index) => isSame(index.type, type))) this.requireNoLoss(type, site);
  }

  /** Refuses a type such as `Order['total']` if it would lose the field's validation decorators or its schema's rules. */
  checkIndexed({ type, node, aliases }: WrittenType, site: Site): void {
    if (type.flags & ts.TypeFlags.Unit) return;
    const { checker } = this.context;
    const properties = node && ts.isIndexedAccessTypeNode(node) ? indexedProperties(checker, node) : [];
    if (properties.some((property) => isSchemaEntry(checker, property))) this.requireNoLoss(type, site);
    const fields = [...aliases, ...properties.flatMap(({ declarations = [] }) => declarations)];
    const rule = fields
      .flatMap((field) => (ts.isClassLike(field) ? [] : decoratorsOf(field)))
      .find((one) => !NON_VALIDATING.test(one.getText()));
    if (!rule) return;
    const name = (rule.parent as ts.PropertyDeclaration).name.getText();
    const fix = `Take Pick<TheClass, '${name}'>, or write the type out.`;
    fail(site, `has the type of the field ${name}, and would lose its ${rule.getText().replace(/\(.*/s, '')}. ${fix}`);
  }

  /** Refuses a type that is derived from a schema in an untraceable way. Literal types pass, as they have no rules to lose. */
  requireNoLoss(type: ts.Type, site: Site): void {
    if (definedMembers(type).every(({ flags }) => flags & ts.TypeFlags.Unit)) return;
    fail(site, `is made from a schema in a way that would lose its rules. ${USE_OWN_SCHEMA}`);
  }

  private helperFor(type: ts.Type, refuse: (why: string) => never): SchemaNode['helper'] {
    if (this.memberOf(type, '~standard', 'jsonSchema')) return undefined;
    const load = (from: string, name: string, install = from): SchemaNode['helper'] =>
      this.context.options.load?.(from, name) ?? refuse(`needs the package ${install}. Run: npm install ${install}`);
    if (type.getProperty('_zod')) return load('zod/v4/core', 'toJSONSchema', 'zod');
    if (type.getProperty('~run')) return load('@valibot/to-json-schema', 'toJsonSchema');
    if (isTypeBox(type)) {
      const home = type.getProperty('~kind') ? 'typebox' : '@sinclair/typebox';
      return load(`${home}/value`, 'Value', home);
    }
    if (type.getProperty('_def'))
      refuse("is from zod 3 and has no JSON Schema. Import z from 'zod/v4', or install zod 4.");
    return refuse('gives no JSON Schema. Use a library that has Standard JSON Schema, or write the type out.');
  }

  private memberOf(type: ts.Type, ...path: string[]): ts.Type | undefined {
    return path.reduce<ts.Type | undefined>((holder, name) => {
      const property = holder?.getNonNullableType().getProperty(name);
      return property && this.context.checker.getTypeOfSymbol(property);
    }, type);
  }

  /** The name of a type in a schema's input that has no JSON form. What types do not show is checked at run time. */
  private notJsonIn(root: ts.Type | undefined): string | undefined {
    const { checker } = this.context;
    const types = new Set(root && [root]);
    for (const type of types) {
      const symbol = type.getSymbol();
      const isKnown = symbol && NOT_JSON.test(symbol.name);
      if (isKnown && symbol.declarations![0]!.getSourceFile().isDeclarationFile) return symbol.name;
      if (type.getCallSignatures().length > 0) return 'function';
      if (types.size > 1000) break;
      for (const part of partsOf(checker, type)) types.add(part);
    }
    return undefined;
  }

  /** Whether the schema's source has a rule on the whole object, such as `.refine()`. Other cases are caught at run time. */
  private isRefined(source: ts.Node): boolean {
    const declaration = this.context.resolver.resolve(source)?.valueDeclaration as ts.VariableDeclaration | undefined;
    let node = declaration?.initializer;
    while (node && ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression)) {
      if (/^(?:refine|superRefine|check|narrow|transform)$/.test(node.expression.name.text)) return true;
      node = node.expression.expression;
    }
    return false;
  }
}

/** The members of a union, the items of an array, or the fields of an object literal. */
function partsOf(checker: ts.TypeChecker, type: ts.Type): readonly ts.Type[] {
  if (type.isUnion()) return type.types;
  if (checker.isArrayType(type)) return checker.getTypeArguments(type as ts.TypeReference);
  const isNamed = (type as ts.ObjectType).objectFlags & (ts.ObjectFlags.ClassOrInterface | ts.ObjectFlags.Reference);
  return type.flags & ts.TypeFlags.Object && !isNamed ? type.getProperties().map(checker.getTypeOfSymbol) : [];
}

/** Whether two types are the same, ignoring `undefined`. */
function isSame(one: ts.Type, other: ts.Type): boolean {
  const [left, right] = [definedMembers(one), definedMembers(other)];
  return left.length === right.length && left.every((option) => right.includes(option));
}
