import { checkOptions } from '../core/options';
import type { WaitOptions } from './need';

const QUESTION: unique symbol = Symbol.for('toolhand.question');

/** A tool's request for a value of type `T`, which becomes its result. */
export interface Question<T = unknown> extends WaitOptions {
  /** Carries the type for the compiler. Never set. */
  readonly $answer?: T;
  readonly details: unknown;
}

/**
 * Return this from a tool to pause the run until somebody answers: a person, the browser or another system.
 * @param details JSON for whoever answers, such as the text to show.
 */
export function ask<T = never>(details?: unknown, options?: WaitOptions): Question<T> {
  checkOptions('ask', options, ['from', 'expiresInMs']);
  return Object.defineProperty({ details, ...options }, QUESTION, { value: true });
}

export function isQuestion(value: unknown): value is Question {
  return typeof value === 'object' && value !== null && QUESTION in value;
}
