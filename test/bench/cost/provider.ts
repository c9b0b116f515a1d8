/* A stand-in for OpenAI's Responses API, which plays a dialogue's replies and bills each request as it was sent. */
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import type { Call, Reply, Spec } from './dialogues';

/** Assumed prices for a token. Only their ratios matter. */
export const PRICES = { input: 1, cached: 0.1, output: 8 };
const CACHE = { from: 1024, step: 128 };
/** The marks around a message, call or tool. */
const FRAME_TOKENS = 4;

type WireTool = Spec & { type: string; defer_loading?: boolean; tools?: WireTool[] };
interface WireItem {
  type?: string;
  role?: string;
  name?: string;
  content?: string | { text: string }[];
  arguments?: unknown;
  output?: string | { text: string }[];
  tools?: WireTool[];
}

const counted = new Map<string, number>();
const tokensOf = (text: string): number =>
  counted.get(text) ?? counted.set(text, countTokens(text) + FRAME_TOKENS).get(text)!;
const total = (parts: readonly string[]): number => parts.reduce((sum, part) => sum + tokensOf(part), 0);

/** The tools whose definitions the model reads. A deferred one is not read, or billed, until it is loaded. */
const shown = (tools: readonly WireTool[] = [], loaded = false): WireTool[] =>
  tools.flatMap((tool) => (tool.defer_loading && !loaded ? [] : [tool, ...shown(tool.tools, loaded)]));
const printTool = ({ name, description, parameters }: WireTool): string =>
  JSON.stringify({ name, description, parameters });

/** What the model reads of an item. Ids and the wire's own JSON are not billed, so they favour nobody. */
function partsOf({ type, role, name, content, arguments: args, output, tools }: WireItem): string[] {
  if (type === 'item_reference') throw new Error('A request refers to a stored item, which cannot be billed.');
  if (tools) return shown(tools, true).map(printTool);
  if (args !== undefined) return [`${name ?? type} ${typeof args === 'string' ? args : JSON.stringify(args)}`];
  const body = content ?? output!;
  return [`${role ?? 'tool'} ${typeof body === 'string' ? body : body.map(({ text }) => text).join('')}`];
}

export class Provider {
  bill = { requests: 0, input: 0, cached: 0, output: 0 };
  /** The last request's items. */
  items: WireItem[] = [];
  #replies: Reply[] = [];
  #last: string[] = [];
  #searches = 0;

  /** `search` gives the item by which the model looks for a tool. A later attempt means that the last one missed. */
  constructor(private readonly search?: (name: string, attempt: number, message: string) => object) {}

  get cost(): number {
    const { input, cached, output } = this.bill;
    return (input - cached) * PRICES.input + cached * PRICES.cached + output * PRICES.output;
  }

  /** Plays one task's replies to whatever `work` asks. */
  async play(replies: readonly Reply[], work: () => Promise<void>): Promise<void> {
    this.#replies = [...replies];
    await work();
    if (this.#replies.length) throw new Error(`A task ended with ${this.#replies.length} replies left.`);
  }

  readonly fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
    const body = (await new Response(init!.body).json()) as {
      instructions?: string;
      tools?: WireTool[];
      input: WireItem[];
    };
    const prompt = [...shown(body.tools).map(printTool), body.instructions ?? [], ...body.input.map(partsOf)].flat();
    const differs = prompt.findIndex((part, at) => part !== this.#last[at]);
    const shared = total(differs < 0 ? prompt : prompt.slice(0, differs));
    const callable = [...shown(body.tools), ...body.input.flatMap(({ tools }) => shown(tools, true))];
    const message = partsOf(body.input.findLast(({ role }) => role === 'user')!)[0]!.slice('user '.length);
    const output = this.reply(callable, message).map((item, at) => {
      const id = `${this.bill.requests}_${at}`;
      return { id: `item_${id}`, status: 'completed', ...(!('role' in item) && { call_id: `call_${id}` }), ...item };
    });
    [this.#last, this.items] = [prompt, body.input];
    this.bill.requests++;
    this.bill.input += total(prompt);
    this.bill.cached += shared < CACHE.from ? 0 : shared - (shared % CACHE.step);
    this.bill.output += total((output as WireItem[]).flatMap(partsOf));
    const usage = { input_tokens: 0, output_tokens: 0, total_tokens: 0 };
    return Response.json({ id: `resp_${this.bill.requests}`, created_at: 0, status: 'completed', output, usage });
  };

  /** The next reply, or a search if that needs a tool which the model has not been shown. */
  private reply(callable: readonly WireTool[], message: string): object[] {
    const { text, calls = [] } = this.#replies[0]!;
    const missing = calls.find((call) => !callable.some(({ name }) => name === call.name));
    if (missing) {
      if (!this.search || this.#searches > 3) throw new Error(`The model was never shown ${missing.name}.`);
      return [this.search(missing.name, this.#searches++, message)];
    }
    // The user's message is searched for once in a turn.
    this.#searches = calls.length ? Math.min(this.#searches, 1) : 0;
    this.#replies.shift();
    const content = [{ type: 'output_text', text, annotations: [] }];
    const spaceOf = (call: Call) => callable.find(({ tools }) => tools?.some(({ name }) => name === call.name))?.name;
    return [
      ...(text ? [{ type: 'message', role: 'assistant', content }] : []),
      ...calls.map((call) => ({ ...callItem(call), namespace: spaceOf(call) })),
    ];
  }
}

export function callItem({ name, args }: Call): object {
  return { type: 'function_call', name, arguments: JSON.stringify(args) };
}
