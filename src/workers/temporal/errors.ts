import { ToolhandError } from '../../core/errors';

/** Temporal cannot be reached, or refused a request. */
export class TemporalError extends ToolhandError {
  protected static override readonly kind: string = 'TemporalError';
}
