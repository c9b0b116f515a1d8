import { DecisionError, messageOf } from '../core/errors';
import type { Approval, OpenQuestion } from '../core/events';
import { jsonText } from '../inspector/json-text';
import type { Decisions } from '../run/options';
import type { Prompt } from './prompt';
import { print } from './terminal';

/** Leaves a call that is the app's to decide waiting, as it would while a manager is away. */
const LATER = 'later';

/** The calls that a paused run waits on. */
export interface Pause {
  readonly runId: string;
  readonly approvals: readonly Approval[];
  readonly questions: readonly OpenQuestion[];
}

/**
 * Asks about every call that waits. Gives `undefined` if the input ends first, and throws for an edit that is no JSON.
 * @param putOff Gets the ids of the calls that are left for later.
 */
export async function askAbout(
  { approvals, questions }: Pause,
  prompt: Prompt,
  { by, signal, putOff }: { by?: string; signal: AbortSignal; putOff: Set<string> },
): Promise<Decisions | undefined> {
  const approve = [];
  const reject = [];
  const answers: Record<string, unknown> = {};
  for (const { callId, toolName, arguments: args, details, from } of approvals) {
    print('  ', ['yellow', `? ${toolName} `], jsonText(args, { indent: '  ' }));
    if (details !== undefined) print('    ', jsonText(details, { indent: '    ' }));
    const decision = await prompt.decision(toolName, signal, true, from ? `${LATER}, ` : '');
    if (!decision) return undefined;
    if (from && decision.reason === LATER) putOff.add(callId);
    else if (decision.approved) approve.push({ callId, by, arguments: editOf(decision.edited) });
    else reject.push({ callId, by, reason: decision.reason });
  }
  for (const question of questions) {
    const { callId, toolName, details = {}, schema, from } = question;
    print('  ', ['yellow', `? ${toolName} `], jsonText(details, { indent: '  ' }));
    const form = schema && jsonText(schema.enum ?? schema.properties ?? schema.type ?? schema, { width: Infinity });
    const line = await prompt.reply(
      'Your answer?',
      `${form ?? 'text or JSON'}, ${from ? `${LATER}, ` : ''}or nothing to dismiss`,
      signal,
    );
    if (line === undefined) return undefined;
    if (from && line === LATER) putOff.add(callId);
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

/** Text needs no quotes. Where the answer is to be text, even `42` is. */
function answerOf(line: string, { schema }: OpenQuestion): unknown {
  try {
    const value: unknown = JSON.parse(line);
    return [schema?.type].flat().includes('string') && typeof value !== 'string' && value !== null ? line : value;
  } catch {
    return line;
  }
}
