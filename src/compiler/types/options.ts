import type { ts } from 'ts-morph';

/* What the type readers pass to each other. */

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
