import { ts } from 'ts-morph';
import type { References } from '../codegen/references';
import { placeOf, type Problem, SourceError } from '../project/problem';
import type { Resolver } from '../project/resolver';
import { basesOf, sourceName } from '../syntax/checker';
import { hasModifier } from '../syntax/decorators';
import type { ReadOptions } from '../types/context';

/** A method as a given class sees it, whether it declares or inherits it. */
export interface Method {
  /** Such as `Shop.addToBasket`. */
  readonly label: string;
  /** The most derived declaration, then those that it overrides. */
  readonly declarations: readonly [ts.MethodDeclaration, ...ts.MethodDeclaration[]];
  /** With the class's type arguments filled in. */
  readonly signature: ts.Signature;
}

/** A class that is being stamped, and the problems found in it so far. */
export class ClassInfo {
  readonly problems: Problem[] = [];
  readonly type: ts.Type;
  readonly name: string;
  /** The class and its bases, nearest first. */
  readonly lineage: readonly ts.ClassLikeDeclaration[];
  /** How this class's stamp refers to run-time values. */
  readonly links: Pick<ReadOptions, 'refer' | 'load'>;

  constructor(
    readonly resolver: Resolver,
    references: References,
    readonly node: ts.ClassLikeDeclaration,
  ) {
    const { symbol } = resolver.checker.getTypeAtLocation(node);
    this.type = resolver.checker.getDeclaredTypeOfSymbol(symbol);
    this.name = sourceName(symbol);
    this.lineage = [...new Set(this.lineageOf(this.type))];
    this.links = {
      refer: (target, path, isMethod) => references.to(target, node, path, isMethod),
      load: (from, name) => references.toPackage(from, name),
    };
  }

  /** The named members of the class and its bases, each with its most derived declaration first. */
  members(): Map<string, [ts.ClassElement, ...ts.ClassElement[]]> {
    const members = new Map<string, [ts.ClassElement, ...ts.ClassElement[]]>();
    for (const member of this.lineage.flatMap(instanceMembersOf)) {
      if (!member.name) continue;
      const name = nameOf(member);
      if (members.has(name)) members.get(name)!.push(member);
      else members.set(name, [member]);
    }
    return members;
  }

  /** Follows the type arguments that these classes pass to their bases. The types of inherited members depend on them. */
  followTypeArguments(classes = this.lineage): void {
    for (const argument of classes.flatMap((one) => [...typeArgumentsOf(one)])) this.resolver.follow(argument);
  }

  /** Whether the error is about a type parameter that a subclass can still fill in. */
  subclassMayFix(error: unknown): boolean {
    return error instanceof SourceError && error.isAboutTypeParameter && isGeneric(this.node);
  }

  /** The result of `read`. If that throws a `SourceError`, this reports the problem and returns `undefined`. */
  tryRead<T>(read: () => T, onProblem = (problem: Problem): unknown => this.problems.push(problem)): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      onProblem(this.problemAt(error.node, error.message));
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
    // A base that is not a class's name is a mixin call, or a constant that holds one.
    if (base && !((this.resolver.resolve(base)?.flags ?? 0) & ts.SymbolFlags.Class)) this.resolver.follow(base);
    const bases = this.resolver.checker.getDeclaredTypeOfSymbol(type.symbol).getBaseTypes() ?? [];
    return [declaration, ...bases.flatMap((one) => this.lineageOf(one))];
  }
}

export function instanceMembersOf({ members }: ts.ClassLikeDeclaration): ts.ClassElement[] {
  return members.filter((member) => !hasModifier(member, ts.ModifierFlags.Static));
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
