import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import Ajv from 'ajv/dist/2020';
import { type Definition, Tally } from '../../conformance/bfcl/data';
import { meaningOf } from '../../conformance/bfcl/meaning';
import { dataPath } from '../../conformance/request-checker';

export interface Spec {
  readonly name: string;
  readonly description: string;
  readonly parameters: Record<string, unknown>;
  /** BFCL's tools come in eight groups. */
  readonly group?: string;
}

export interface Call {
  readonly name: string;
  readonly args: object;
}

/** What the model says next: calls, or the answer that ends a turn. */
export interface Reply {
  readonly text?: string;
  readonly calls?: readonly Call[];
}

export interface Task {
  readonly messages: readonly string[];
  readonly replies: readonly Reply[];
  /** What the tools give, in the order that they are called. */
  readonly results: readonly unknown[];
}

export interface Dialogues {
  readonly system: string;
  readonly tools: readonly Spec[];
  readonly tasks: readonly Task[];
}

type Step =
  { user: string } | { call: string; args: object; result: unknown; remark?: string } | { say: string | null };

/** Stands in where the source has no answer text. */
export const ANSWER =
  'That is done, and everything went through as you asked. The details are above. Is there anything else that you need?';

export function readData<T>(name: string): T {
  return JSON.parse(gunzipSync(readFileSync(dataPath('dialogues', `${name}.json.gz`))).toString()) as T;
}

/** Dialogues from tau-bench (MIT; Yao, Shinn, Razavi and Narasimhan) or BFCL v4, with one call in each reply. */
export function readDialogues(name: string): Dialogues {
  const { system, tools, tasks } = readData<{ system: string; tools: Spec[]; tasks: { steps: Step[] }[] }>(name);
  const standard = ({ name, description, parameters, group }: Spec): Spec => {
    if (!group) return { name, description, parameters };
    const meaning = meaningOf(parameters as unknown as Definition['parameters'], new Tally());
    return { name, description, group, parameters: JSON.parse(JSON.stringify(meaning)) as Spec['parameters'] };
  };
  const specs = tools.map(standard);
  const ajv = new Ajv({ strict: false });
  const fits = new Map(specs.map(({ name, parameters }) => [name, ajv.compile(closed(parameters))]));
  // A task with a call that breaks its schema or adds to it is left out, since toolhand would not run that call.
  const valid = tasks.filter(({ steps }) =>
    steps.every((step) => !('call' in step) || fits.get(step.call)?.(step.args)),
  );
  return { system, tools: specs, tasks: valid.map(({ steps }) => taskOf(steps)) };
}

function closed(schema: object): object {
  return JSON.parse(JSON.stringify(schema), (_, node) =>
    node?.properties ? { ...node, additionalProperties: false } : node,
  );
}

function taskOf(steps: readonly Step[]): Task {
  const task = { messages: [] as string[], replies: [] as Reply[], results: [] as unknown[] };
  for (const [at, step] of steps.entries()) {
    const next = steps[at + 1];
    if ('say' in step) task.replies.push({ text: step.say ?? ANSWER });
    // A last message that only ends the dialogue got no reply.
    else if ('user' in step) task.messages.push(...(next ? [step.user] : []));
    else {
      task.replies.push({ text: step.remark, calls: [{ name: step.call, args: step.args }] });
      task.results.push(step.result);
      if (!next || 'user' in next) task.replies.push({ text: ANSWER });
    }
  }
  return task;
}
