import type { JsonSchema } from '../../core/types';
import type { Converter } from '../libraries/converter';
import type { Dto } from '../classes/dto';

export const REVIVAL = Symbol('revival');
export const BARE = Symbol('bare');
export const PARSED = Symbol('parsed');
export const FALLBACK = Symbol('fallback');

/** A type as a JSON Schema that is not yet compact, with what decoding needs beyond that under symbols. */
export interface Draft extends JsonSchema {
  readonly [REVIVAL]?: Revival;
  /** The node as declared, before a DTO's rules were shown on it. */
  readonly [BARE]?: Draft;
  /** The type that a transform makes of this text. */
  readonly [PARSED]?: Draft;
  /** Its default is worked out by the method's own code, or is only stated in a comment. */
  readonly [FALLBACK]?: 'computed' | 'stated';
}

/** What JSON turns into, when it does not stay as it is. A converter's node has one option, which is what is sent. */
export type Revival = 'date' | 'bigint' | Dto | Converter;

export function isConverter(revival: Revival | undefined): revival is Converter {
  return typeof revival === 'object' && 'convert' in revival;
}

export function isDto(revival: Revival | undefined): revival is Dto {
  return typeof revival === 'object' && 'members' in revival;
}
