import type { JsonSchema } from '../core/types';

/** What the search reads of a tool. */
export interface Searchable {
  readonly name: string;
  readonly description?: string | undefined;
  readonly parameters?: object | undefined;
}

interface Index {
  /** What was indexed, to notice when the caller has changed the array or a tool in it. */
  readonly tools: readonly Searchable[];
  /** For each term, what it adds to the score of each tool that has it, by the tool's position. */
  readonly weights: ReadonlyMap<string, ReadonlyMap<number, number>>;
}

const MAX_QUERY_CHARACTERS = 4000;
/** BM25's usual parameters. Values tuned on one set of queries did worse on another. */
const K1 = 1.2;
const B = 0.75;

/** English words that say nothing of a task. */
const STOP_WORDS = new Set(
  `a about also am an and any are as at be been but by can could d did do does for from had has have he her his how i if
  in into is it its ll m me my of on or our please re s she should so some t than that the their them then there these
  they this those to us ve was we were what when where which who will with would you your`.split(/\s+/),
);

const indexes = new WeakMap<readonly Searchable[], Index>();

/**
 * The tools that best match a query, best first, ranked by BM25 over their names, descriptions and arguments. Tools
 * that share no word with it are left out. The index is kept for as long as the same array is passed.
 */
export function searchTools<T extends Searchable>(tools: readonly T[], query: string, limit: number): T[] {
  const text = query.slice(0, MAX_QUERY_CHARACTERS).trim();
  const { weights } = indexOf(tools);
  const scores = new Map<number, number>();
  for (const term of new Set(termsOf(text)))
    for (const [id, weight] of weights.get(term) ?? []) scores.set(id, (scores.get(id) ?? 0) + weight);
  const found = [...scores].sort((a, b) => b[1] - a[1] || a[0] - b[0]).map(([id]) => tools[id]!);
  const named = tools.filter(({ name }) => name === text);
  return [...new Set([...named, ...found])].slice(0, Math.max(limit, 0));
}

function indexOf(tools: readonly Searchable[]): Index {
  const known = indexes.get(tools);
  if (known?.tools.length === tools.length && known.tools.every((tool, id) => isSame(tool, tools[id]!))) return known;
  const index = {
    weights: weigh(
      tools.map(({ name, description = '', parameters }) => termsOf(`${name} ${description} ${textOf(parameters)}`)),
    ),
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
  };
  indexes.set(tools, index);
  return index;
}

function weigh(documents: readonly string[][]): Index['weights'] {
  const weights = new Map<string, Map<number, number>>();
  for (const [id, terms] of documents.entries()) {
    for (const term of terms) {
      const counts = weights.get(term) ?? new Map<number, number>();
      weights.set(term, counts.set(id, (counts.get(id) ?? 0) + 1));
    }
  }
  const meanLength = documents.reduce((total, terms) => total + terms.length, 0) / documents.length;
  for (const counts of weights.values()) {
    const rarity = Math.log(1 + (documents.length - counts.size + 0.5) / (counts.size + 0.5));
    for (const [id, count] of counts)
      counts.set(id, (rarity * count * (K1 + 1)) / (count + K1 * (1 - B + (B * documents[id]!.length) / meanLength)));
  }
  return weights;
}

function termsOf(text: string): string[] {
  const { stem } = require('porter2') as typeof import('porter2');
  return wordsOf(text).flatMap((word) => (STOP_WORDS.has(word) ? [] : stem(word)));
}

function isSame(a: Searchable, b: Searchable): boolean {
  return a.name === b.name && a.description === b.description && a.parameters === b.parameters;
}

/** Splits text and identifiers into words, and drops accents and numbers. Scripts without spaces become bigrams. */
function wordsOf(text: string): string[] {
  const words = text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
    .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, ' ')
    .replace(
      /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Hangul}]+/gu,
      (run) => ` ${pairsOf([...run])} `,
    )
    .toLowerCase()
    .match(/[\p{L}\p{M}]+/gu);
  return words ?? [];
}

function pairsOf(characters: readonly string[]): string {
  return characters.map((character, index) => character + (characters[index + 1] ?? '')).join(' ');
}

/** The names, descriptions and listed values in a schema, at any depth. */
function textOf(schema: unknown): string {
  if (typeof schema !== 'object' || schema === null) return '';
  const { description, properties, enum: values } = schema as JsonSchema;
  const own = [description, values, properties && Object.keys(properties)]
    .flat()
    .filter((text) => typeof text === 'string');
  return [...own, ...Object.values(schema).map(textOf)].join(' ');
}
