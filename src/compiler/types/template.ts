import { ts } from 'ts-morph';
import { isInteger } from '../syntax/checker';

const ANY = '[\\s\\S]';

/** A regular expression for the strings that match a template literal type, or a key of type `number`. */
export function patternOf(type: ts.Type, refuse: (part: ts.Type) => never): string {
  /** @param next The text up to the next placeholder, if there is one. */
  const placeholder = (part: ts.Type, next?: string): string => {
    if (part.flags & ts.TypeFlags.String) return next === undefined ? `${ANY}*` : textBefore(next);
    const isWhole = part.flags & ts.TypeFlags.BigInt || isInteger(part);
    if (!isWhole && !(part.flags & ts.TypeFlags.Number)) refuse(part);
    return next === '' ? '-?\\d' : isWhole ? '-?\\d+' : '-?\\d+(?:\\.\\d+)?';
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
