import { ts } from 'ts-morph';
import { placeOf, type Problem, Refusal } from '../project/problem';
import type { Reach } from '../project/resolver';
import type { References } from '../codegen/references';
import { basesOf, sourceName } from '../syntax/checker';
import type { ReadOptions } from '../types/type-reader';

/** A class that is being stamped, and the problems found in it so far. */
export class Subject {
  readonly problems: Problem[] = [];
  readonly type: ts.Type;
  readonly name: string;
  /** The class and its bases, nearest first. */
  readonly lineage: readonly ts.ClassLikeDeclaration[];
  /** The ways from this class to the values that its stamp needs. */
  readonly links: Pick<ReadOptions, 'refer' | 'load'>;

  constructor(
    readonly reach: Reach,
    references: References,
    readonly node: ts.ClassLikeDeclaration,
  ) {
    const { symbol } = reach.checker.getTypeAtLocation(node);
    this.type = reach.checker.getDeclaredTypeOfSymbol(symbol);
    this.name = sourceName(symbol);
    this.lineage = [...new Set(this.lineageOf(this.type))];
    this.links = {
      refer: (target, path, isMethod) => references.to(target, node, path, isMethod),
      load: (from, name) => references.toPackage(from, name),
    };
  }

  /** The named members of the class and its bases, each with the declaration in force first. */
  members(): Map<string, [ts.ClassElement, ...ts.ClassElement[]]> {
    const members = new Map<string, [ts.ClassElement, ...ts.ClassElement[]]>();
    for (const member of this.lineage.flatMap((one) => [...one.members])) {
      if (!member.name || ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Static) continue;
      const name = nameOf(member);
      if (!members.get(name)?.push(member)) members.set(name, [member]);
    }
    return members;
  }

  /** Takes in what these classes pass to their bases, on which the types of inherited members depend. */
  followTypeArguments(classes = this.lineage): void {
    for (const argument of classes.flatMap((one) => [...typeArgumentsOf(one)])) this.reach.follow(argument);
  }

  /** Whether the error is about a type parameter that a subclass can still fill in. */
  mayStayOpen(error: unknown): boolean {
    return error instanceof Refusal && error.open && isGeneric(this.node);
  }

  /** The result of `read`, or `undefined` once its refusal has been noted. */
  attempt<T>(read: () => T, note = (refusal: Problem): unknown => this.problems.push(refusal)): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      note(this.problemAt(error.node, error.message));
      return undefined;
    }
  }

  report(node: ts.Node, message: string, severity?: Problem['severity']): void {
    this.problems.push(this.problemAt(node, message, severity));
  }

  private problemAt(node: ts.Node, message: string, severity: Problem['severity'] = 'error'): Problem {
    return { severity, ...placeOf(node.getSourceFile().isDeclarationFile ? this.node : node), message };
  }

  private lineageOf(type: ts.Type): ts.ClassLikeDeclaration[] {
    if (type.isIntersection()) return type.types.flatMap((part) => this.lineageOf(part));
    const declaration = type.getSymbol()?.declarations?.find(ts.isClassLike);
    if (!declaration) return [];
    const base = basesOf(declaration)[0]?.expression;
    // What is not the name of a class is a mixin, or a constant that holds one.
    if (base && !((this.reach.resolve(base)?.flags ?? 0) & ts.SymbolFlags.Class)) this.reach.follow(base);
    const bases = this.reach.checker.getDeclaredTypeOfSymbol(type.symbol).getBaseTypes() ?? [];
    return [declaration, ...bases.flatMap((one) => this.lineageOf(one))];
  }
}

export function nameOf(member: ts.ClassElement): string {
  return (member.name as ts.Identifier).text ?? member.name!.getText();
}

/** Whether a type parameter is in scope: the node's own, or that of a class or mixin around it. */
export function isGeneric(node: ts.Node): boolean {
  return !!ts.findAncestor(node, (one) => !!(one as ts.ClassDeclaration).typeParameters);
}

export function typeArgumentsOf(node: ts.ClassLikeDeclaration): readonly ts.TypeNode[] {
  return basesOf(node)[0]?.typeArguments ?? [];
}
