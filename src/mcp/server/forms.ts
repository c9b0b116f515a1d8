import type { OpenQuestion } from '../../core/events';
import type { JsonSchema } from '../../core/types';
import { isRecord } from '../../schema/parse';
import { resolve } from '../../schema/subschemas';
import type { Form } from './elicitations';
import { serverSdk } from '../sdk';

/* What a client's user is shown. MCP's forms are flat, and have fields only for text, numbers, booleans and choices. */

type Field = Form['properties'][string];

export const APPROVAL_FORM: Form = {
  type: 'object',
  properties: { approve: { type: 'boolean', title: 'Approve' } },
  required: ['approve'],
};

export function approvalMessage(toolName: string, args: string): string {
  return `Run ${toolName} with these arguments?\n${args}`;
}

export function questionMessage({ toolName, arguments: args, details = args }: OpenQuestion): string {
  if (typeof details === 'string') return details;
  const { text, ...rest } = isRecord(details) ? details : { text: undefined };
  if (typeof text !== 'string') return `${toolName} needs an answer.\n${JSON.stringify(details)}`;
  return Object.keys(rest).length ? `${text}\n${JSON.stringify(rest)}` : text;
}

/** The form for an answer, and how to get the answer out of it. */
export function formFor(schema: JsonSchema = {}): { form: Form; answerIn(filled: Record<string, unknown>): unknown } {
  const { properties, required } = schema;
  if (!isRecord(properties) || !Object.keys(properties).length) {
    const form: Form = { type: 'object', properties: { answer: fieldFor(schema, schema) }, required: ['answer'] };
    return { form, answerIn: ({ answer }) => answer };
  }
  const fields = Object.entries(properties).map(([name, member]) => [name, fieldFor(member as JsonSchema, schema)]);
  const form: Form = { type: 'object', properties: Object.fromEntries(fields), required: required as string[] };
  return { form, answerIn: (filled) => filled };
}

/** A type that MCP has no field for becomes a text field for JSON, which the decoder parses. */
function fieldFor(member: JsonSchema, root: JsonSchema): Field {
  const { $ref, ...own } = member;
  const schema: JsonSchema = { ...(resolve(root, $ref) as JsonSchema | undefined), ...own };
  const { format, ...unformatted } = schema;
  const { validate } = serverSdk().specTypeSchemas.PrimitiveSchemaDefinition['~standard'];
  for (const candidate of format ? [schema, unformatted] : [schema]) {
    const result = validate(candidate);
    if (!result.issues) return result.value as Field;
  }
  if (!Object.keys(schema).length) return { type: 'string' };
  return { type: 'string', description: `JSON that fits ${JSON.stringify(schema)}` };
}
