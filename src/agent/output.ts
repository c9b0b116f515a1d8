import type { TypeTree } from '../core/metadata';
import type { ModelRequest } from '../model/model';
import { serialize } from '../schema/serialize';
import type { Decoded } from '../schema/shape';
import { asObject, shapeOf } from '../schema/type-shape';

/** An agent's structured output. */
export interface OutputFormat {
  readonly request: NonNullable<ModelRequest['output']>;
  /** The model sends the answer wrapped as `{ value }`. */
  readonly wrapped: boolean;
  decode(answer: string): Promise<Decoded<unknown>>;
  /** The answer that a model would have given for a tool's result. */
  answerFor(value: unknown): string;
}

/** Providers require an object at the root of a schema, so any other type is wrapped as `{ value }`. */
export function outputFormat({ type, definitions }: TypeTree): OutputFormat {
  const wrapped = !asObject({ type, definitions });
  const shape = shapeOf({ type: wrapped ? { kind: 'object', fields: [{ name: 'value', type }] } : type, definitions });
  return {
    request: { name: 'answer', schema: shape.schema },
    wrapped,
    answerFor: (value) =>
      wrapped ? serialize({ value }) : typeof value === 'string' ? value : serialize(value ?? null),
    async decode(answer) {
      const decoded = await shape.decode(answer);
      return decoded.ok && wrapped ? { ...decoded, value: (decoded.value as { value: unknown }).value } : decoded;
    },
  };
}
