import { ConfigError } from '../core/errors';
import type { ToolCall } from '../core/items';
import type { Awaitable } from '../core/types';
import type { Model, ModelReply, ModelRequest } from '../model/model';

/** In a streamed run, `reasoning` is sent before the text, as a provider would send it. */
type WholeReply = ModelReply & { readonly reasoning?: string };

/** An answer, one call, several calls, any other reply, or an error to throw. */
export type Reply = string | ToolCall | readonly ToolCall[] | Partial<Omit<WholeReply, 'id'>> | Error;
export type ScriptedReply = Reply | ((request: ModelRequest) => Awaitable<Reply>);

/** A model that gives the replies of a script, in order. */
export interface ScriptedModel extends Model {
  /** Every request so far. */
  readonly requests: readonly ModelRequest[];
  /** Throws if a reply was never asked for. `close()` on a runner that was given this model calls it. */
  assertDone(): void;
}

let callCount = 0;

/** A tool call for a script. Arguments given as text are sent as they are, valid or not. */
export function call(name: string, args: object | string = {}, id = `call_${++callCount}`): ToolCall {
  return { id, name, arguments: typeof args === 'string' ? args : JSON.stringify(args) };
}

/**
 * A model for tests. A request past the end of the script fails the run.
 * @param script The replies in order, or one function that answers every request.
 */
export function scriptedModel(
  script: readonly ScriptedReply[] | ((request: ModelRequest) => Awaitable<Reply>),
): ScriptedModel {
  const requests: ModelRequest[] = [];
  const assertDone = (): void => {
    if (typeof script === 'function' || requests.length === script.length) return;
    throw new ConfigError(`The scripted model has ${script.length} replies, and was asked for ${requests.length}.`);
  };
  return {
    name: 'scripted',
    provider: 'scripted',
    // No idle timeout: a test may hold a reply back while it advances fake timers by days.
    timesOut: true,
    requests,
    assertDone,
    close: async () => assertDone(),
    async respond(request) {
      const place = requests.push(request) - 1;
      const entry = typeof script === 'function' ? script : script[place];
      if (entry === undefined) {
        const last = JSON.stringify(request.items.at(-1)?.content)?.slice(0, 500);
        throw new ConfigError(`The scripted model has no reply for request ${requests.length}, which ends in ${last}.`);
      }
      const { reasoning = '', ...reply } = replyOf(typeof entry === 'function' ? await entry(request) : entry);
      if (request.onText) stream(request, reasoning, reply);
      return reply;
    },
  };
}

/** Reasoning and text come word by word, and arguments in short pieces. */
function stream({ onReasoning, onText, onArguments }: ModelRequest, reasoning: string, reply: ModelReply): void {
  const wordsOf = (text: string): string[] => text.match(/\s*\S+\s*|\s+/g) ?? [];
  for (const word of wordsOf(reasoning)) onReasoning?.(word);
  for (const word of wordsOf(reply.text)) onText?.(word);
  for (const [index, { name, arguments: json }] of reply.calls.entries())
    for (const delta of json.match(/.{1,8}/gsu) ?? []) onArguments?.({ index, name, delta });
}

function replyOf(reply: Reply): WholeReply {
  const blank = { text: '', calls: [], finish: 'stop' } as const;
  if (typeof reply === 'string') return { ...blank, text: reply };
  if ('message' in reply) throw reply;
  if (Array.isArray(reply)) return { ...blank, calls: reply };
  return 'arguments' in reply ? { ...blank, calls: [reply] } : { ...blank, ...reply };
}
