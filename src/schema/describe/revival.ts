import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Awaitable, JsonSchema } from '../../core/types';
import type { Dto } from '../classes/dto';

export const REVIVAL = Symbol('revival');
export const BARE = Symbol('bare');
export const PARSED = Symbol('parsed');
export const FALLBACK = Symbol('fallback');
export const LENIENCY = Symbol('leniency');

/** A type's JSON Schema before `compact`, with what decoding needs added under symbol keys. */
export interface AnnotatedSchema extends JsonSchema {
  readonly [REVIVAL]?: Revival;
  /** The node as declared, before a DTO's validators were added to it as keywords. */
  readonly [BARE]?: AnnotatedSchema;
  /** The type that a transform makes of this text. */
  readonly [PARSED]?: AnnotatedSchema;
  /** Its default is worked out by the method's own code, or is only stated in a comment. */
  readonly [FALLBACK]?: 'computed' | 'stated';
  readonly [LENIENCY]?: Leniency;
}

/**
 * Set where a library accepts more than its JSON Schema says, so that a value which does not fit is passed on to it.
 * With `repair` our repairs are tried first. With `preprocess` the app's function gets a value of another type as sent.
 */
export type Leniency = 'repair' | 'preprocess';

export type Verdict = StandardSchemaV1.Result<unknown>;

/** The app's own step from what was sent to what the method gets: a library's schema, or the decoder of a value class. */
export interface Converter {
  convert(value: unknown): Awaitable<Verdict>;
  /** A library's JSON Schema, which the value is checked against before `convert`. */
  readonly schema?: JsonSchema;
  /** The library checks formats and patterns itself, which TypeBox does not. */
  readonly checksFormats?: boolean;
}

/**
 * What a JSON value is converted to after it is checked. A converter's node has one option: the schema of its input.
 */
export type Revival = 'date' | 'bigint' | Dto | Converter;

export function isConverter(revival: Revival | undefined): revival is Converter {
  return typeof revival === 'object' && 'convert' in revival;
}

export function isDto(revival: Revival | undefined): revival is Dto {
  return typeof revival === 'object' && 'members' in revival;
}
