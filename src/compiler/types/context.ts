import type { ts } from 'ts-morph';
import type { TypeNode } from '../../core/metadata';
import { FROM_BASE } from '../codegen/references';
import { NotJsonError, SourceError } from '../project/problem';
import { GLOBAL, type Resolver } from '../project/resolver';

/* What the readers in this folder share. */

export const USE_JSON_TYPE = 'Use a primitive, an array, a Date, or an object of those.';

/** For each type parameter, the type argument as it was written, and the scope in which it was written. */
export type TypeScope = ReadonlyMap<ts.Node, { readonly node: ts.TypeNode; readonly scope: TypeScope }>;

export interface ReadOptions {
  /** Whether values of the type are sent by a model, kept in a store, or sent to a model. */
  readonly use: 'input' | 'storage' | 'result';
  /**
   * Code that gives a class or another value at run time, or `undefined` if the stamped file cannot import it.
   * @param path The keys of a property inside that value.
   * @param isMethod Binds the property to its object.
   */
  readonly refer: <T>(symbol: ts.Symbol, path?: readonly string[], isMethod?: boolean) => (() => T) | undefined;
  /** Code that gives an export of a package, or `undefined` if the package is not installed. */
  readonly load?: (from: string, name: string) => (() => unknown) | undefined;
  /** The member is inherited, so a value that `refer` cannot import may come from the stamp of the base class. */
  readonly isInherited?: boolean;
  /** Read type parameters as `unknown` instead of refusing them. */
  readonly allowTypeParameters?: boolean;
  /** The type arguments that the class passes to its bases. */
  readonly scope?: TypeScope;
}

/** The reader's current position inside a type. */
export interface Site {
  /** The declaration whose line an error reports. */
  readonly node: ts.Node;
  /** How an error names this position, such as `Shop.order: lines[].count`. */
  readonly path: string;
  readonly depth: number;
  /** The declaration is in an installed package. */
  readonly isInstalled?: boolean;
  readonly scope?: TypeScope;
}

/** Reads a type that is nested in another, such as that of a field or of an array's items. */
export type ReadNested = (type: ts.Type, site: Site, written?: ts.TypeNode) => TypeNode;

/** Throws an error that names the site, such as "Shop.order: lines has …". */
export function fail({ node, path }: Pick<Site, 'node' | 'path'>, problem: string): never {
  throw new SourceError(node, `${path} ${problem}`);
}

/** The program and the options for reading one signature, and the errors whose wording depends on those options. */
export class ReadContext {
  readonly checker: ts.TypeChecker;
  readonly use: ReadOptions['use'];

  constructor(
    readonly resolver: Resolver,
    readonly options: ReadOptions,
  ) {
    this.checker = resolver.checker;
    this.use = options.use;
  }

  /** The result of `options.refer`. If that found nothing, an inherited member takes the value from its base class. */
  orFromBase<T>(reference: (() => T) | undefined, refuse: () => never): () => T {
    return reference ?? (this.options.isInherited ? FROM_BASE : refuse());
  }

  /** Throws for a type that has no JSON form. A union may catch this, and keep its other members. */
  refuse(type: ts.Type, site: Site, fix: string): never {
    throw new NotJsonError(site.node, this.whyRefused(type, site, fix));
  }

  /** Throws for a type that depends on a type parameter, which a subclass may still fill in. */
  refuseGeneric(type: ts.Type, site: Site, fix: string): never {
    throw new SourceError(site.node, this.whyRefused(type, site, fix), true);
  }

  /** Throws for an unknown name. It may be a global, so the project loads those and then reads the type again. */
  refuseUnresolved(site: Site, what: string): never {
    this.resolver.missing.add(GLOBAL);
    fail(site, `${what} cannot be resolved. Check its name and its import.`);
  }

  whyRefused(type: ts.Type, site: Site, fix: string): string {
    const verdict = this.use === 'storage' ? 'cannot be stored' : 'has no JSON Schema';
    const omit = site.isInstalled && this.use === 'input' ? ' Or leave the field out with Omit.' : '';
    return `${site.path} has type ${this.checker.typeToString(type)}, which ${verdict}. ${fix}${omit}`;
  }
}
