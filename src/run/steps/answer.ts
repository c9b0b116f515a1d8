import type { EventBody } from '../../core/events';
import { say } from '../../core/prompts';
import type { Decoded } from '../../schema/shape';
import type { ActiveAgent } from '../active-agent';
import { guardOutput, outputGuardrailsOf } from '../guard';
import { RunError } from '../result';

const MAX_REJECTED_ANSWERS = 2;

/** Has the output guardrails check an answer, and decodes the text that they let pass. Throws if one blocks it. */
export async function checkAnswer(
  agent: ActiveAgent,
  said: string,
): Promise<{ text: string; decoded: Decoded<unknown> }> {
  let checked = { text: said, decoded: await agent.definition.decodeAnswer(said) };
  const valueOf = async (text: string): Promise<unknown> => {
    if (text !== checked.text) checked = { text, decoded: await agent.definition.decodeAnswer(text) };
    return checked.decoded.ok ? checked.decoded.value : undefined;
  };
  if (outputGuardrailsOf(agent).length) await valueOf(await guardOutput(agent, said, valueOf));
  return checked;
}

/** The events that accept an answer, or that tell the model why it is invalid. */
export function conclusion({ run, thread }: ActiveAgent, text: string, decoded: Decoded<unknown>): EventBody[] {
  const { transfer, rejectedAnswers } = thread.progress;
  if (decoded.ok) {
    if (!thread.depth) run.keepAnswer(decoded.value);
    const finish = { type: thread.depth ? 'delegate_finished' : 'run_finished', output: text } as const;
    // A tool can both answer and transfer. The session's next message then goes to the new agent.
    return transfer === undefined ? [finish] : [{ type: 'handoff', to: transfer }, finish];
  }
  const feedback = say.badOutput(decoded.problems);
  if (rejectedAnswers < MAX_REJECTED_ANSWERS) return [{ type: 'output_rejected', feedback }];
  const problems = decoded.problems.map(({ path, message }) => `${path || 'the answer'}: ${message}`).join('; ');
  throw new RunError(
    'invalid_output',
    `${thread.agent} gave ${rejectedAnswers + 1} invalid answers. The last: ${problems}`,
  );
}

/** Makes a tool's result the answer. Guardrails saw it before it was saved. */
export async function answerWith(agent: ActiveAgent, text: string): Promise<void> {
  const { run, thread, definition } = agent;
  const decoded = await definition.decodeAnswer(text);
  if (decoded.ok && !thread.depth)
    run.emit(run.journal.conversation.locate(thread, { type: 'text_delta', delta: text }));
  await run.append(thread, ...conclusion(agent, text, decoded));
}
