import { ts } from 'ts-morph';
import type { TypeNode, ValueNode } from '../../core/metadata';
import type { Class } from '../../core/types';
import { decoderName } from '../syntax/jsdoc';
import { isInstalled } from '../project/files';
import { hasModifier } from '../syntax/decorators';
import { Code } from '../codegen/print';
import { SourceError } from '../project/problem';
import type { Resolver } from '../project/resolver';
import { FROM_BASE } from '../codegen/references';
import { sourceName } from '../syntax/checker';
import type { ReadOptions, Site } from './options';
import type { WrittenType } from './written';

/* Value classes, such as `URL` or `Decimal`. A model sends them as another type, and not as an object of their fields. */

/** A decimal is sent as a string, since a number would lose digits. The exponent is left out, as `1e999999999` would stall arithmetic. */
const DECIMAL: TypeNode = { kind: 'string', pattern: '^-?\\d+(?:\\.\\d+)?$', maxLength: 1000 };

/** The alias or class whose `@decodeWith` tag says how this alternative is sent. */
export function findDecodeWithTag({ type, aliases }: WrittenType): ts.Node | undefined {
  const classes = type.getSymbol()?.declarations?.filter(ts.isClassLike) ?? [];
  return [...aliases.toReversed(), ...classes].find((node) => decoderName(node) !== undefined);
}

/** @param read Reads the function's parameter, which is what the model sends. */
export function readDecoded(
  resolver: Resolver,
  { refer, isInherited }: ReadOptions,
  [holder, type]: [ts.Node, ts.Type],
  site: Site,
  read: (type: ts.Type, parameter: ts.ParameterDeclaration) => TypeNode,
): ValueNode {
  const { checker } = resolver;
  const name = decoderName(holder)!;
  const refuse = (why: string): never => {
    throw new SourceError(holder, `${site.path} has the tag "@decodeWith ${name}", ${why}`);
  };
  const [first = '', ...path] = name.split('.');
  const named = checker.resolveName(first, holder, ts.SymbolFlags.Value | ts.SymbolFlags.Alias, true);
  for (const declaration of named?.declarations ?? []) resolver.follow(declaration);
  const root = named && resolver.target(checker.getExportSymbolOfSymbol(named));
  const symbol = path.reduce((outer, key) => outer && checker.getTypeOfSymbol(outer).getProperty(key), root);
  for (const declaration of symbol?.declarations ?? []) resolver.follow(declaration);
  const signature =
    symbol &&
    checker
      .getTypeOfSymbol(symbol)
      .getCallSignatures()
      .find(({ parameters }) => parameters.length > 0);
  if (!signature) return refuse('which must name a function or static method with a parameter.');
  const className = (holder as ts.NamedDeclaration).name?.getText() ?? 'value';
  if (!checker.isTypeAssignableTo(signature.getReturnType(), type)) refuse(`which does not return a ${className}.`);
  const decode =
    refer<never>(root!, path, true) ?? (isInherited ? FROM_BASE : refuse('which is out of reach. Export it.'));
  const [parameter] = signature.parameters as [ts.Symbol];
  return {
    kind: 'value',
    className,
    decode,
    sent: read(checker.getTypeOfSymbol(parameter), parameter.valueDeclaration as ts.ParameterDeclaration),
  };
}

/** `URL`, and the decimals of decimal.js, Prisma, bignumber.js and big.js. Each has a constructor that takes text. */
export function readKnownValueClass(
  { checker, program }: Resolver,
  { refer }: ReadOptions,
  type: ts.Type,
): ValueNode | undefined {
  const symbol = type.getSymbol();
  const home = symbol?.declarations?.[0]?.getSourceFile();
  if (!symbol || !home || !(isInstalled(home.fileName) || program.isSourceFileDefaultLibrary(home))) return undefined;
  const className = sourceName(symbol);
  if (className === 'URL' && type.getProperty('searchParams')) {
    return {
      kind: 'value',
      className,
      sent: { kind: 'string', format: 'url' },
      class: new Code('() => globalThis.URL') as never,
    };
  }
  if (!/^(?:Decimal|BigNumber|Big)$/.test(className) || !type.getProperty('toFixed')) return undefined;
  const value = symbol.valueDeclaration
    ? symbol
    : checker.resolveName(className, home.statements[0], ts.SymbolFlags.Value, true);
  const target =
    value && checker.getTypeOfSymbol(value).getConstructSignatures().length > 0 ? refer<Class>(value) : undefined;
  return target && { kind: 'value', className, sent: { ...DECIMAL }, class: target };
}

/** Whether the class needs a decoder, because `new` with no arguments and setting its public fields would not build it. */
export function isValueClass(type: ts.Type, hasFields: boolean): boolean {
  const members = type
    .getProperties()
    .flatMap(({ declarations = [] }) => declarations.filter((one) => ts.isClassElement(one) || ts.isParameter(one)));
  if (!hasFields) return members.length > 0;
  const constructor = type.getSymbol()?.members?.get(ts.InternalSymbolName.Constructor)?.declarations?.[0] as
    ts.ConstructorDeclaration | undefined;
  const isHidden = (one: ts.Declaration): boolean =>
    hasModifier(one, ts.ModifierFlags.NonPublicAccessibilityModifier) ||
    !!ts.getNameOfDeclaration(one)?.getText().startsWith('#');
  const isField = (name: string): boolean =>
    type.getProperty(name)?.declarations?.every((one) => !isHidden(one) && !ts.isAccessor(one)) ?? false;
  const needsMore = constructor?.parameters.some(
    (one) => !(one.questionToken ?? one.initializer ?? one.dotDotDotToken) && !isField(one.name.getText()),
  );
  const hasHiddenState = members.some((one) => (ts.isPropertyDeclaration(one) || ts.isParameter(one)) && isHidden(one));
  return !!constructor && (isHidden(constructor) || (!!needsMore && hasHiddenState));
}
