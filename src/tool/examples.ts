import { ConfigError } from '../core/errors';
import { say } from '../core/prompts';
import type { JsonSchema } from '../core/types';
import type { ToolSpec } from '../model/model';
import { decode } from '../schema/decode/decode';
import { planOf } from '../schema/decode/plan';
import { type Decoded, describeProblem } from '../schema/shape';

/**
 * Adds examples to the end of a description, where every model can read them.
 * @param examples Arguments, as JSON text.
 */
export function withExamples(
  description: string,
  examples?: readonly string[],
): Pick<ToolSpec, 'description' | 'examples'> {
  return examples?.length ? { description: description + say.examples(examples), examples } : { description };
}

/** Refuses an example that would teach the model a wrong call. Only the schema is checked: none of the app's code runs. */
export function checkExamples(origin: string, examples: readonly string[], schema: JsonSchema): void {
  const decoder = { plan: planOf(schema, 'own'), authority: 'own' } as const;
  for (const example of examples) {
    const decoded = decode(decoder, example) as Decoded<unknown>;
    if (decoded.ok && decoded.repaired === undefined) continue;
    const why = decoded.ok ? `Write it as ${decoded.repaired}` : decoded.problems.map(describeProblem).join('; ');
    throw new ConfigError(`${origin} has an @example that does not fit its parameters: ${example}. ${why}`);
  }
}
