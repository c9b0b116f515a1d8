import { posix } from 'node:path';
import { ts } from 'ts-morph';
import { isOwnSource } from '../project/config';
import { findPackage, isInstalled } from '../project/files';
import { hasModifier } from '../syntax/decorators';
import { Code, EXPORTED, type Import, importName, print } from './print';
import type { Project } from '../project/project';
import type { Reach } from '../project/resolver';

/** Stands for a class that is out of this file's reach. `stampOf` takes it from the stamp of a base. */
export const FROM_BASE = null as never;

/** Finds the way from one file to the classes and other values that its stamps mention, since the file's own imports may be erased. */
export class References {
  readonly imports: Import[] = [];
  private readonly imported = new Map<ts.Symbol, string | undefined>();

  constructor(
    private readonly project: Project,
    private readonly reach: Reach,
    private readonly source: ts.SourceFile,
  ) {}

  /**
   * Code for a function that gives the value, or `undefined` if it cannot be reached from `place`.
   * @param path Leads on to a property, which `isMethod` binds to its object.
   */
  to<T>(given: ts.Symbol, place: ts.Node, path: readonly string[] = [], isMethod = false): (() => T) | undefined {
    const symbol = this.reach.checker.getExportSymbolOfSymbol(given);
    const local = this.localName(symbol, place);
    if (!local && !this.imported.has(symbol)) {
      const found = this.findExport(symbol);
      this.imported.set(symbol, found && importName(this.imports.push(found) - 1));
    }
    const code = local ? `() => ${local}` : this.imported.get(symbol);
    if (!code || path.length === 0) return code ? (new Code(code) as never) : undefined;
    const at = (keys: readonly string[]): string => `(${code})()${keys.map((key) => `[${print(key)}]`).join('')}`;
    return new Code(`() => ${at(path)}${isMethod ? `.bind(${at(path.slice(0, -1))})` : ''}`) as never;
  }

  /** The same for an export of a package, which this file may not import itself. */
  toPackage(from: string, name: string): (() => unknown) | undefined {
    if (!this.project.resolve(from, this.source) && !findPackage(from, posix.dirname(this.source.fileName)))
      return undefined;
    const known = this.imports.findIndex((one) => one.from === from && one.path.join() === name);
    return new Code(importName(known < 0 ? this.imports.push({ from, path: [name] }) - 1 : known)) as never;
  }

  private localName(symbol: ts.Symbol, place: ts.Node): string | undefined {
    const declaration = symbol.valueDeclaration;
    if (declaration?.getSourceFile() !== this.source) return undefined;
    const holder = ts.isClassExpression(declaration) ? declaration.parent : declaration;
    const name = (holder as ts.NamedDeclaration).name;
    if (!name || !ts.isIdentifier(name)) return undefined;
    const visible = this.reach.checker.resolveName(name.text, place, ts.SymbolFlags.Value, true);
    const statement = ts.isVariableDeclaration(holder) ? holder.parent.parent : holder;
    // Once it is compiled, an exported variable is only a property of its module or namespace.
    const isProperty = statement !== holder && hasModifier(holder as ts.Declaration, ts.ModifierFlags.Export);
    if (
      visible &&
      (!isProperty || ts.isSourceFile(statement.parent)) &&
      this.reach.checker.getExportSymbolOfSymbol(visible).declarations?.includes(holder as ts.Declaration)
    ) {
      return isProperty ? EXPORTED + name.text : name.text;
    }
    const namespace = statement.parent.parent as ts.Node | undefined;
    const outer =
      namespace && ts.isModuleDeclaration(namespace) && this.reach.checker.getSymbolAtLocation(namespace.name);
    const path = outer && outer.exports?.has(symbol.escapedName) && this.localName(outer, place);
    return path ? `${path}.${name.text}` : undefined;
  }

  private findExport(symbol: ts.Symbol): Import | undefined {
    const home = symbol.valueDeclaration?.getSourceFile();
    if (!home || home === this.source) return undefined;
    const direct = isInstalled(home.fileName) ? [] : [this.pathTo(home)];
    const known = [...this.specifiers(), ...this.project.packages.keys()];
    for (const from of isOwnSource(this.project.config, home) ? [...direct, ...known] : [...known, ...direct]) {
      const file = direct.includes(from)
        ? home
        : this.reach.program.getSourceFile(this.project.resolve(from, this.source) ?? '');
      const module = file && this.reach.checker.getSymbolAtLocation(file);
      const path = module && this.exportPath(module, symbol, 2);
      if (!path) continue;
      this.reach.files.add(file.fileName);
      return { from, path };
    }
    return undefined;
  }

  private exportPath(module: ts.Symbol, symbol: ts.Symbol, depth: number): string[] | undefined {
    const assigned = module.exports?.get(ts.InternalSymbolName.ExportEquals);
    if (assigned && this.reach.target(assigned) === symbol) return [];
    const members = this.reach.checker.getExportsOfModule(module).filter((member) => !this.isTypeOnly(member));
    const match = members.find((member) => this.reach.target(member) === symbol);
    if (match || depth === 0) return match && [match.name];
    for (const member of members.filter((one) => this.reach.target(one).flags & ts.SymbolFlags.ValueModule)) {
      const path = this.exportPath(this.reach.target(member), symbol, depth - 1);
      if (path) return [member.name, ...path];
    }
    return undefined;
  }

  private isTypeOnly(symbol: ts.Symbol | undefined): boolean {
    if (!symbol || !(symbol.flags & ts.SymbolFlags.Alias)) return false;
    const isErased = symbol.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
    return isErased || this.isTypeOnly(this.reach.checker.getImmediateAliasedSymbol(symbol));
  }

  private specifiers(): string[] {
    return this.source.statements
      .filter(ts.isImportDeclaration)
      .map((one) => (one.moduleSpecifier as ts.StringLiteral).text);
  }

  /** A relative specifier, with an extension if the file's other imports have one or its module format needs one. */
  private pathTo(target: ts.SourceFile): string {
    const [, stem, flavour] = /^(.*?)(?:\.d)?\.([cm]?)[jt]sx?$/.exec(target.fileName)!;
    const sample = this.specifiers().find((name) => name.startsWith('.') && !name.endsWith('.json'));
    const { moduleResolution, module = 0 } = this.project.config.options;
    const isStrict = moduleResolution !== ts.ModuleResolutionKind.Bundler && module >= ts.ModuleKind.Node16;
    const needsOne = flavour || (!sample && isStrict && this.source.impliedNodeFormat === ts.ModuleKind.ESNext);
    const extension = /\.[cm]?([jt]s)x?$/.exec(sample ?? '')?.[1] ?? (needsOne ? 'js' : '');
    const path = posix.relative(posix.dirname(this.source.fileName), stem!).replace(/^(?!\.\.\/)/, './');
    return extension ? `${path}.${flavour}${extension}` : path;
  }
}
