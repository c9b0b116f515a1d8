import { type AgentDefinition, teamOf } from '../../agent/definition';
import type { RunEvent } from '../../core/events';
import { own } from '../../core/types';
import type { RunResult } from '../result';

/** An answer of which any part may be missing, and whose dates and big integers may still be text. */
export type PartialOutput<T> = T extends Date | bigint
  ? T | string
  : T extends readonly (infer Member)[]
    ? PartialOutput<Member>[]
    : T extends object
      ? { [Key in keyof T]?: PartialOutput<T[Key]> }
      : T extends string
        ? string
        : T;

/** Text is read again only once it has grown by this share, so that a long answer takes linear time. */
const GROWTH = 1.01;

export async function* partialOutputs(
  stream: AsyncIterable<RunEvent> & { readonly result: Promise<RunResult<unknown>> },
  entry: AgentDefinition,
): AsyncGenerator<unknown> {
  let [text, read, last] = ['', 0, ''];
  for await (const event of stream) {
    if (event.delegateCallId) continue;
    if (event.type === 'model_replied') [text, read] = ['', 0];
    if (event.type !== 'text_delta') continue;
    text += event.delta;
    if (text.length < read * GROWTH) continue;
    read = text.length;
    const { output } = teamOf(entry).get(event.agent) ?? entry;
    const json = output ? parseStart(text) : text;
    const value = output?.wrapped ? own(json, 'value') : json;
    const serialized = JSON.stringify(value);
    if (value === undefined || serialized === last) continue;
    last = serialized;
    yield value;
  }
  const result = await stream.result;
  if (result.status === 'done') yield result.finalOutput;
}

/** A number is left out until it is whole, since the start of one is another number. */
function parseStart(text: string): unknown {
  const { parse, Allow } = require('partial-json') as typeof import('partial-json');
  try {
    return text.includes('{') ? parse(text.slice(text.indexOf('{')), Allow.STR | Allow.COLLECTION) : undefined;
  } catch {
    return undefined;
  }
}
