import type MiniSearch from 'minisearch';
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
  readonly engine: MiniSearch;
}

const MAX_QUERY_CHARACTERS = 4000;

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
  const { engine } = indexOf(tools);
  const found = engine.search(text).map(({ id }) => tools[id as number]!);
  const named = tools.filter(({ name }) => name === text);
  return [...new Set([...named, ...found])].slice(0, Math.max(limit, 0));
}

function indexOf(tools: readonly Searchable[]): Index {
  const known = indexes.get(tools);
  if (known?.tools.length === tools.length && known.tools.every((tool, id) => isSame(tool, tools[id]!))) return known;
  const Engine = require('minisearch') as typeof MiniSearch;
  const { stem } = require('porter2') as typeof import('porter2');
  const engine = new Engine({
    fields: ['name', 'description', 'arguments'],
    tokenize: wordsOf,
    processTerm: (word) => (STOP_WORDS.has(word) ? null : stem(word)),
    searchOptions: { prefix: (term) => term.length > 3 },
  });
  engine.addAll(
    tools.map(({ name, description, parameters }, id) => ({ id, name, description, arguments: textOf(parameters) })),
  );
  const index = {
    engine,
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
  };
  indexes.set(tools, index);
  return index;
}

function isSame(a: Searchable, b: Searchable): boolean {
  return a.name === b.name && a.description === b.description && a.parameters === b.parameters;
}

/** Splits identifiers too, drops accents, and takes scripts that have no spaces by pairs of characters. */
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
    .match(/[\p{L}\p{M}]+|\p{N}+/gu);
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
