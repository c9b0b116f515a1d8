/* Chat Completions on llama-server with no grammar, so that a model can write arguments that are not valid. */
import type { Call } from './score';

const MAX_TOKENS = 256;
/** In place of the template's own last words, which forbid another call. */
const AFTER_RESULTS = 'If a call failed, correct it and call again.';

export interface Completion {
  readonly text: string;
  readonly calls: readonly Call[];
  readonly cutOff: boolean;
}

async function post<T>(path: string, body: object): Promise<T> {
  const url = new URL(path, process.env.OPENAI_BASE_URL);
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as T;
}

/** Puts a request through the server's template, and has the model go on from there freely. */
export async function complete(request: object): Promise<Completion> {
  const { prompt } = await post<{ prompt: string }>('/apply-template', {
    ...request,
    chat_template_kwargs: { after_results: AFTER_RESULTS },
  });
  // Streamed, since `fetch` gives up on a reply that takes five minutes to begin.
  const body = { prompt, n_predict: MAX_TOKENS, temperature: 0, stream: true, return_progress: true };
  const url = new URL('/completion', process.env.OPENAI_BASE_URL);
  const events = await (await fetch(url, { method: 'POST', body: JSON.stringify(body) })).text();
  const pieces = [...events.matchAll(/^data: (.*)$/gm)].map(
    ([, json]) => JSON.parse(json!) as { content: string; stop: boolean; stop_type?: string },
  );
  if (!pieces.at(-1)?.stop) throw new Error(`The completion did not end: ${events.slice(-300)}`);
  const text = pieces.map(({ content }) => content).join('');
  return { text, calls: callsIn(text), cutOff: pieces.at(-1)!.stop_type === 'limit' };
}

/** The calls in a completion. Their arguments stay as written, valid or not: mending them is the frameworks' job. */
export function callsIn(text: string): Call[] {
  const list = /<tool_call>(.*?)(?:<\/tool_call>|$)/s.exec(text)?.[1] ?? '';
  const [, ...parts] = list.replace(/\]\s*$/, '').split(/\{\s*"name":\s*"([^"]*)",\s*"arguments":\s*/);
  return parts.flatMap((name, at) => (at % 2 ? [] : [{ name, arguments: parts[at + 1]!.replace(/\}\s*,?\s*$/, '') }]));
}

/** A completion as a server would send it. */
export function responseOf({ text, calls, cutOff }: Completion, turn: number): Response {
  const toolCalls = calls.map((call, at) => ({ id: `call_${turn}_${at}`, type: 'function', function: call }));
  const message = {
    role: 'assistant',
    ...(calls.length ? { content: null, tool_calls: toolCalls } : { content: text }),
  };
  const finish = cutOff ? 'length' : calls.length ? 'tool_calls' : 'stop';
  return Response.json({ id: `reply_${turn}`, choices: [{ index: 0, message, finish_reason: finish }] });
}
