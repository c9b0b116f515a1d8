import type { ts } from 'ts-morph';
import type { Definitions, TypeNode } from '../../core/metadata';
import { sourceName } from '../syntax/checker';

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

  /** A function to remove each entry, oldest first. */
  private readonly undo: (() => void)[] = [];

  /** @param variant Tells apart uses of one type that differ in their constraints. */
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
        throw (entry.error = error);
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
