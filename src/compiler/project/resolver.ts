import { ts } from 'ts-morph';
import { isInstalled } from './files';

/** A declaration that another one depends on, or the name of a module that is not in the program. */
type Link = ts.Node | string;

/** The entry of `missing` for an unknown name that is not imported, and so must be a global. */
export const GLOBAL = '';

/** In a package's file of more characters than this, only the imports are followed. Following each type would be slow. */
const LARGE_FILE = 100_000;

const linksByChecker = new WeakMap<ts.TypeChecker, Map<ts.Node, Link[]>>();

/**
 * Follows names to their declarations, to learn which files a stamp depends on and what the program lacks. The types
 * alone cannot tell: `Partial<Missing>` is a valid type.
 */
export class Resolver {
  readonly files = new Set<string>();
  readonly missing = new Set<string>();
  private readonly followed = new Set<Link>();
  /** What each node depends on. It is shared by all resolvers of one program. */
  private readonly links: Map<ts.Node, Link[]>;

  constructor(readonly program: ts.Program) {
    this.links = linksByChecker.get(this.checker) ?? new Map<ts.Node, Link[]>();
    linksByChecker.set(this.checker, this.links);
  }

  get checker(): ts.TypeChecker {
    return this.program.getTypeChecker();
  }

  /**
   * Visits every declaration that the node's type depends on, and fills in `files` and `missing`.
   * @param isNeeded Pass false if the type is known already. Missing modules are then ignored.
   */
  follow(node: ts.Node, isNeeded = true): void {
    if (isNeeded) this.walk([node], this.followed, () => true);
    else this.walk([node], new Set(), () => true, new Set());
  }

  /**
   * The symbol that a name refers to, through imports and re-exports.
   * @param isNeeded Decides whether a module that is missing on the way should be loaded. It gets the name, and the names
   * that the same symbol has in the modules that it passes through.
   */
  resolve(name: ts.Node, isNeeded: (names: string[]) => boolean = () => true): ts.Symbol | undefined {
    const missing = new Set<string>();
    const seen = new Set<Link>();
    this.walk(this.namesIn(name), seen, (node) => ts.isSourceFile(node) || isAlias(node), missing);
    const names = [...seen].map((link) => (link as ts.ImportSpecifier).propertyName?.text ?? '');
    if (isNeeded([name.getText().replace(/.*\./s, ''), ...names]))
      for (const module of missing) this.missing.add(module);
    const symbol = this.checker.getSymbolAtLocation(name);
    return symbol && this.target(symbol);
  }

  target(symbol: ts.Symbol): ts.Symbol {
    return symbol.flags & ts.SymbolFlags.Alias ? this.checker.getAliasedSymbol(symbol) : symbol;
  }

  private walk(queue: Link[], seen: Set<Link>, enter: (node: ts.Node) => boolean, missing = this.missing): void {
    for (const link of queue) {
      if (seen.has(link)) continue;
      seen.add(link);
      if (typeof link === 'string') missing.add(link);
      else if (!this.program.isSourceFileDefaultLibrary(link.getSourceFile())) {
        this.files.add(link.getSourceFile().fileName);
        if (!enter(link)) continue;
        if (!this.links.has(link)) this.links.set(link, this.linksOf(link));
        for (const next of this.links.get(link)!) queue.push(next);
      }
    }
  }

  private linksOf(node: ts.Node): Link[] {
    if (ts.isSourceFile(node)) {
      const stars = node.statements.filter(ts.isExportDeclaration).filter((statement) => !statement.exportClause);
      return stars.flatMap((star) => this.moduleAt(star.moduleSpecifier));
    }
    const source = node.getSourceFile();
    const isLarge = source.text.length > LARGE_FILE && isInstalled(source.fileName);
    // The end-of-file token stands for a whole large file. Its globals are loaded later, if a name fails to resolve.
    if (node === source.endOfFileToken)
      return importsOf(source).flatMap((one) => (isAlias(one) ? one : this.namesIn(one)));
    if (ts.isModuleDeclaration(node)) return [];
    if (!isAlias(node)) return isLarge ? [source.endOfFileToken] : this.namesIn(node);
    const statement = ts.findAncestor(node, ts.isStatement) as ts.ImportDeclaration;
    const symbol = this.checker.getSymbolAtLocation((node as ts.ImportSpecifier).name);
    const next =
      symbol && symbol.flags & ts.SymbolFlags.Alias ? this.checker.getImmediateAliasedSymbol(symbol) : symbol;
    return [...this.moduleAt(statement.moduleSpecifier), ...(next?.declarations ?? [])];
  }

