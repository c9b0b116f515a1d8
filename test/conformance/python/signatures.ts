/* eslint-disable @typescript-eslint/no-unused-vars */
import { type Integer, Tool, Toolset } from 'toolhand';

enum Size {
  small = 'small',
  large = 'large',
}

interface Line {
  /** Catalogue code */
  sku: string;
  count: Integer;
}

interface Folder {
  name: string;
  children: Folder[];
}

/** The signatures of signatures.py. */
@Toolset()
export class Signatures {
  /** Takes nothing. */
  @Tool() nothing() {}

  /** Takes primitives. */
  @Tool() primitives(text: string, whole: Integer, real: number, flag: boolean) {}

  /** Takes a literal. */
  @Tool() literals(unit: 'celsius' | 'kelvin') {}

  /** Takes an enum. */
  @Tool() enumeration(size: Size) {}

  /** Takes lists. */
  @Tool() lists(tags: string[], grid: number[][]) {}

  /** Takes objects. */
  @Tool() nested(customer: string, lines: Line[]) {}

  /** Takes a union. */
  @Tool() union(key: string | Integer) {}

  /** Takes a tagged union. */
  @Tool() tagged(order: string, payment: { kind: 'card'; last4: string } | { kind: 'cash' }) {}

  /** Takes null. */
  @Tool() nullable(note: string | null) {}

  /** Takes a tree. */
  @Tool() recursive(path: string, folder: Folder) {}

  /** Takes a date. */
  @Tool() dated(due: Date) {}

  /** Takes constraints. */
  @Tool() bounded(/** @minimum 1 @maximum 5 */ stars: Integer, /** @pattern ^[A-Z]+$ */ code: string) {}

  /**
   * Takes a described argument.
   * @param sku Catalogue code
   */
  @Tool() documented(sku: string) {}

  /** Takes a default. */
  @Tool() defaulted(query: string, limit: Integer = 10) {}

  /** Takes an optional argument. */
  @Tool() optional(city: string, zip?: string) {}

  /** Takes a map. */
  @Tool() record(stock: Record<string, Integer>) {}

  /** Takes one object. */
  @Tool() lone(line: Line) {}
}
