import { ts } from 'ts-morph';
import type { SchemaNode } from '../../core/metadata';
import { type Inference, isSchemaEntry, isTypeBox, prefixesOf } from './inferred';
import { decoratorsOf } from '../syntax/decorators';
import { Refusal } from '../project/problem';
import type { Reach } from '../project/resolver';
import { FROM_BASE } from '../codegen/references';
import { ABSENT, optionsIn } from '../syntax/checker';
import type { ReadOptions, Site } from './type-reader';
import type { Written } from './written';

const MAKE_ONE = 'Make a schema of just that type, and infer the type from it.';
/** Decorators that say no more of a value than its type does. */
const NO_RULE =
  /^@(?:Is(?:String|Number|Boolean|Date|Array|Optional|Defined)\(\)|(?:Expose|Prop|Field|\w*Column)\(|Api\w+\((?![^]*(?:m(?:in|ax|ultiple)\w*|pattern):))/i;
const NOT_JSON = /^(?:Readonly)?(?:Map|Set|Promise|Blob|File|RegExp|URL)$/;

/** Leads from an inferred type to its schema's value. Throws a `Refusal` wherever the schema's rules would be lost. */
export class SchemaReader {
  constructor(
    private readonly reach: Reach,
    private readonly options: ReadOptions,
  ) {}

  node({ source, schema, side, keys }: Inference, site: Site): SchemaNode {
    const name = source.getText();
    const refuse = (why: string): never => {
      throw new Refusal(site.node, `${site.path} is inferred from ${name}, which ${why}`);
    };
    if (!ts.isEntityName(source))
      return refuse('is no value. Keep the schema in a const, and infer from typeof that const.');
    const { refer, isInherited } = this.options;
    const steps = name.split('.').map((step) => step.trim());
    // The way leads through namespaces to a variable or a class, and on through its properties.
    const symbols = prefixesOf(source).map((prefix) => this.reach.resolve(prefix));
    const root = symbols.findIndex(
      (one) => one && one.flags & (ts.SymbolFlags.Variable | ts.SymbolFlags.Class | ts.SymbolFlags.Property),
    );
    const reference = root < 0 ? undefined : refer(symbols[root]!, steps.slice(root + 1));
    if (!reference && !isInherited) refuse('is out of reach. Export it.');
    const type = schema.getConstraint() ?? schema;
    const foreign = keys.length === 0 && this.notJsonIn(this.memberOf(type, '~standard', 'types', 'input'));
    if (foreign) refuse(`takes a ${foreign}. JSON has none: take JSON data, and convert it in a transform.`);
    const helper = this.helperFor(type, refuse);
    return {
      kind: 'schema',
      name,
      schema: reference ?? FROM_BASE,
      helper,
      side,
      keys: keys.length > 0 ? keys : undefined,
    };
  }

  /** The schema of a property that `Partial`, `Pick`, `extends` or the like took from one of these inferred types. */
  field(property: ts.Symbol, sources: readonly Inference[], site: Site): SchemaNode | undefined {
    const { checker } = this.reach;
    const type = checker.getTypeOfSymbol(property);
    const origins = sources.flatMap((source) => {
      const whole = checker.getTypeFromTypeNode(source.node).getNonNullableType();
      const original = optionsIn(whole)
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
    if (source.keys.length === 0 && this.isRefined(source.source)) {
      throw new Refusal(
        site.node,
        `${site.path} is taken from ${source.source.getText()}, whose rules speak of the whole object. ${MAKE_ONE}`,
      );
    }
    return { ...this.node({ ...source, keys: [...source.keys, property.name] }, site), isReshaped: true };
  }

  /** An index signature that was taken from a schema has no field to lead to it. `Omit` of a loose object leaves only that. */
  checkRest(type: ts.Type, holder: ts.Type, sources: readonly Inference[], site: Site): void {
    const { checker } = this.reach;
    const indexes = sources
      .map(({ node }) => checker.getTypeFromTypeNode(node))
      .filter((source) => source.flags & ts.TypeFlags.Object && !checker.isArrayLikeType(source))
      .flatMap((source) => checker.getIndexInfosOfType(source));
    const isLoose = type.flags & ts.TypeFlags.Unknown && holder.getProperties().length > 0;
    if (!isLoose && indexes.some((index) => isSame(index.type, type))) this.requireNoLoss(type, site);
  }

  /** `Order['total']` has the field's type, but not its decorators, nor a schema that cannot be followed. */
  checkIndexed({ type, node, aliases }: Written, site: Site): void {
    if (type.flags & ts.TypeFlags.Unit) return;
    const { checker } = this.reach;
    const properties =
      node && ts.isIndexedAccessTypeNode(node)
        ? optionsIn(checker.getTypeFromTypeNode(node.indexType)).flatMap(
            (key) =>
              (key.isStringLiteral() && checker.getTypeFromTypeNode(node.objectType).getProperty(key.value)) || [],
          )
        : [];
    if (properties.some((property) => isSchemaEntry(checker, property))) this.requireNoLoss(type, site);
    const fields = [...aliases, ...properties.flatMap(({ declarations = [] }) => declarations)];
    const rule = fields
      .flatMap((field) => (ts.isClassLike(field) ? [] : decoratorsOf(field)))
      .find((one) => !NO_RULE.test(one.getText()));
    if (!rule) return;
    const name = (rule.parent as ts.PropertyDeclaration).name.getText();
    throw new Refusal(
      site.node,
      `${site.path} has the type of the field ${name}, and would lose its ${rule.getText().replace(/\(.*/s, '')}. Take Pick<TheClass, '${name}'>, or write the type out.`,
    );
  }

  /** For a type that is made from a schema in a way that cannot be followed. Only listed values have no rules to lose. */
  requireNoLoss(type: ts.Type, site: Site): void {
    if (optionsIn(type).every(({ flags }) => flags & (ts.TypeFlags.Unit | ABSENT))) return;
    throw new Refusal(site.node, `${site.path} is made from a schema in a way that would lose its rules. ${MAKE_ONE}`);
  }

  private helperFor(type: ts.Type, refuse: (why: string) => never): SchemaNode['helper'] {
    if (this.memberOf(type, '~standard', 'jsonSchema')) return undefined;
    const load = (from: string, name: string, install = from): SchemaNode['helper'] =>
      this.options.load?.(from, name) ?? refuse(`needs the package ${install}. Run: npm install ${install}`);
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
      return property && this.reach.checker.getTypeOfSymbol(property);
    }, type);
  }

  /** The name of something in a schema's input that no JSON can be. What the types hide is refused when the tool is made. */
  private notJsonIn(root: ts.Type | undefined): string | undefined {
    const { checker } = this.reach;
    const types = new Set(root && [root]);
    for (const type of types) {
      const name = type.getSymbol()?.name ?? '';
      if (
        NOT_JSON.test(name) &&
        !(type.getSymbol()!.flags & ts.SymbolFlags.TypeLiteral) &&
        type.getSymbol()!.declarations![0]!.getSourceFile().isDeclarationFile
      )
        return name;
      if (type.getCallSignatures().length > 0) return 'function';
      if (types.size > 1000) break;
      const isLiteral =
        type.flags & ts.TypeFlags.Object &&
        !((type as ts.ObjectType).objectFlags & (ts.ObjectFlags.ClassOrInterface | ts.ObjectFlags.Reference));
      const parts = type.isUnion()
        ? type.types
        : checker.isArrayType(type)
          ? checker.getTypeArguments(type as ts.TypeReference)
          : isLiteral
            ? type.getProperties().map((property) => checker.getTypeOfSymbol(property))
            : [];
      for (const part of parts) types.add(part);
    }
    return undefined;
  }

  /** As far as the source shows it. The rest is refused when the tool is made. */
  private isRefined(source: ts.Node): boolean {
    let node = (this.reach.resolve(source)?.valueDeclaration as ts.VariableDeclaration | undefined)?.initializer;
    for (
      ;
      node && ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression);
      node = node.expression.expression
    ) {
      if (/^(?:refine|superRefine|check|narrow|transform)$/.test(node.expression.name.text)) return true;
    }
    return false;
  }
}

/** Apart from `undefined`. */
function isSame(one: ts.Type, other: ts.Type): boolean {
  const [left, right] = [one, other].map((type) => optionsIn(type).filter(({ flags }) => !(flags & ABSENT)));
  return left!.length === right!.length && left!.every((option) => right!.includes(option));
}
