import { ts } from 'ts-morph';
import { hasTypeParameter, isInteger } from '../syntax/checker';
import type { ReadContext, Site } from './context';

const ANY = '[\\s\\S]';
const USE_PATTERN = 'Use string with a @pattern tag.';

/** A regular expression for the strings that match a template literal type, or a key of type `number`. */
export function patternOf(context: ReadContext, type: ts.Type, site: Site): string {
  /** @param next The text up to the next placeholder, if there is one. */
  const placeholder = (part: ts.Type, next?: string): string => {
    if (part.flags & ts.TypeFlags.String) return next === undefined ? `${ANY}*` : textBefore(next);
    const isWhole = part.flags & ts.TypeFlags.BigInt || isInteger(part);
    const isNumber = isWhole || part.flags & ts.TypeFlags.Number;
    if (isNumber) return next === '' ? '-?\\d' : isWhole ? '-?\\d+' : '-?\\d+(?:\\.\\d+)?';
    return hasTypeParameter(part)
      ? context.refuseGeneric(part, site, USE_PATTERN)
      : context.refuse(part, site, USE_PATTERN);
  };
  const { texts = ['', ''], types = [type] } =
    type.flags & ts.TypeFlags.TemplateLiteral ? (type as ts.TemplateLiteralType) : {};
  const parts = types.map(
    (part, index) => placeholder(part, types[index + 1] && texts[index + 1]) + escapeRegExp(texts[index + 1]!),
  );
  return `^${escapeRegExp(texts[0]!)}${parts.join('')}$`;
}

/** As in TypeScript, a part ends at the first delimiter, or after one character if there is none. So no match backtracks. */
function textBefore(delimiter: string): string {
  if (delimiter === '') return ANY;
  return delimiter.length === 1 ? `[^${escapeRegExp(delimiter)}]*` : `(?:(?!${escapeRegExp(delimiter)})${ANY})*`;
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
