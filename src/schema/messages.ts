// Every sentence of the schema layer that a model reads.

const MAX_QUOTED = 60;
const MAX_LISTED = 40;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'a string',
  number: 'a number',
  integer: 'an integer',
  boolean: 'true or false',
  null: 'null',
  array: 'an array',
  object: 'an object',
};

const FORMAT_NAMES: Readonly<Record<string, string>> = {
  'date-time': 'a date and time with its offset, such as 2030-01-31T09:00:00Z',
  date: 'a date such as 2030-01-31',
  time: 'a time with its offset, such as 09:00:00Z',
  duration: 'a duration such as P1DT2H',
  email: 'an email address',
  uri: 'an absolute URI',
  url: 'an absolute URL',
};

/** Cuts short what the model sent, so that an error never repeats a large input. */
export function shorten(text: string): string {
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED).replace(/[\ud800-\udbff]$/, '')}…` : text;
}

function quote(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(shorten(value));
  if (typeof value !== 'object' || value === null) return shorten(String(value));
  return Array.isArray(value) ? 'an array' : 'an object';
}

function list(items: readonly string[]): string {
  if (items.length > MAX_LISTED) return `${items.slice(0, MAX_LISTED).join(', ')} or another from the schema`;
  return items.length > 1 ? `${items.slice(0, -1).join(', ')} or ${items.at(-1)}` : (items[0] ?? 'nothing');
}

const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

/** What a value should be. Each completes "expected …". */
export const wanted = {
  type: (name: string): string => TYPE_NAMES[name] ?? name,
  value: (value: unknown): string => JSON.stringify(value),
  oneOf: list,
  bigint: 'an integer in digits, as a string',
  minimum: (limit: number): string => `at least ${limit}`,
  maximum: (limit: number): string => `at most ${limit}`,
  exclusiveMinimum: (limit: number): string => `more than ${limit}`,
  exclusiveMaximum: (limit: number): string => `less than ${limit}`,
  multipleOf: (factor: number): string => `a multiple of ${factor}`,
  minLength: (limit: number): string => `at least ${count(limit, 'character')}`,
  maxLength: (limit: number): string => `at most ${count(limit, 'character')}`,
  minItems: (limit: number): string => `at least ${count(limit, 'item')}`,
  maxItems: (limit: number): string => `at most ${count(limit, 'item')}`,
  pattern: (source: string): string => `a string matching ${source}`,
  format: (name: string): string => FORMAT_NAMES[name] ?? `a valid ${name}`,
};

export const messages = {
  expected: (expectation: string, value: unknown): string => `expected ${expectation}, got ${quote(value)}`,
  wrongSize: (expectation: string, size: number): string => `expected ${expectation}, got ${size}`,
  missing: (expectation: string): string => `is required: expected ${expectation}`,
  unknownProperty: (near: readonly string[], known: readonly string[]): string => {
    if (near.length > 0) return `unknown property: did you mean ${list(near)}?`;
    return known.length > 0 ? `unknown property: expected only ${list(known)}` : 'unknown property: none is expected';
  },
  wrongName: (pattern: string): string => `expected a name matching ${pattern}`,
  forbiddenName: 'this name is not allowed for a property',
  inexact: (value: unknown): string => `${quote(value)} is too large to be held exactly as a number`,
  ambiguous: 'could mean more than one thing: give each value the exact type that the schema names',
  unparsed: 'cannot be read: write it as its description says',
  invalid: (className: string): string => `is not a valid ${className}`,
  brokenRule: (rule: string): string => `does not pass the rule ${rule}`,
  more: (amount: number): string => `and ${count(amount, 'more problem')}`,
  notJson: (reason: string): string => `expected valid JSON (${reason})`,
  tooLarge: (limit: number): string => `too large: send at most ${limit} characters`,
  tooDeep: (limit: number): string => `nested too deeply: send at most ${limit} levels`,
};

/** Added to a field's description, for rules that no schema keyword states. */
export const notes = {
  minDate: (date: Date): string => `Not before ${date.toISOString()}.`,
  maxDate: (date: Date): string => `Not after ${date.toISOString()}.`,
  commaList: 'Separate the items with commas.',
  parsed: (schema: object): string => `This text is parsed, and must then fit ${JSON.stringify(schema)}`,
  rule: (demand: string, each: boolean): string =>
    each ? `Each ${demand}.` : `${demand.charAt(0).toUpperCase()}${demand.slice(1)}.`,
};