  private moduleAt(specifier: ts.Node | undefined): Link[] {
    if (!specifier || !ts.isStringLiteral(specifier)) return [];
    return this.checker.getSymbolAtLocation(specifier)?.declarations ?? [specifier.text];
  }

  private namesIn(root: ts.Node): Link[] {
    const links: Link[] = [];
    const visit = (node: ts.Node): void => {
      if (ts.isIdentifier(node)) links.push(...this.declarationsAt(node));
      else if (ts.isExternalModuleReference(node)) links.push(...this.moduleAt(node.expression));
      else if (ts.isImportTypeNode(node)) links.push(...this.moduleAt((node.argument as ts.LiteralTypeNode).literal));
      else if (ts.isIndexedAccessTypeNode(node)) links.push(...this.indexedBy(node));
      ts.forEachChild(node, (child) => void typeRelevantParts(child, node).forEach(visit));
    };
    visit(root);
    return links;
  }

  private declarationsAt(name: ts.Identifier): Link[] {
    const { parent } = name;
    if (ts.isShorthandPropertyAssignment(parent)) {
      return this.checker.getShorthandAssignmentValueSymbol(parent)?.declarations ?? [GLOBAL];
    }
    const isMember = ts.isPropertyAccessExpression(parent)
      ? parent.name === name
      : (parent as ts.QualifiedName).right === name;
    const { name: declared, propertyName } = parent as ts.BindingElement;
    if (!isMember && (declared === name || propertyName === name)) return [];
    const found = this.checker.getSymbolAtLocation(name)?.declarations ?? [];
    // A destructured name gets its type from the declaration around it.
    if (found.length > 0)
      return found.map((node) => (ts.isBindingElement(node) ? ts.walkUpBindingElementsAndPatterns(node) : node));
    const isGlobal =
      !isMember && !ts.isImportTypeNode(parent) && !['undefined', 'const', 'globalThis'].includes(name.text);
    return isGlobal ? [GLOBAL] : [];
  }

  /** The member that `Service['find']` names. Following the class alone would skip its methods. */
  private indexedBy({ objectType, indexType }: ts.IndexedAccessTypeNode): Link[] {
    if (!ts.isLiteralTypeNode(indexType) || !ts.isStringLiteral(indexType.literal)) return [];
    return this.checker.getTypeFromTypeNode(objectType).getProperty(indexType.literal.text)?.declarations ?? [];
  }
}

/** The names that a file imports, and its types of the form `import('other').Name`. */
function importsOf(source: ts.SourceFile): ts.Node[] {
  const { imports } = source as ts.SourceFile & { readonly imports: readonly ts.StringLiteralLike[] };
  const namesIn = (node: ts.Node): ts.Node[] => [
    ...(isAlias(node) && (node as ts.ImportClause).name ? [node] : []),
    ...node.getChildren().flatMap(namesIn),
  ];
  return imports.flatMap(({ parent }) =>
    ts.isImportDeclaration(parent) ? namesIn(parent) : ts.isExportDeclaration(parent) ? [] : [parent.parent],
  );
}

function isAlias(node: ts.Node): boolean {
  return (
    ts.isImportSpecifier(node) ||
    ts.isExportSpecifier(node) ||
    ts.isImportClause(node) ||
    ts.isNamespaceImport(node) ||
    ts.isNamespaceExport(node)
  );
}

/** The parts of a child node that affect its parent's type. Decorators, methods and most function bodies do not. */
function typeRelevantParts(child: ts.Node, parent: ts.Node): readonly ts.Node[] {
  const { type, body, initializer } = parent as { type?: ts.Node; body?: ts.Node; initializer?: ts.Node };
  if (ts.isDecorator(child) || (type && (child === body || child === initializer))) return [];
  if (ts.isConstructorDeclaration(child))
    return child.parameters.filter((one) => ts.isParameterPropertyDeclaration(one, child));
  if (ts.isClassLike(parent) && ts.isClassElement(child) && !ts.isPropertyDeclaration(child)) {
    return ts.isIndexSignatureDeclaration(child) ? [child] : [];
  }
  return child === body && ts.isBlock(child) ? returnsIn(child) : [child];
}

export function returnsIn(node: ts.Node, found: ts.Node[] = []): ts.Node[] {
  if (ts.isReturnStatement(node)) found.push(node);
  else if (!ts.isFunctionLike(node)) ts.forEachChild(node, (child) => void returnsIn(child, found));
  return found;
}
