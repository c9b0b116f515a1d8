/**
 * The Responses API wants every output item back, in order. The echo is that list without the data that the history
 * item already holds: a function call lacks its id, name and arguments, text has only its length, and a picture no bytes.
 */
import type { Echo, Part, ToolCall } from '../../core/items';
import { fitId, inlineData, isBlank } from '../shared/content';
import type { Fields, ShownReply } from '../shared/types';
import type { Target } from './api';
import type { Annotation } from './citations';

export interface OutputItem {
  readonly type: string;
  readonly status?: string;
  readonly phase?: string | null;
  readonly namespace?: string | null;
  readonly content?: readonly OutputPart[] | null;
  readonly call_id?: string;
  readonly name?: string;
  readonly arguments?: unknown;
  readonly [field: string]: unknown;
}

export interface OutputPart {
  readonly type: string;
  readonly text?: string;
  readonly refusal?: string;
  readonly annotations?: readonly Annotation[] | null;
  /** In an echo, in place of `text`. */
  readonly length?: number;
}

/** Any other kind of item is a hosted tool's work, which is worth sending even from a turn with no text. */
const OWN_ITEMS = ['reasoning', 'message', 'function_call'];

const VALID_ID = /^.{1,64}$/;

export function callId(id: string, target: Target): string {
  return fitId(fitId(id, target.official ? VALID_ID : target.callId), VALID_ID);
}

/** @param answering The messages whose text is the reply's text. */
export function echoOf(
  source: string,
  output: readonly OutputItem[],
  answering: ReadonlySet<OutputItem>,
): Echo | undefined {
  if (output.every(isPlain)) return undefined;
  const data = output.map((item) => {
    if (item.type === 'function_call') return without(item, 'call_id', 'name', 'arguments', 'status');
    // The list of sources is for the app, and holds kinds that the request's schema refuses.
    if (item.type === 'web_search_call' && item.action) return { ...item, action: without(item.action, 'sources') };
    // A generated image comes with its settings, which the request's schema does not have.
    if (item.type === 'image_generation_call')
      return { type: item.type, id: item.id, status: item.status, result: isPicture(item) ? undefined : null };
    if (item.type !== 'message') return item;
    const content = item.content?.map((part) => {
      if (part.type !== 'output_text') return part;
      const kept = without(part, 'logprobs');
      return answering.has(item) ? { ...without(kept, 'text'), length: part.text?.length ?? 0 } : kept;
    });
    return { ...item, content };
  });
  return { source, data };
}

export function isPicture({ type, result }: OutputItem): boolean {
  return type === 'image_generation_call' && typeof result === 'string' && result !== '';
}

/** Whether this output item can be rebuilt from the history item, and so needs no echo. */
function isPlain({ type, phase, namespace, content }: OutputItem): boolean {
  if (type === 'function_call') return !namespace;
  return type === 'message' && !phase && !content?.some((part) => part.type !== 'output_text');
}

/** The input items for a reply. Its text and calls come from the history item, since a hook may have changed them. */
export function replay({ content, calls = [], echo, parts = [] }: ShownReply, target: Target): Fields[] {
  const echoed = echo?.source === target.source ? (echo.data as readonly OutputItem[]) : [];
  const silent = isBlank(content);
  if (silent && calls.length === 0 && echoed.every(({ type }) => OWN_ITEMS.includes(type))) return [];
  const functionCall = ({ id, name, arguments: text }: ToolCall): Fields => ({
    type: 'function_call',
    call_id: callId(id, target),
    name,
    arguments: text,
  });
  const lastText = echoed.flatMap((item) => item.content ?? []).findLast((part) => part.length !== undefined);
  const input: Fields[] = !silent && !lastText ? [{ role: 'assistant', content }] : [];
  const pictures = parts.filter((part: Part) => part.type === 'image');
  let offset = 0;
  let position = 0;
  const fill = (part: OutputPart): Fields => {
    if (part.length === undefined) return { ...part };
    const text = content.slice(offset, part === lastText ? undefined : (offset += part.length));
    return { annotations: [], ...without(part, 'length'), text };
  };
  // Reasoning is refused without the item that followed it, which a cut reply or an edited history lacks.
  const dropReasoning = (): void => {
    while (input.at(-1)?.type === 'reasoning') input.pop();
  };
  for (const item of echoed) {
    if (item.type === 'message') input.push({ ...item, content: item.content?.map(fill) ?? [] });
    else if (item.type === 'image_generation_call' && item.result === undefined) {
      const picture = pictures.shift();
      if (picture) input.push({ ...item, result: inlineData(picture.url)!.base64 });
      else dropReasoning();
    } else if (item.type !== 'function_call') input.push(item);
    else if (position < calls.length) input.push({ ...item, ...functionCall(calls[position++]!) });
    else dropReasoning();
  }
  dropReasoning();
  return input.concat(calls.slice(position).map(functionCall));
}

function without(fields: object, ...names: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));
}
