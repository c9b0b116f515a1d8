import { DecisionError, messageOf } from '../core/errors';
import type { Approval, OpenQuestion } from '../core/events';
import { jsonText } from '../inspector/json-text';
import type { Decisions } from '../run/options';
import type { Prompt } from './prompt';
import { print } from './terminal';

/** The reply that postpones a call which the app decides, to try what happens while a manager is away. */
const LATER = 'later';

/** The calls that a paused run waits on. */
export interface Pause {
  readonly runId: string;
  readonly approvals: readonly Approval[];
  readonly questions: readonly OpenQuestion[];
}

/**
 * Asks about every call that waits. Gives `undefined` if the input ends first, and throws for an edit that is not JSON.
 * @param postponed Gets the ids of the calls that are left for later.
 */
export async function askAbout(
  { approvals, questions }: Pause,
  prompt: Prompt,
  { by, signal, postponed }: { by?: string; signal: AbortSignal; postponed: Set<string> },
): Promise<Decisions | undefined> {
  const approve = [];
  const reject = [];
  const answers: Record<string, unknown> = {};
  for (const { callId, toolName, arguments: args, details, from } of approvals) {
    print('  ', ['yellow', `? ${toolName} `], jsonText(args, { indent: '  ' }));
    if (details !== undefined) print('    ', jsonText(details, { indent: '    ' }));
    const decision = await prompt.decision(toolName, signal, true, from ? `${LATER}, ` : '');
    if (!decision) return undefined;
    if (from && decision.reason === LATER) postponed.add(callId);
    else if (decision.approved) approve.push({ callId, by, arguments: editOf(decision.edited) });
    else reject.push({ callId, by, reason: decision.reason });
  }
  for (const question of questions) {
    const { callId, toolName, details = {}, schema, from } = question;
    print('  ', ['yellow', `? ${toolName} `], jsonText(details, { indent: '  ' }));
    const form = schema && jsonText(schema.enum ?? schema.properties ?? schema.type ?? schema, { width: Infinity });
    const hint = `${form ?? 'text or JSON'}, ${from ? `${LATER}, ` : ''}or nothing to dismiss`;
    const line = await prompt.reply('Your answer?', hint, signal);
    if (line === undefined) return undefined;
    if (from && line === LATER) postponed.add(callId);
    else if (line) answers[callId] = answerOf(line, question);
    else reject.push({ callId, by });
  }
  return { approve, reject, answers };
}

function editOf(json: string | undefined): Record<string, unknown> | undefined {
  try {
    return json === undefined ? undefined : (JSON.parse(json) as Record<string, unknown>);
  } catch (error) {
    throw new DecisionError('invalid', `The edit is not valid JSON: ${messageOf(error)}`);
  }
}

/** A line that is not JSON is taken as text. So is `42`, if the answer must be a string. */
function answerOf(line: string, { schema }: OpenQuestion): unknown {
  try {
    const value: unknown = JSON.parse(line);
    return [schema?.type].flat().includes('string') && typeof value !== 'string' && value !== null ? line : value;
  } catch {
    return line;
  }
}
