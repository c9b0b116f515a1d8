import { memo } from '../../core/memo';
import type { ModelReply, ModelRequest, ToolSpec } from '../../model/model';
import { say } from './prompts';
import type { Listener, Respond } from './types';

type Output = NonNullable<ModelRequest['output']>;

const toolFor = memo(({ schema }: Output): ToolSpec => ({
  name: 'final_answer',
  description: say.answerTool,
  parameters: schema,
}));

/**
 * Gets a typed answer from a server that cannot take its format. The answer is offered as a tool, and a call of that
 * tool comes back as the reply's text. An answer that the model writes as text stands too.
 */
export async function respondWithoutFormat(
  { output, ...request }: ModelRequest,
  respond: Respond,
  maxTools = Infinity,
): Promise<ModelReply> {
  const { tools, settings } = request;
  const told = (text: string): string => (request.instructions ? `${request.instructions}\n\n${text}` : text);
  // The answer tool cannot be used if calls are forbidden or forced, or if the list of tools is full.
  if ((settings.toolChoice ?? 'auto') !== 'auto' || tools.length >= maxTools) {
    return await respond({ ...request, instructions: told(say.answerAsText(output!.schema)) });
  }
  let tool = toolFor(output!);
  while (tools.some(({ name }) => name === tool.name)) tool = { ...tool, name: `${tool.name}_` };
  const { name } = tool;
  const stream = request.onText && new AnswerStream(name, request);
  const instructions = told(say.answerByTool(name));
  const reply = await respond({ ...request, ...stream?.listener, instructions, tools: [...tools, tool] });

  const answer = reply.calls.find((call) => call.name === name);
  const calls = reply.calls.filter((call) => call.name !== name);
  // An answer beside other calls was written without their results, so the model must give it again.
  const text = answer && calls.length === 0 ? answer.arguments || '{}' : reply.text;
  return { ...reply, calls, text: stream ? stream.finish(text) : text };
}

/**
 * Streams the answer as text, whether the model writes it as JSON or as a call of the answer tool. Whichever begins
 * first is streamed. Other text is held back, since an answer may still replace it.
 */
class AnswerStream {
  private said = '';
  private held = '';
  /** The index of the call that is being streamed, or `'text'`. */
  private source: number | 'text' | undefined;
  private readonly answers = new Set<number>();
  private othersCalled = false;

  constructor(
    private readonly name: string,
    private readonly outer: Listener & Pick<ModelRequest, 'meter'>,
  ) {}

  readonly listener: Listener = {
    onText: (delta) => {
      if (this.source === 'text') return this.say(delta);
      if (this.source !== undefined || /\S/.test(this.held)) return this.count(delta);
      this.held += delta;
      if (!/^\s*\{/.test(this.held)) return this.count(delta);
      this.source = 'text';
      this.say(this.held);
    },
    onArguments: ({ index, name, delta }) => {
      if (name === this.name) {
        this.answers.add(index);
        if (!this.othersCalled && (this.source ??= index) === index) this.say(delta);
        return;
      }
      this.othersCalled = true;
      this.outer.onArguments?.({ index: index - [...this.answers].filter((at) => at < index).length, name, delta });
    },
  };

  /** Streams the rest of the reply's text, and returns all that was streamed. */
  finish(text: string): string {
    if (text.length > this.said.length && text.startsWith(this.said)) this.say(text.slice(this.said.length));
    return this.said;
  }

  /** Text that is held back is paid for all the same. */
  private count(delta: string): void {
    if (this.outer.meter) this.outer.meter.uncounted += delta.length;
  }

  private say(delta: string): void {
    this.said += delta;
    this.outer.onText!(delta);
  }
}
