import { type Job, MODEL, type Reply } from './job';

/** A scripted model behind `fetch`. Replies are encoded ahead, so that it adds little to anyone's time. */
export class Mock {
  asked = 0;
  /** The requests so far, kept only while this is set. */
  requests: string[] | undefined = [];
  /** Picks a reply by other means than its turn. */
  choose?: () => number;
  private readonly bodies: (string | Uint8Array[])[];

  constructor(private readonly job: Job) {
    const { whole, events } = job.api === 'responses' ? responses : chat;
    this.bodies = job.replies.map((reply, turn) =>
      job.stream
        ? events(reply, turn).map((data) => Buffer.from(`data: ${data}\n\n`))
        : JSON.stringify(whole(reply, turn)),
    );
  }

  /** For a model in the process. */
  next(request: () => { messages: unknown; tools: unknown }): Reply {
    this.requests?.push(JSON.stringify(request()));
    return this.job.replies[this.asked++]!;
  }

  readonly fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
    // A real transport encodes the body, which also flattens a string that was joined from pieces.
    const sent = Buffer.from(init!.body as string);
    this.requests?.push(sent.toString());
    const body = this.bodies[this.choose?.() ?? this.asked]!;
    this.asked++;
    if (typeof body === 'string') return new Response(body, { headers: { 'content-type': 'application/json' } });
    let position = 0;
    const stream = new ReadableStream({
      pull: (reader) => (position < body.length ? reader.enqueue(body[position++]) : reader.close()),
    });
    return new Response(stream, { headers: { 'content-type': 'text/event-stream' } });
  };
}

const chatUsage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
const chatHead = (turn: number, object: string) => ({ id: `chatcmpl-${turn}`, object, created: 1, model: MODEL });

const chat = {
  whole({ calls, pieces }: Reply, turn: number) {
    const tool_calls = calls?.map(({ id, ...call }) => ({ id, type: 'function', function: call }));
    const message = { role: 'assistant', content: pieces?.join('') ?? null, tool_calls };
    const choices = [{ index: 0, message, finish_reason: calls ? 'tool_calls' : 'stop' }];
    return { ...chatHead(turn, 'chat.completion'), choices, usage: chatUsage };
  },
  events({ calls = [], pieces = [] }: Reply, turn: number) {
    const head = chatHead(turn, 'chat.completion.chunk');
    const deltas = [
      { role: 'assistant', content: '' },
      ...pieces.map((content) => ({ content })),
      ...calls.flatMap(({ id, name, arguments: json }, index) => [
        { tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] },
        ...json.match(/[^]{1,8}/g)!.map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
    ];
    const chunks = [
      ...deltas.map((delta) => ({ ...head, choices: [{ index: 0, delta, finish_reason: null }] })),
      { ...head, choices: [{ index: 0, delta: {}, finish_reason: calls.length ? 'tool_calls' : 'stop' }] },
      { ...head, choices: [], usage: chatUsage },
    ];
    return [...chunks.map((chunk) => JSON.stringify(chunk)), '[DONE]'];
  },
};

const responses = {
  whole({ calls, pieces }: Reply, turn: number) {
    const content = [{ type: 'output_text', text: pieces?.join(''), annotations: [] }];
    const output = calls?.map(({ id, ...call }) => ({
      type: 'function_call',
      id: `fc_${id}`,
      call_id: id,
      status: 'completed',
      ...call,
    })) ?? [{ type: 'message', id: `msg_${turn}`, role: 'assistant', status: 'completed', content }];
    const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
    return { id: `resp_${turn}`, object: 'response', created_at: 1, model: MODEL, status: 'completed', output, usage };
  },
  events(): string[] {
    throw new Error('No workload streams the Responses API.');
  },
};
