const KINDS: unique symbol = Symbol.for('toolhand.error');

/** The base of every error that toolhand throws. `instanceof` holds even between two installed copies. */
export class ToolhandError extends Error {
  /** The class's name, written out so that minifiers cannot change it. Every toolhand error class declares one. */
  protected static readonly kind: string = 'ToolhandError';

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    const kinds: string[] = [];
    for (let type = new.target; type.kind; type = Object.getPrototypeOf(type) as typeof type) kinds.push(type.kind);
    Object.defineProperties(this, {
      name: { value: new.target.kind, writable: true, configurable: true },
      [KINDS]: { value: kinds },
    });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (!Object.hasOwn(this, 'kind')) return Function.prototype[Symbol.hasInstance].call(this, value);
    return (value as { [KINDS]?: string[] } | undefined)?.[KINDS]?.includes(this.kind) ?? false;
  }
}

/** Throw this from a tool to tell the model what went wrong. The model reads the message as written. */
export class ToolError extends ToolhandError {
  protected static override readonly kind: string = 'ToolError';
}

/** The app is set up or called wrongly. The message names the place and the fix. */
export class ConfigError extends ToolhandError {
  protected static override readonly kind: string = 'ConfigError';
}

/** A tool's server could not be reached, so no call was sent. It may come back, so workers try again. */
export class UnreachableError extends ConfigError {}

/** The store cannot be opened, read or written. */
export class StoreError extends ToolhandError {
  protected static override readonly kind: string = 'StoreError';
}

/** A state key or artifact name is used wrongly, or its value cannot be stored. */
export class StateError extends ToolhandError {
  protected static override readonly kind: string = 'StateError';
}

export interface ModelErrorOptions extends ErrorOptions {
  /** The HTTP status, when there was one. */
  readonly status?: number;
  /** The provider said that the request exceeds the model's context window. */
  readonly contextTooLong?: boolean;
}

/** A model request failed, or its reply was cut off on the way. */
export class ModelError extends ToolhandError {
  protected static override readonly kind: string = 'ModelError';
  readonly status: number | undefined;
  readonly contextTooLong: boolean;

  constructor(message: string, options: ModelErrorOptions = {}) {
    super(message, options);
    this.status = options.status;
    this.contextTooLong = options.contextTooLong ?? false;
  }
}

/** The message of a thrown value, which need not be an `Error`. */
export function messageOf(error: unknown): string {
  const message = (error as Partial<Error> | undefined)?.message;
  return typeof message === 'string' ? message : String(error);
}

/** A decision or an answer was refused, and changed nothing. */
export class DecisionError extends ConfigError {
  protected static override readonly kind: string = 'DecisionError';

  /**
   * @param code `invalid`: the value does not fit its schema. `unknown`: no such call is waiting. `decided`: it
   * contradicts an earlier decision. `expired`: it came after the deadline.
   */
  constructor(
    readonly code: 'invalid' | 'unknown' | 'decided' | 'expired',
    message: string,
  ) {
    super(message);
  }
}
