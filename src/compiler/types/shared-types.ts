import { ts } from 'ts-morph';
import type { Definitions, TypeNode } from '../../core/metadata';
import { sourceName, targetOf } from '../syntax/checker';
import { decoderName } from '../syntax/jsdoc';
import { hasConstraints } from './constraints';
import type { TypeScope } from './context';
import { inferenceAt } from './inferred';
import { fieldAt, hasOwnTags, type WrittenType } from './written';

/** A type that may be used more than once. Each use is a `ref` until `definitions` has counted them. */
interface Entry {
  readonly uses: TypeNode[];
  node?: TypeNode;
  /** Why it cannot be read. */
  error?: unknown;
}

/** The object types and recursive types of one signature, each read once. */
export class SharedTypes {
  private readonly types = new Map<ts.Type, Map<string, Entry>>();
  /** The uses that are one of several objects in a union. */
  private readonly usesInUnions = new Set<TypeNode>();

  /** For each entry, oldest first, a function that removes it. */
  private readonly undo: (() => void)[] = [];

  /**
   * A node for one use of a type. `read` is called only the first time.
   * @param variant Tells apart uses of one type that differ in their constraints.
   */
  use(type: ts.Type, variant: string, read: () => TypeNode): TypeNode {
    const variants = this.types.get(type) ?? new Map<string, Entry>();
    const entry = variants.get(variant) ?? { uses: [] };
    if (!variants.has(variant)) {
      this.types.set(type, variants.set(variant, entry));
      const start = this.undo.length;
      let node: TypeNode;
      try {
        node = read();
      } catch (error) {
        // A union may drop this type and carry on. The types read inside it may refer back to it, so they go too.
        for (const forget of this.undo.splice(start)) forget();
        entry.uses.length = 0;
        entry.error = error;
        throw error;
      }
      // Only objects and recursive types are shared, so that each use of any other type can have its own constraints.
      const isObjects = node.kind === 'union' && node.options.every(({ kind }) => kind === 'ref');
      if (node.kind !== 'object' && !isObjects && entry.uses.length === 0) {
        variants.delete(variant);
        return node;
      }
      entry.node = node;
      this.undo.push(() => variants.delete(variant));
    }
    if (entry.error) throw entry.error;
    const use = { kind: 'ref' } as TypeNode;
    entry.uses.push(use);
    return use;
  }

  /** Makes a field such as `readonly kind = 'card'` required in a union. It has a default, but it selects the class. */
  requireDiscriminators(options: readonly TypeNode[]): void {
    const objects = options.filter(({ kind }) => kind === 'ref');
    if (objects.length > 1) for (const use of objects) this.usesInUnions.add(use);
  }

  /** Call this last. It names the types that were used more than once, and inlines the others. */
  definitions(): Definitions | undefined {
    const definitions = new Map<string, TypeNode>();
    for (const [type, variants] of this.types) {
      for (const { uses, node } of variants.values()) {
        if (node?.kind === 'object' && uses.some((use) => this.usesInUnions.has(use))) {
          const tags = node.fields.filter((field) => field.type.kind === 'literal' && field.default !== undefined);
          for (const tag of tags) Object.assign(tag, { optional: undefined, default: undefined });
        }
        if (uses.length === 1) Object.assign(uses[0]!, node);
        if (uses.length <= 1) continue;
        const symbol = type.aliasSymbol ?? type.getSymbol();
        const stem = (symbol ? sourceName(symbol) : '').replace(/^__.*|\W/g, '') || 'Shape';
        let name = stem;
        for (let count = 2; definitions.has(name); count++) name = `${stem}${count}`;
        definitions.set(name, node!);
        for (const use of uses) Object.assign(use, { name });
      }
    }
    return definitions.size > 0 ? Object.fromEntries(definitions) : undefined;
  }
}

/**
 * A text that lists the tags and schemas on the type arguments, or is empty if they have none. To the checker,
 * `Page<Count>` and `Page<number>` are one type, even if `Count` has a `@minimum`. This tells them apart.
 */
export function constraintsKey(checker: ts.TypeChecker, alternatives: readonly Pick<WrittenType, 'scope'>[]): string {
  const keys = new Set<string>();
  for (const [parameter, argument] of alternatives.flatMap(({ scope }) => [...scope])) {
    const seen = new Set<ts.Node>();
    const visit = (node: ts.Node, scope: TypeScope): void => {
      if (seen.has(node)) return;
      seen.add(node);
      const declarations = targetOf(checker, node)?.declarations ?? [];
      // A type often has the name of a constant.
      const target =
        declarations.find(ts.isTypeAliasDeclaration) ?? declarations[0] ?? fieldAt(checker, node as ts.TypeNode);
      const bound = target && scope.get(target);
      if (bound) return visit(bound.node, bound.scope);
      const { type } = (target ?? {}) as Partial<ts.TypeAliasDeclaration>;
      const inferred = inferenceAt(checker, node, scope);
      if (inferred ?? (ts.isTypeNode(node) && hasOwnTags(node)))
        keys.add([parameter.pos, node.getSourceFile().fileName, node.pos, inferred?.source.pos].join());
      if (inferred) return;
      if (type && (hasConstraints(target!) || decoderName(target!)))
        keys.add([parameter.pos, type.getSourceFile().fileName, type.pos].join());
      if (type) visit(type, scope);
      ts.forEachChild(node, (child) => visit(child, scope));
    };
    visit(argument.node, argument.scope);
  }
  return [...keys].sort().join();
}
