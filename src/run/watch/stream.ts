import type { AgentClass } from '../../agent/agent';
import { agentOf } from '../../agent/definition';
import { type PartialOutput, partialOutputs } from './partial-output';
import type { Cancellation } from '../../core/cancellation';
import type { RunEvent } from '../../core/events';
import type { RunResult } from '../result';
import { EventBuffer } from './buffer';

const DONE = { done: true, value: undefined } as const;

/**
 * A run in progress. Iterating gives its events from the first, and throws at the end if the run failed. The run does
 * not wait for its readers. Breaking out of any iteration aborts it.
 */
export class RunStream<O = string> implements AsyncIterable<RunEvent> {
  private readonly buffer = new EventBuffer<RunEvent>();
  private readonly outcome: Promise<RunResult<O>>;
  private watched = false;

  /** @internal */
  constructor(
    private readonly agent: AgentClass,
    private readonly cancellation: Cancellation,
    start: (listener: (event: RunEvent) => void) => Promise<RunResult<O>>,
    report: (error: unknown) => void,
  ) {
    this.outcome = start((event) => this.buffer.push(event));
    void this.outcome.catch((error: unknown) => this.watched || report(error)).then(() => this.buffer.close());
  }

  get result(): Promise<RunResult<O>> {
    this.watched = true;
    return this.outcome;
  }

  /** What the agent says to the user, in pieces. A delegate's words are only among the events. */
  get text(): AsyncIterable<string> {
    const pick = (event: RunEvent): string | undefined =>
      event.type === 'text_delta' && !event.delegateCallId ? event.delta : undefined;
    return { [Symbol.asyncIterator]: () => this.read(pick) };
  }

  /** A typed answer as it grows. Only the last value has been validated, and it is the `finalOutput`. */
  get partialOutput(): AsyncIterable<PartialOutput<O>> {
    return partialOutputs(this, agentOf(this.agent)) as AsyncIterable<PartialOutput<O>>;
  }

  [Symbol.asyncIterator](): AsyncIterator<RunEvent> {
    return this.read((event) => event);
  }

  /** Written by hand, since a generator costs several promises for each delta. */
  private read<T>(pick: (event: RunEvent) => T | undefined): AsyncIterator<T> {
    const outcome = this.result;
    const { buffer } = this;
    let position = 0;
    const pull = (resolve: (result: IteratorResult<T> | Promise<IteratorResult<T>>) => void): void => {
      while (position < buffer.events.length) {
        const value = pick(buffer.events[position++]!);
        if (value !== undefined) return resolve({ done: false, value });
      }
      if (buffer.isClosed) resolve(outcome.then(() => DONE));
      else buffer.onChange(() => pull(resolve));
    };
    return {
      next: () => new Promise(pull),
      return: async () => {
        if (!buffer.isClosed) this.cancellation.abort(new DOMException('The stream was abandoned.', 'AbortError'));
        await outcome.catch(() => {});
        return DONE;
      },
    };
  }
}
