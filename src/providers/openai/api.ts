import type { Item } from '../../core/items';
import type { ModelReply, ModelRequest, Spent, ToolSpec } from '../../model/model';
import type { Capabilities } from '../shared/capabilities';
import type { Fields, Listener, ShownResult, WireSchema } from '../shared/types';

/** The model and the server that a request goes to. */
export interface Target extends Capabilities {
  readonly model: string;
  /** The `source` of this target's echoes. An echo with another source is never sent to it. */
  readonly source: string;
}

/** Gathers one reply from the JSON values that a server sends. Its methods throw a `ReplyError` if the reply failed. */
export interface ReplyReader {
  /** What the server has counted so far, which is paid for even if the reply fails. */
  readonly spent: Spent;
  /** Takes the whole body of a reply that was not streamed. */
  whole(body: unknown): void;
  /** Takes one event of a stream. Returns true if it was the last one. */
  event(event: unknown): boolean;
  /** @param closed The stream ended with `[DONE]`. */
  finish(closed: boolean): ModelReply;
}

/** All that differs between Responses and Chat Completions. */
export interface Api {
  readonly path: string;
  readonly maxTools?: number;
  /** The body's field for the conversation. */
  readonly historyField: string;
  /** Whether a result can hold images and files, and a file can be given by its address. */
  readonly partsInResults: boolean;
  /** The body's fields, apart from the conversation, tools, tool choice and output format. */
  fields(request: ModelRequest, instructions: string, target: Target): Fields;
  /** What goes before the history. */
  preamble(instructions: string): readonly Fields[];
  /** Returns an empty list for a turn with no content. */
  entries(item: Item | ShownResult, target: Target): readonly Fields[];
  tool(tool: ToolSpec, parameters: WireSchema): Fields;
  namedChoice(name: string): Fields;
  /** The body's field for the output format, and its value. */
  format(name: string, output: WireSchema): readonly [string, Fields];
  reader(source: string, listener: Listener): ReplyReader;
}
