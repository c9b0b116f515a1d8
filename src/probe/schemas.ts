import type { Model, ModelRequest, ModelSettings, ToolSpec } from '../model/model';
import type { Meter } from './meter';
import { type Outcome, outcomeOf } from './outcome';

/** The reply is thrown away, so it may be cut short. */
const MAX_OUTPUT_TOKENS = 256;

/** Chat Completions takes no more in one request. */
const MAX_TOOLS = 128;

/** What one agent of an app puts in its requests. */
export interface Offer {
  readonly tools: readonly ToolSpec[];
  readonly output?: ModelRequest['output'];
  readonly settings?: ModelSettings;
}

/**
 * Checks that the provider takes an agent's schemas and settings, and names what it refuses. This talks to the model
 * with no runner, so no tool can run.
 */
export async function checkSchemas({ tools, output, settings }: Offer, model: Model, meter: Meter): Promise<Outcome> {
  const send = (offered: readonly ToolSpec[]): Promise<Outcome> => {
    const request: ModelRequest = {
      instructions: '',
      items: [{ role: 'user', content: 'Say OK. Call no tool.' }],
      tools: offered,
      hostedTools: [],
      output,
      // A forced tool may not be among those that are offered.
      settings: { ...settings, toolChoice: undefined, maxOutputTokens: MAX_OUTPUT_TOKENS },
      signal: new AbortController().signal,
    };
    return meter.send(model, request).then(() => ({ status: 'ok' }), outcomeOf);
  };

  /** Halves a refused list until one tool is left. */
  const findCulprit = async (refused: readonly ToolSpec[], outcome: Outcome): Promise<Outcome> => {
    if (refused.length === 1) return { ...outcome, detail: `The tool ${refused[0]!.name}: ${outcome.detail}` };
    const middle = refused.length >> 1;
    for (const half of [refused.slice(0, middle), refused.slice(middle)]) {
      const ofHalf = await send(half);
      if (ofHalf.status === 'refused') return await findCulprit(half, ofHalf);
    }
    return { ...outcome, detail: `${refused.length} tools together: ${outcome.detail}` };
  };

  const size = Math.min(model.maxTools ?? MAX_TOOLS, MAX_TOOLS);
  for (let start = 0; start === 0 || start < tools.length; start += size) {
    const batch = tools.slice(start, start + size);
    const outcome = await send(batch);
    if (outcome.status === 'ok') continue;
    if (outcome.status !== 'refused') return outcome;
    const alone = batch.length ? await send([]) : outcome;
    if (alone.status !== 'refused') return await findCulprit(batch, outcome);
    return { ...alone, detail: `Its ${output ? 'typed output or ' : ''}settings: ${alone.detail}` };
  }
  return { status: 'ok' };
}
