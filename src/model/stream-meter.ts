import type { Bill } from '../core/events';

export const BYTES_PER_TOKEN = 4;

type Counts = Partial<Bill['usage']> | undefined;

/** Estimates the tokens of a stream that is stopped or breaks off. It ends before its counts, and yet it is paid for. */
export class StreamMeter {
  /** How many characters have been streamed that no token count covers yet. */
  uncounted = 0;

  /** @param model The model that is being asked. `fallback` changes it as it goes from one to the next. */
  constructor(
    public model: { readonly name: string; readonly provider?: string },
    private readonly inputTokens: () => number,
  ) {}

  /** Fills in the counts that never came. Claude, for one, counts the input as a stream begins and the output as it ends. */
  complete(usage: Counts): Counts {
    const outputTokens = Math.ceil(this.uncounted / BYTES_PER_TOKEN);
    this.uncounted = 0;
    if (!outputTokens || usage?.outputTokens) return usage;
    return { ...usage, inputTokens: usage?.inputTokens || this.inputTokens(), outputTokens, totalTokens: undefined };
  }
}
